"""Estimates and evidence for samples that are looked at after every pair."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from abreast.model import FEWEST_PAIRS

# A case stops as soon as its interval looks narrow, which favours intervals that are narrow by luck. So each is
# drawn at 98%. This constant is tuned and not derived: the tests measure that, in fact, at most one slowdown in
# twenty that sits exactly at the threshold is then called unchanged.
_NOMINAL_MISSES = 0.02
# Precision of the normal prior on mean / SD. It decides how fast intervals narrow, never their coverage.
_PRIOR = 0.15


@dataclass(frozen=True)
class Centre:
    """A trimmed mean, with what its interval needs."""

    mean: float
    error: float
    """The standard error, from the winsorised variance."""
    kept: int

    @property
    def margin(self) -> float:
        """Half the width of the 90% interval, as is usual for a test of equivalence at 5%."""
        return self.error * _student(self.kept - 1) if self.kept >= FEWEST_PAIRS else math.inf

    def sequential_margin(self, alpha: float) -> float:
        """Half the width of an interval that misses the truth at any look with probability `alpha`.

        This is the normal-mixture confidence sequence for a mean with unknown variance. It is infinite
        until there are enough samples.
        """
        n = self.kept
        shrink = _PRIOR / (n + _PRIOR)
        needed: float = (alpha * math.sqrt(shrink)) ** (-2 / n)
        if n < FEWEST_PAIRS or needed * shrink >= 1:
            return math.inf
        return self.error * math.sqrt((n - 1) * (needed - 1) / (1 - needed * shrink))


@functools.cache
def _student(freedom: int) -> float:
    misses = _NOMINAL_MISSES * min(1, 8 / freedom)  # Each further look is another chance to miss.
    return student_quantile(freedom, misses)


def student_quantile(freedom: int, misses: float) -> float:
    """The t that Student's distribution exceeds, in either direction, with probability `misses`.

    scipy has this, but importing it would take a tenth of a short comparison. For whole degrees of freedom
    the distribution function is a finite series in the angle whose tangent is t / sqrt(freedom).
    """

    def inside(angle: float) -> float:
        odd = freedom % 2
        term, total = math.cos(angle) ** odd, 0.0
        for power in range(odd, freedom - 1, 2):
            total += term
            term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
        return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total

    low, high = 0.0, math.pi / 2
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if inside(middle) < 1 - misses else (low, middle)
    return math.sqrt(freedom) * math.tan(high)


def centre(values: Sequence[float], trim: int) -> Centre:
    """The mean without the `trim` lowest and `trim` highest values."""
    kept = sorted(values)[trim : len(values) - trim]
    n = len(kept)
    mean = math.fsum(kept) / n
    if n < 2:
        return Centre(mean, math.inf, n)
    winsorised = kept + [kept[0], kept[-1]] * trim
    middle = math.fsum(winsorised) / len(winsorised)
    return Centre(mean, math.sqrt(math.fsum((x - middle) ** 2 for x in winsorised) / (n * (n - 1))), n)


def across_pairs(values: Sequence[float]) -> Centre:
    """Trims nothing from the first eight values, where each is needed, and then up to a fifth at each end."""
    return centre(values, max(0, len(values) - 4) // 5)


def within_pair(values: Sequence[float]) -> Centre:
    """The mean of the middle half: a block that was interrupted says nothing about the code."""
    return centre(values, (len(values) + 1) // 4)


def passes_sign_test(agreeing: int, pairs: int, alpha: float) -> bool:
    """Whether so many pairs show the same change that chance cannot explain it.

    A process may land in a fast or a slow state, and then a few pairs can agree closely by chance, which
    fools any test built on their spread. The chance that one pair has a fast base and a slow head is
    p(1 - p), at most 1/4. This is a likelihood ratio against that worst case.
    """
    others = pairs - agreeing
    mostly = agreeing * math.log(0.8 / 0.25) + others * math.log(0.2 / 0.75)
    always = -math.inf if others else pairs * math.log(4)
    top = max(mostly, always)
    return top + math.log((math.exp(mostly - top) + math.exp(always - top)) / 2) >= -math.log(alpha)
