"""An event's title and commands, worded once for the terminal, the pages and the feed."""

from typing import NamedTuple

from abreast.history.model import CaseChange, Event, History, Kind, Status
from abreast.summary import causes, words

SHORT_COMMAND = 600
"""The most characters of a command that is offered outside the event's own page."""
_MOST_PATTERNS = 8


class Command(NamedTuple):
    label: str
    text: str


def status(kind: Kind, state: Status) -> str:
    if kind is Kind.IMPROVEMENT:
        return "Improvement" if state is Status.OPEN else "Improvement, later lost"
    return f"{state.capitalize()} {kind}"


def others(event: Event) -> str:
    """Such as "and 3 other benchmarks". Empty if there are none."""
    count = len({case.benchmark for case in event.leading}) - 1
    return f"and {words.plural(count, 'other benchmark')}" if count else ""


def where(event: Event, history: History) -> str:
    """The parameter values that it hits. Empty where they take too many words to be a summary."""
    text = history.labels.apply(event.scope.where)
    return text if len(text) <= 120 else ""


def title(event: Event, history: History) -> str:
    """The worst case's benchmark and change, and then what else the event hits."""
    worst, values = event.worst, where(event, history)
    name = history.pretty_names.get(worst.benchmark, worst.benchmark)
    return " ".join(filter(None, [name, case_title(worst), others(event), values and f"for {values}"]))


def open_size(case: CaseChange) -> str:
    """The size of the change or, where a part of it was undone, of what is left."""
    return words.percent(case.remaining) if case.remaining else words.size(case, case.unit)


def case_title(case: CaseChange) -> str:
    """Such as "+80% (+76% to +84%), of which +40% is left"."""
    left = f", of which {words.percent(case.remaining)} is left" if case.remaining else ""
    return words.change(case, case.unit) + left


def case_counts(event: Event) -> str:
    """Such as "64 cases: 8 open, 56 recovered", or only the total where they all have one status."""
    counts = {state: sum(case.status is state for case in event.cases) for state in Status}
    names = {Status.OPEN: "hold", Status.RECOVERED: "lost"} if event.kind is Kind.IMPROVEMENT else {}
    parts = [f"{count:,} {names.get(state, state)}" for state, count in counts.items() if count]
    return words.plural(len(event.cases), "case") + (f": {', '.join(parts)}" if len(parts) > 1 else "")


def case_state(case: CaseChange, kind: Kind) -> str:
    """What has become of one case's change. Empty while all of it holds."""
    if case.recovered:
        return f"{'lost' if kind is Kind.IMPROVEMENT else 'recovered'} at {case.recovered[:7]}"
    if case.accepted is not None:
        return "accepted"
    return f"{words.percent(case.remaining)} is left" if case.remaining else ""


def reproduce(event: Event, everything: bool = False) -> list[Command]:
    """A short command always comes first. With `everything`, one for all the leading cases follows it."""
    sides = [side[:10] for side in event.bounds]
    whole, worst = (words.command("compare", sides, p) for p in (event.scope.patterns, [event.worst.name]))
    is_short = len(whole) <= SHORT_COMMAND and len(event.scope.patterns) <= _MOST_PATTERNS
    found = [Command("Reproduce", whole if is_short else worst)]
    if everything and found[0].text != whole:
        found.append(Command("Reproduce all", whole))
    if event.needs_bisecting:
        sides = [side[:10] for side in event.first_parent_bounds]
        found.append(Command("Narrow down", words.command("bisect", sides, [event.worst.name])))
    return found


def accept(event: Event) -> list[Command]:
    """One command for each group of open cases of a like size, so that no bound is far above a case's change."""
    if not event.needs_attention:
        return []
    # A bound must cover its case on every line, so each case counts with its largest change.
    still_open = sorted(
        (case for case in event.seen if case.status is Status.OPEN), key=lambda case: case.severity
    )
    groups = causes.like_sized(list({case.name: case for case in still_open}.values()))
    commit = ["--commit", event.commit[:10]]
    return [
        Command(
            "Intended?" if len(groups) == 1 else f"Accept {words.plural(len(group), 'case')}",
            words.accept_command(causes.describe(group, event.leading).patterns, group, commit),
        )
        for group in groups
    ]
