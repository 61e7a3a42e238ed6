"""Follows one case through its changes, to find how much of each change is left and where it ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from abreast.history.table import Change


@dataclass
class FollowedChange:
    change: Change
    left: float
    """How much of its size no later change has undone, without the sign."""
    undone: int | None = None
    """The row at which the case was back at its old level."""


def follow(changes: Sequence[Change], smallest: float) -> list[FollowedChange]:
    """Takes one case's changes in order.

    An improvement that only fixes earlier regressions is not returned: it appears as their `undone` row.
    """
    followed: list[FollowedChange] = []
    standing: list[tuple[FollowedChange, float]] = []  # Each with the case's total change before it.
    total = 0.0
    for change in changes:
        total += change.size
        fixed = 0.0
        for earlier, before in standing:
            size = earlier.change.size
            if size * change.size >= 0:
                continue
            left = (total - before) * math.copysign(1, size)
            if (
                size > 0
            ):  # A fix can measure smaller than its regression did, while the anchor shows it whole.
                left = min(left, change.levels[1] - earlier.change.levels[0])
            earlier.left = min(earlier.left, left)
            # A case is back within the threshold, or within a quarter of a large change, but never at half.
            if left < min(abs(size) / 2, max(smallest, min(abs(size) / 4, 0.1))):
                earlier.undone, earlier.left = change.after, 0.0
                fixed += max(size, 0)
        standing = [(earlier, before) for earlier, before in standing if earlier.undone is None]
        if not fixed or -change.size - fixed > max(smallest, fixed / 4):
            followed.append(FollowedChange(change, abs(change.size)))
            standing.append((followed[-1], total - change.size - fixed))
    return followed
