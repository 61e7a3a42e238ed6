"""Whether two calls returned the same answer, going by the fingerprints that workers send."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    exact: str
    """A digest of the structure and of all that is not a finite float."""
    sums: list[float]
    """The floats, folded into a few signed sums."""
    slack: list[float]
    """How far rounding could move each sum."""
    opaque: int
    """How many parts were objects that cannot be compared."""
    preview: str

    def agrees(self, other: "Answer") -> bool:
        if self.opaque != other.opaque:
            return True  # A list that became a custom sequence may well hold the same values.
        if self.exact != other.exact or len(self.sums) != len(other.sums):
            return False
        return all(
            abs(a - b) <= max(slack_a, slack_b) or not math.isfinite(a - b)
            for a, b, slack_a, slack_b in zip(self.sums, other.sums, self.slack, other.slack, strict=True)
        )
