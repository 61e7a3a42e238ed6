"""A comparison, for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from abreast.model import Comparison, Report, Verdict
from abreast.summary import causes, words
from abreast.summary.causes import Cause

_STYLES = {
    Verdict.WRONG: "bold red",
    Verdict.FAILED: "bold red",
    Verdict.SLOWER: "bold red",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.FASTER: "green",
    Verdict.SKIPPED: "yellow",
}
_MOST_ROWS = 12
_DETAIL_LINES = 15
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def say(text: str = "", style: str = "") -> None:
    """Print users' text as text, and never wrap it: names and commands are there to be pasted."""
    Console(soft_wrap=True, highlight=False).print(Text(text.translate(_CONTROLS), style))


def show(report: Report, every_case: bool = False, options: Sequence[str] = ()) -> None:
    """`options` go into the commands that it offers."""
    say(words.headline(report), "bold red" if report.exit_status else "bold green")
    every_case = every_case or len(report.cases) <= _MOST_ROWS
    for verdict in Verdict:
        if verdict is Verdict.UNCHANGED and not every_case:
            continue
        for cause in _entries(report, verdict):
            say()
            say(_heading(cause), _STYLES.get(verdict, ""))
            for line in _body(report, cause, None if every_case else _MOST_ROWS, options):
                say(f"  {line}")
    say()
    if len(report.cases) > _MOST_ROWS:  # The top may have scrolled out of sight.
        for cause in causes.group(report.cases, Verdict.SLOWER)[:_MOST_ROWS]:
            say(words.finding(cause), _STYLES[Verdict.SLOWER])
    for line in filter(None, [words.tally(report), words.provenance(report), *report.notes]):
        say(line)


def _entries(report: Report, verdict: Verdict) -> list[Cause]:
    if verdict not in (Verdict.INCONCLUSIVE, Verdict.UNCHANGED):
        return causes.group(report.cases, verdict)
    cases = sorted(report.having(verdict), key=lambda case: -case.severity)  # These have no cause.
    return [Cause(verdict, causes.describe(cases, report.cases), cases)] if cases else []


def _heading(cause: Cause) -> str:
    if cause.verdict in (Verdict.SLOWER, Verdict.FASTER, Verdict.WRONG):
        return words.finding(cause)
    reason = (
        "" if cause.verdict in (Verdict.INCONCLUSIVE, Verdict.UNCHANGED) else f" - {cause.typical.reason}"
    )
    return f"{cause.verdict.capitalize()}: {words.plural(len(cause.cases), 'case')}{reason}"


def _body(report: Report, cause: Cause, most: int | None, options: Sequence[str]) -> Iterator[str]:
    shown, worst = cause.cases[:most], cause.cases[0]
    width = min(70, max(len(case.name) for case in shown))
    for case in shown:
        yield f"{case.name:{width}}  {_figures(case)}".rstrip()
        if (case.reason and case.pairs) or case.verdict is Verdict.INCONCLUSIVE:
            yield f"    {case.reason}"
    if len(shown) < len(cause.cases):
        yield f"and {len(cause.cases) - len(shown):,} more: --all lists them"
    yield from (f"| {line}" for line in worst.detail.splitlines()[-_DETAIL_LINES:])
    yield from (f"Where the time went: {words.hotspot(spot)}" for spot in worst.hotspots)
    if worst.accepted is not None:
        yield f"Accepted: {worst.accepted}"
    if cause.verdict not in (
        Verdict.WRONG,
        Verdict.FAILED,
        Verdict.SLOWER,
        Verdict.FASTER,
        Verdict.INCONCLUSIVE,
    ):
        return
    patterns = (
        cause.scope.patterns if len(cause.scope.patterns) <= _MOST_ROWS else [case.name for case in shown]
    )
    yield f"Reproduce  {words.reproduce(report, patterns, options)}"
    if cause.verdict is Verdict.SLOWER and worst.accepted is None:
        if worst.unit == "seconds":
            yield f"Explain    {words.command('explain', [*words.revisions(report), *options], [worst.name])}"
        yield f"Intended?  {words.accept_command(patterns, cause.cases)}"


def _figures(case: Comparison) -> str:
    if case.base is None or case.head is None:
        value = case.head if case.base is None else case.base
        return "" if value is None else words.quantity(value, case.unit)
    return f"{words.before_after(case, case.unit)}  {words.change(case, case.unit)}"
