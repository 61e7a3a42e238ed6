"""A benchmark's whole history as CSV. static/csv.js makes the same table in the browser."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from abreast.history.model import Line, Series
from abreast.model import plain


def write_csv(file: TextIO, groups: Sequence[tuple[Line, Sequence[Series]]]) -> None:
    keys = list(dict.fromkeys(key for _, group in groups for series in group for key in series.case.params))
    before, after = ["runner", "commit", "date"], ["unit", "measured", "level", "low", "high"]
    writer = csv.writer(file)
    writer.writerow([*before, *(f"param_{k}" if k in before + after else _text(k) for k in keys), *after])
    for line, group in groups:
        label = _text(line.label)
        commits = [(_text(c.hash), c.date.isoformat() if c.date else "") for c in line.commits]
        for series in group:
            case = [_text(plain(series.case.params.get(key, ""))) for key in keys]
            case.append(_text(series.benchmark.unit))
            table = np.column_stack([series.values, series.level, *series.band])
            writer.writerows(
                [
                    label,
                    *commits[index],
                    *case,
                    *(f"{x:.10g}" if x == x else "" for x in table[index].tolist()),
                ]
                for index in np.flatnonzero(np.isfinite(table).any(axis=1))
            )


def _text(cell: str) -> str:
    """Prefixes a quote to text that a spreadsheet would run as a formula. A negative number is left alone."""
    is_number = cell.removeprefix("-").replace(".", "", 1).isdecimal()
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number else cell
