"""A history for the terminal."""

from collections.abc import Iterator

from abreast.history.model import Commit, Event, History, Kind, Line, MarkerKind, Status
from abreast.model import Verdict
from abreast.render.health import health
from abreast.summary import causes, words

_MOST_CASES = 5
_MOST_SETTLED = 20
_INDENT = " " * 11


def history_text(history: History, everything: bool = False) -> str:
    """Plain text. Unless `everything`, long lists are cut, and say so."""
    commits = {commit.hash: commit for commit in history.commits}
    several = len(history.lines) > 1
    urgent = [event for event in history.events if event.needs_attention]
    settled = [event for event in history.events if not event.needs_attention]
    blocks = [[_headline(history), *map(_status, history.lines)]]
    blocks += [list(_problems(line, several, everything)) for line in history.lines]
    blocks += [list(_event(event, commits, several, everything)) for event in urgent]
    shown = settled if everything else settled[:_MOST_SETTLED]
    blocks += [list(_event(event, commits, several, everything, brief=not everything)) for event in shown]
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
    notes = [*history.notes, *(f"Passed over {file.file}: {file.reason}" for file in history.passed_over)]
    if history.off_branch:
        notes.append(f"Left out {words.plural(history.off_branch, 'commit')} not on {history.branch}.")
    blocks.append(notes)
    return "\n\n".join("\n".join(map(_printable, block)) for block in blocks if block)


def _printable(line: str) -> str:
    """Subjects and names come from other people: they must not move the cursor or start a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)


def _more(count: int, noun: str, indent: str = "") -> list[str]:
    return [f"{indent}and {words.plural(count, noun)}; --all lists them"] if count > 0 else []


def _headline(history: History) -> str:
    return f"{history.branch or 'History'}: {health(history).headline}"


def _status(line: Line) -> str:
    latest = line.latest
    when = f", measured {latest.measured:%Y-%m-%d}" if latest.measured else ""
    size = f"{words.plural(len(line.commits), 'commit')}, {'paired' if line.paired else 'unpaired'}"
    ran = f"{latest.ran:,} of {words.plural(latest.total, 'case')} ran at {latest.commit[:7]}"
    return f"{line.label}: {size}; {ran}{when}"


def _problems(line: Line, several: bool, everything: bool) -> Iterator[str]:
    latest, suffix = line.latest, f" [{line.label}]" if several else ""
    if latest.error:
        yield f"{'UNBUILT':<11}{latest.commit[:7]} {latest.error.strip().partition(chr(10))[0]}{suffix}"
    measured = [series.case for series in line.series]
    for verdict in dict.fromkeys(case.verdict for case in latest.problems):
        hit = [case for case in latest.problems if case.verdict is verdict]
        found = causes.group(hit, verdict)
        shown = found if everything else found[:_MOST_CASES]
        for cause in shown:
            scope, case = causes.describe(cause.cases, measured), cause.cases[0]
            about = [scope.title, scope.where, words.change(case, case.unit), case.reason]
            title = "UNDECIDED" if verdict is Verdict.INCONCLUSIVE else verdict.upper()
            yield f"{title:<11}{'  '.join(filter(None, about))}{suffix}"
        yield from _more(len(found) - len(shown), "other", _INDENT)


def _event(
    event: Event, commits: dict[str, Commit], several: bool, everything: bool, brief: bool = False
) -> Iterator[str]:
    case, commit = event.typical, commits[event.commit]
    title = event.status.upper()
    if event.kind is Kind.IMPROVEMENT:
        title = "IMPROVED"
    names = list(dict.fromkeys(case.benchmark for case in event.cases))
    subject = event.scope.title
    if len(subject) > 80 and len(names) > 1:
        subject = words.plural(len(names), "benchmark")
    parts = [subject, words.change(case, case.unit), event.scope.where]
    if len(event.cases) > 1:
        parts.append(words.plural(len(event.cases), "case"))
    if event.extreme:
        parts.append(f"up to {words.size(event.extreme, event.extreme.unit)}")
    lines = f" [{'; '.join([event.line, *event.also])}]" if several else ""
    yield f"{title:<11}{'  '.join(filter(None, parts))}{lines}"
    subject = f' "{commit.subject}"' if commit.subject else ""
    place = f"{commit.hash[:7]}{subject}"
    if event.span > 1:
        how = "creep over" if event.kind is Kind.CREEP else "within"
        place = f"{how} {words.plural(event.span, 'commit')}, {event.previous[:7]}..{place}"
    if event.suspects:
        place += f" most likely, or near it in {event.suspects[0][:7]}..{event.suspects[1][:7]}"
    yield _INDENT + place
    if event.recovered:
        how = "lost again at" if event.kind is Kind.IMPROVEMENT else "fixed by"
        yield f"{_INDENT}{how} {event.recovered[:7]}, after {words.plural(event.lasted or 0, 'commit')}"
    if event.status is Status.ACCEPTED:
        yield f"{_INDENT}accepted: {event.reason}"
    shown = event.cases[: None if everything else 1 if brief else _MOST_CASES]
    for case in shown:
        about = [case.name, words.before_after(case, case.unit), words.change(case, case.unit), case.reason]
        yield f"{_INDENT}  {'  '.join(filter(None, about))}"
    yield from _more(len(event.cases) - len(shown), "other case", _INDENT + "  ")
    if not brief:
        yield from (f"{_INDENT}where the time went: {words.hotspot(spot)}" for spot in event.hotspots[:3])
        sides = [side[:10] for side in event.bounds]
        patterns = (
            event.scope.patterns if everything or len(event.scope.patterns) <= 8 else [event.cases[0].name]
        )
        yield f"{_INDENT}reproduce: {words.command('compare', sides, patterns)}"
        if event.needs_bisecting:
            yield f"{_INDENT}narrow down: {words.command('bisect', sides, [event.cases[0].name])}"
