"""What `abreast explain` found. The fields are its JSON format."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from abreast.model import Comparison, Hotspot, Record, Revision, Verdict

_NEGLIGIBLE = 0.02


class ProfileRow(Hotspot):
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
    noise: float | None = None
    """A change of up to this many seconds is within the row's own scatter. None if it was measured only once."""

    @property
    def recounted(self) -> bool:
        """Whether it runs more or less often on the head. Counts are means, so small differences are passed over."""
        least = max(0.5, _NEGLIGIBLE * max(self.base_count, self.head_count))
        return abs(self.head_count - self.base_count) >= least

    @property
    def stands_out(self) -> bool:
        if self.noise is None:
            return self.touched or self.recounted
        return abs(self.seconds) > self.noise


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
    lines: list[ProfileRow] = Field(default_factory=list)
    functions: list[ProfileRow] = Field(default_factory=list)
    operators: list[ProfileRow] = Field(default_factory=list)
    frames: list[Frame] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


def leading(rows: Sequence[ProfileRow], case: Comparison, against: bool = False) -> list[ProfileRow]:
    """The rows that rose beyond their noise, or that fell if the case is faster, largest first. `against` swaps them."""
    sign = -1 if (case.verdict is Verdict.FASTER) != against else 1
    rows = [row for row in rows if row.stands_out]
    least = _NEGLIGIBLE * max((abs(row.seconds) for row in rows), default=0)
    moved = [row for row in rows if sign * row.seconds > least]
    return sorted(moved, key=lambda row: -sign * row.seconds)


def most_recounted(rows: Sequence[ProfileRow]) -> list[ProfileRow]:
    """The rows whose counts changed, from the largest change."""
    return sorted(
        (row for row in rows if row.recounted), key=lambda row: -abs(row.head_count - row.base_count)
    )
