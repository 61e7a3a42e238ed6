"""A history for the terminal."""

from collections.abc import Iterator

from abreast.history.model import Commit, Event, History, Kind, Line, MarkerKind, Status
from abreast.model import Case, Comparison
from abreast.render import event_words
from abreast.render.health import health, problem_kind
from abreast.summary import causes, words

_MOST_CASES = 5
_MOST_SETTLED = 20
_MOST_IN_FULL = 20
_TITLES = {"probably slower": "PROBABLY", "never measured": "UNMEASURED"}
_INDENT = " " * 11


def history_text(history: History, everything: bool = False) -> str:
    """Plain text. Unless `everything`, long lists are cut, and say so."""
    commits = {commit.hash: commit for commit in history.commits}
    several = len(history.lines) > 1
    urgent = [event for event in history.events if event.needs_attention]
    settled = [event for event in history.events if not event.needs_attention]
    blocks = [[*_verdict(history), *map(_status, history.lines)]]
    blocks += [list(_problems(history, line, everything, skipped=False)) for line in history.lines]
    for index, event in enumerate(urgent):
        if event.worst.doubtful and not (index and urgent[index - 1].worst.doubtful):
            blocks.append(
                [
                    "Small and doubtful. A gradual change in the machine's speed can look like the "
                    "regressions below, so confirm each with its command:"
                ]
            )
        brief = not everything and index >= _MOST_IN_FULL
        blocks.append(list(_event(history, event, commits, everything, brief)))
    blocks += [list(_problems(history, line, everything, skipped=True)) for line in history.lines]
    shown = settled if everything else settled[:_MOST_SETTLED]
    blocks += [list(_event(history, event, commits, everything, brief=not everything)) for event in shown]
    blocks.append(_more(len(settled) - len(shown), "older event"))
    markers = [(line, marker) for line in history.lines for marker in line.markers]
    position = {commit: index for index, commit in enumerate(commits)}
    markers.sort(key=lambda pair: -position[pair[1].commit])
    kept = markers if everything else markers[:_MOST_SETTLED]
    blocks.append(
        [
            f"{'MOVED' if marker.kind is MarkerKind.EVERYTHING else marker.kind.upper():<11}"
            f"{marker.commit[:7]} {marker.text}{f' [{line.label}]' if several else ''}"
            for line, marker in kept
        ]
        + _more(len(markers) - len(kept), "older marker")
    )
    notes = [
        *history.notes,
        *(f"Skipped the file {file.file}: {file.reason}" for file in history.passed_over),
    ]
    if history.off_branch:
        notes.append(f"Left out {words.plural(history.off_branch, 'commit')} not on {history.branch}.")
    blocks.append(notes)
    return "\n\n".join("\n".join(map(_printable, block)) for block in blocks if block)


def _printable(line: str) -> str:
    """Escapes control characters, so that a commit subject or a name cannot move the cursor or start a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)


def _more(count: int, noun: str, indent: str = "") -> list[str]:
    return [f"{indent}and {words.plural(count, noun)}; --all lists them"] if count > 0 else []


def _verdict(history: History) -> Iterator[str]:
    state = health(history)
    only = (
        "" if history.selected is None else f", among the {words.plural(history.selected, 'case')} selected"
    )
    yield f"{history.branch or 'History'}: {state.headline}{only}"
    if state.worst:
        yield f"Worst: {event_words.title(state.worst, history)}"
    if state.doubtful:
        yield f"Small and doubtful: {state.doubtful:,} of the open regressions."
    if state.is_old:
        yield f"This verdict is old: nothing has been measured since {state.measured:%Y-%m-%d}."


def _status(line: Line) -> str:
    latest = line.latest
    when = f", measured {latest.measured:%Y-%m-%d}" if latest.measured else ""
    size = f"{words.plural(len(line.commits), 'commit')}, {'paired' if line.paired else 'unpaired'}"
    ran = f"{latest.ran:,} of {words.plural(latest.total, 'case')} ran at {latest.commit[:7]}"
    return f"{line.label}: {size}; {ran}{when}"


def _problems(history: History, line: Line, everything: bool, skipped: bool) -> Iterator[str]:
    """The newest commit's skipped cases, or else all its other problems."""
    latest, suffix = line.latest, f" [{line.label}]" if len(history.lines) > 1 else ""
    if latest.error and not skipped:
        yield f"{'UNBUILT':<11}{latest.commit[:7]} {latest.error.strip().partition(chr(10))[0]}{suffix}"
    measured = [series.case for series in line.series]
    kinds = [problem_kind(case, line) for case in latest.problems]
    for kind in dict.fromkeys(kind for kind in kinds if (kind == "skipped") == skipped):
        hit = [case for case, own in zip(latest.problems, kinds, strict=True) if own == kind]
        found = causes.group(hit, hit[0].verdict)
        shown = found if everything else found[:_MOST_CASES]
        for cause in shown:
            scope, case = causes.describe(cause.cases, measured), cause.worst
            count = words.plural(len(cause.cases), "case") if len(cause.cases) > 1 else ""
            change = f"{'slower ' * case.probably_slower}{words.change(case, case.unit)}"
            about = [change, scope.title, history.labels.apply(scope.where), count, case.reason]
            yield f"{_TITLES.get(kind, kind.upper()):<11}{'  '.join(filter(None, about))}{suffix}"
            yield from _explanation(case)
        yield from _more(len(found) - len(shown), "other", _INDENT)


def _explanation(case: Comparison) -> Iterator[str]:
    return (_INDENT + text for text in (words.first_call(case), words.changed_code(case)) if text)


def _case_name(history: History, case: Case) -> str:
    """The name that `-b` takes, followed by the labels of any values that it holds only as a digest."""
    hidden = [history.labels.apply(value) for value in case.params.values() if value[-11:-8] == "..."]
    hidden = [label for label in hidden if label not in case.name]
    return case.name + (f"  [{', '.join(hidden)}]" if hidden else "")


def _event(
    history: History, event: Event, commits: dict[str, Commit], everything: bool, brief: bool
) -> Iterator[str]:
    commit = commits[event.commit]
    title = "IMPROVED" if event.kind is Kind.IMPROVEMENT else event.status.upper()
    count = f"  {event_words.case_counts(event)}" if len(event.cases) > 1 else ""
    lines = f" [{'; '.join(event.lines)}]" if len(history.lines) > 1 else ""
    yield f"{title:<11}{event_words.title(event, history)}{count}{lines}"
    subject = f' "{commit.subject}"' if commit.subject else ""
    place = f"{commit.hash[:7]}{subject}"
    if event.span > 1:
        how = "gradually over" if event.kind is Kind.CREEP else "within"
        place = f"{how} {words.plural(event.span, 'commit')}, {event.previous[:7]}..{place}"
    if commit.merged_by:
        place += f", merged by {commit.merged_by[:7]}"
    if event.suspects:
        place += (
            f" (the most likely commit; it could be any in {event.suspects[0][:7]}..{event.suspects[1][:7]})"
        )
    yield _INDENT + place
    if event.recovered:
        how = "lost again at" if event.kind is Kind.IMPROVEMENT else "fixed by"
        yield f"{_INDENT}{how} {event.recovered[:7]}, after {words.plural(event.lasted or 0, 'commit')}"
    if event.status is Status.ACCEPTED:
        yield f"{_INDENT}accepted: {event.reason}"
    shown = event.cases[: None if everything else 1 if brief else _MOST_CASES]
    for case in shown:
        state = "" if event.recovered else event_words.case_state(case, event.kind)
        about = [words.before_after(case, case.unit), words.change(case, case.unit), state]
        yield f"{_INDENT}  {'  '.join(filter(None, [_case_name(history, case), *about]))}"
    yield from _more(len(event.cases) - len(shown), "other case", _INDENT + "  ")
    if not brief:
        yield from (f"{_INDENT}where the time went: {words.hotspot(spot)}" for spot in event.hotspots[:3])
        yield from _explanation(event.worst)
        yield from (
            f"{_INDENT}{label.lower()}: {text}" for label, text in event_words.reproduce(event, everything)
        )
