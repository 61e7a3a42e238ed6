"""What `abreast explain` found. The fields are its JSON format."""

from collections.abc import Sequence
from typing import Literal

from abreast.model import Comparison, Hotspot, Record, Revision

_NEGLIGIBLE = 0.02


class Row(Hotspot):
    """A line, function or operator. `seconds` is head less base, and all figures are for one timed call."""

    base: float
    head: float
    base_count: float
    head_count: float
    function: str = ""
    removed: bool = False
    """Only the base has this code, so `where` is in the base."""
    with_calls: bool = False
    """The time includes that of other rows, which this line calls."""


class Frame(Record):
    """One box of the flame graph. Its times include those of the frames that it calls."""

    parent: int | None
    """An index into the list of frames."""
    function: str
    where: str
    text: str
    touched: bool
    base: float
    head: float


class Explanation(Record):
    format: Literal[1] = 1
    base: Revision
    head: Revision
    case: Comparison
    lines: list[Row] = []
    functions: list[Row] = []
    operators: list[Row] = []
    frames: list[Frame] = []
    notes: list[str] = []


def leading(rows: Sequence[Row], case: Comparison, against: bool = False) -> list[Row]:
    """The rows that moved noticeably the way that the case did, or against it. The largest is first."""
    change = (case.head or 0) - (case.base or 0)
    sign = 1 if (change >= 0) != against else -1
    moved = [row for row in rows if sign * row.seconds > _NEGLIGIBLE * abs(change)]
    return sorted(moved, key=lambda row: -sign * row.seconds)
