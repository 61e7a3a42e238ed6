"""Comparisons in the form of asv's own table and closing sentences, which scripts read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tabulate import tabulate

from abreast.model import Comparison, Report, Verdict
from abreast.render.terminal import say
from abreast.suites.asv.results import human_value

_TITLES = {
    "-": "Benchmarks that have improved:",
    " ": "Benchmarks that have stayed the same:",
    "?": "Benchmarks that could not be decided:",
    "+": "Benchmarks that have got worse:",
}


class AsvRow(NamedTuple):
    name: str
    """As asv spells it."""
    case: Comparison
    errors: tuple[float | None, float | None]
    """What follows "±" on each side."""

    @property
    def mark(self) -> str:
        if self.case.verdict in (Verdict.FAILED, Verdict.WRONG):
            return "!"
        if self.case.verdict is Verdict.SLOWER and self.case.accepted is None:
            return "+"
        return "-" if self.case.verdict is Verdict.FASTER else " "

    @property
    def section(self) -> str:
        return "?" if self.case.verdict is Verdict.INCONCLUSIVE else self.mark.replace("!", "+")


def show_table(rows: Sequence[AsvRow], report: Report, split: bool, only_changed: bool, sort: str) -> None:
    rows = sorted((row for row in rows if row.mark != " " or not only_changed), key=lambda row: row.name)
    if sort == "ratio":
        rows.sort(key=lambda row: -(row.case.ratio or math.inf))
    sides = [
        f"{when} [{side.commit[:8]}] " + (f"<{side.label}>" if side.label else "")
        for when, side in (("Before", report.base), ("After", report.head))
        if side
    ]
    sections = {title: [row for row in rows if row.section == key] for key, title in _TITLES.items()}
    for title, own in (sections if split else {"All benchmarks:": rows}).items():
        if own and not only_changed:
            say(f"\n{title}\n")
        if own:
            headers = ["Change", *sides, "Ratio", "Benchmark (Parameter)"]
            say(tabulate(list(map(_cells, own)), headers, tablefmt="github", disable_numparse=True))


def _cells(row: AsvRow) -> list[str]:
    case = row.case
    # asv prints None as "failed", and NaN as "n/a".
    values = [math.nan if case.base is None else case.base, math.nan if case.head is None else case.head]
    shown = [values[0], None if case.verdict is Verdict.FAILED else values[1]]
    ratio = "n/a" if case.ratio is None else f"{'~' * (case.verdict is Verdict.INCONCLUSIVE)}{case.ratio:.2f}"
    return [
        row.mark,
        *(human_value(v, case.unit, e) for v, e in zip(shown, row.errors, strict=True)),
        ratio,
        row.name,
    ]


def show_closing(rows: Sequence[AsvRow], incomplete: bool) -> None:
    marks = {row.mark for row in rows}
    say()
    if marks & {"+", "!"}:
        say("SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.\nPERFORMANCE DECREASED.", "red")
    elif incomplete:
        say("COULD NOT TELL WHETHER PERFORMANCE HAS CHANGED.", "red")
    elif "-" in marks:
        say("SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.\nPERFORMANCE INCREASED.", "green")
    else:
        say("BENCHMARKS NOT SIGNIFICANTLY CHANGED.", "green")
