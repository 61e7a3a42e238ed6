"""One revision's values, as a table for each benchmark."""

import itertools

from abreast.commands.run import CaseValue, Ratio, RunResult
from abreast.render.terminal import say
from abreast.summary import words


def show(result: RunResult) -> None:
    failed = sum(row.failed for row in result.cases)
    measured = sum(row.value is not None for row in result.cases)
    skipped = len(result.cases) - measured - failed
    say(
        f"{result.revision.short} on {result.machine.cpu}: {measured} measured, {skipped} skipped, {failed} failed",
        "bold",
    )
    for _, rows in itertools.groupby(result.cases, lambda row: row.benchmark):
        _table([_cells(row) for row in rows])
    if result.ratios:
        _table([[ratio.name, *_ratio_cells(ratio)] for ratio in result.ratios])


def _cells(row: CaseValue) -> list[str]:
    if row.value is None:
        return [row.name, f"{'failed' if row.failed else 'skipped'}: {row.reason}"]
    spread = f"({words.quantity(row.least, row.unit)} to {words.quantity(row.most, row.unit)})"
    cells = [row.name, words.quantity(row.value, row.unit), spread]
    return cells + (words.rates(row.value, row.flops, row.bytes) if row.unit == "seconds" else [])


def _ratio_cells(ratio: Ratio) -> list[str]:
    span = f" ({ratio.low:.3g} to {ratio.high:.3g})" if ratio.low and ratio.high else ""
    speed = [f"{1 / ratio.ratio:.3g}x the speed"] if ratio.unit == "seconds" else []
    return [f"{ratio.ratio:.3g}x{span}", *speed, f"of {ratio.over}"]


def _table(rows: list[list[str]]) -> None:
    # A row's last cell sets no width, so a long reason does not push the other rows' columns apart.
    widths = [
        max(map(len, column)) for column in itertools.zip_longest(*(row[:-1] for row in rows), fillvalue="")
    ]
    say()
    for row in rows:
        say("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]))
