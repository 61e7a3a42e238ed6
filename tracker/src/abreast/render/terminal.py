"""A comparison, for the terminal."""

import shutil
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from abreast.model import Comparison, Report, Verdict
from abreast.summary import causes, words
from abreast.summary.causes import Cause
from abreast.summary.headline import advice, headline, tally

_STYLES = {
    Verdict.WRONG: "bold red",
    Verdict.FAILED: "bold red",
    Verdict.SLOWER: "bold red",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.FASTER: "green",
    Verdict.SKIPPED: "yellow",
}
_REPRODUCIBLE = (Verdict.WRONG, Verdict.FAILED, Verdict.SLOWER, Verdict.FASTER, Verdict.INCONCLUSIVE)
_MOST_ROWS = 12
_DETAIL_LINES = 15
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def say(text: str = "", style: str = "") -> None:
    """Print users' text as text, and never wrap it: names and commands are there to be pasted."""
    Console(soft_wrap=True, highlight=False).print(Text(text.translate(_CONTROLS), style))


def show(report: Report, every_case: bool = False, in_asv: bool = False) -> None:
    """`in_asv` makes it suggest asv's flags in place of abreast's."""
    say(headline(report), "bold red" if report.exit_status else "bold green")
    if remedy := advice(report, in_asv):
        say(remedy)
    every_case = every_case or len(report.cases) <= _MOST_ROWS
    width = shutil.get_terminal_size((100, 24)).columns
    for verdict in Verdict:
        for cause in _entries(report, verdict, every_case):
            say()
            say(_heading(cause, width), _STYLES.get(verdict, ""))
            for line in _body(
                report, cause, None if every_case else _MOST_ROWS, "--verbose" if in_asv else "--all"
            ):
                say(f"  {line}")
    say()
    if len(report.cases) > _MOST_ROWS:  # The top may have scrolled out of sight.
        for cause in causes.group(report.cases, Verdict.SLOWER)[:_MOST_ROWS]:
            say(words.finding(cause, width), _STYLES[Verdict.SLOWER])
    for line in filter(None, [tally(report), words.provenance(report), *report.notes]):
        say(line)


def _entries(report: Report, verdict: Verdict, every_case: bool) -> list[Cause]:
    if verdict is not Verdict.UNCHANGED:
        return causes.group(report.cases, verdict)
    cases = [case for case in report.having(verdict) if every_case or case.first_call]
    cases.sort(key=lambda case: (not case.first_call, -case.severity))
    return [Cause(verdict, causes.describe(cases, report.cases), cases)] if cases else []


def _heading(cause: Cause, width: int) -> str:
    worst = cause.worst
    if cause.verdict in (Verdict.SLOWER, Verdict.FASTER, Verdict.WRONG) or worst.probably_slower:
        return words.finding(cause, width)
    shared = cause.verdict not in (Verdict.INCONCLUSIVE, Verdict.UNCHANGED) and worst.reason
    heading = f"{words.kind(worst).capitalize()}: {words.plural(len(cause.cases), 'case')}"
    return f"{heading} - {shared}" if shared else heading


def _body(report: Report, cause: Cause, most: int | None, flag: str) -> Iterator[str]:
    shown, worst = cause.cases[:most], cause.worst
    width, said = min(70, max(len(case.name) for case in shown)), ""
    for case in shown:
        yield f"{case.name:{width}}  {_figures(case)}".rstrip()
        if case.reason and (case.pairs or (case.unmeasured and case.reason != said)):
            said = case.reason
            yield f"    {case.reason}"
        if case.first_call:
            yield f"    {words.first_call(case)}"
    if len(shown) < len(cause.cases):
        yield f"and {len(cause.cases) - len(shown):,} more: {flag} lists them"
    yield from (f"| {line}" for line in worst.detail.splitlines()[-_DETAIL_LINES:])
    slowdown = cause.verdict is Verdict.SLOWER or worst.probably_slower
    if slowdown and (reached := words.changed_code(*cause.cases)):
        yield reached
    yield from (f"Where the time went: {words.hotspot(spot)}" for spot in worst.hotspots)
    if worst.accepted is not None:
        yield f"Accepted: {worst.accepted}"
    if cause.verdict not in _REPRODUCIBLE:
        return
    patterns = (
        cause.scope.patterns if len(cause.scope.patterns) <= _MOST_ROWS else [case.name for case in shown]
    )
    yield f"Reproduce  {words.command('compare', words.same_again(report), patterns)}"
    if slowdown and worst.accepted is None:
        if worst.unit == "seconds":
            yield f"Explain    {words.command('explain', words.same_again(report), [worst.name])}"
        if cause.verdict is Verdict.SLOWER:
            yield f"Intended?  {words.accept_command(patterns, cause.cases)}"


def _figures(case: Comparison) -> str:
    if case.base is None or case.head is None:
        value = case.head if case.base is None else case.base
        figures = [] if value is None else [words.quantity(value, case.unit)]
    else:
        figures = [words.before_after(case, case.unit), words.change(case, case.unit)]
    return "  ".join([*figures, *words.head_rates(case)])
