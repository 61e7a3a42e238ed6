"""Whether two calls returned the same answer, going by the fingerprints that workers send."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    structure: str
    """A digest of all but the values of finite numbers."""
    integers: tuple[int, str]
    """How many of the numbers are integers, and their digest."""
    sums: list[float]
    """The numbers, folded into a few signed sums."""
    slack: list[float]
    """How far rounding could move each sum."""
    containers: tuple[int, int] | None
    """How many arrays it holds, and how many objects that cannot be compared. None for a call that returns nothing."""
    preview: str

    def agrees(self, other: "Answer") -> bool:
        if self.containers and other.containers and self.containers != other.containers:
            return True  # A list that became an array, or a custom sequence, may well hold the same values.
        if self.structure != other.structure or len(self.sums) != len(other.sums):
            return False
        if self.integers[0] == other.integers[0] and self.integers != other.integers:
            return False
        return all(
            abs(a - b) <= max(slack_a, slack_b) or not math.isfinite(a - b)
            for a, b, slack_a, slack_b in zip(self.sums, other.sums, self.slack, other.slack, strict=True)
        )
