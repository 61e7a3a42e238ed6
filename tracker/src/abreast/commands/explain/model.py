"""What `abreast explain` found. The fields are its JSON format."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from abreast.model import Comparison, Hotspot, Record, Revision, Verdict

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
    lines: list[Row] = Field(default_factory=list)
    functions: list[Row] = Field(default_factory=list)
    operators: list[Row] = Field(default_factory=list)
    frames: list[Frame] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


def leading(rows: Sequence[Row], case: Comparison, against: bool = False) -> list[Row]:
    """The rows that rose noticeably, or that fell if the case is faster, largest first. `against` swaps them."""
    sign = -1 if (case.verdict is Verdict.FASTER) != against else 1
    least = _NEGLIGIBLE * max((abs(row.seconds) for row in rows), default=0)
    moved = [row for row in rows if sign * row.seconds > least]
    return sorted(moved, key=lambda row: -sign * row.seconds)
