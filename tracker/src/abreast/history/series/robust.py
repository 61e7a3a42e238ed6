"""Levels, differences and their errors, for noise that may have outliers and several modes.

A large history calls these functions millions of times on short arrays. They therefore avoid np.median,
np.quantile, np.clip and np.mean, whose argument handling costs more than their arithmetic at that size.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from abreast.history.model import Floats

LEAST_NOISE = 1e-4
"""No error is taken to be smaller than this, so that constant values cause no division by zero."""
_RANK_SCORE = 4.5
_MOST_QUANTILES = 64


def clip(values: Floats, low: float | Floats, high: float | Floats) -> Floats:
    return np.minimum(np.maximum(values, low), high)


def _median_of_sorted(ordered: Floats) -> float:
    return float(ordered.item(len(ordered) // 2) + ordered.item((len(ordered) - 1) // 2)) / 2


def median(values: Floats) -> float:
    ordered = values.copy()
    ordered.sort()
    return _median_of_sorted(ordered)


def running_median(values: Floats) -> Floats:
    """The median of the five values around each one, mirrored at the ends. There must be at least three."""
    padded = np.concatenate((values[2:0:-1], values, values[-2:-4:-1]))
    lower, upper = np.minimum(padded[:-1], padded[1:]), np.maximum(padded[:-1], padded[1:])
    # Of the two pairs beside a value, neither the lowest nor the highest can be the median.
    a, b = np.maximum(lower[:-3], lower[3:]), np.minimum(upper[:-3], upper[3:])
    return clip(values, np.minimum(a, b), np.maximum(a, b))


def quantiles(values: Floats) -> Floats:
    """At most 64 evenly spaced quantiles. They stand in for the values where work grows with their square."""
    ordered = np.sort(values)
    if len(values) <= _MOST_QUANTILES:
        return ordered
    return ordered[
        np.arange(len(values), 2 * _MOST_QUANTILES * len(values), 2 * len(values)) // (2 * _MOST_QUANTILES)
    ]


def spread(series: Floats) -> float:
    """The standard deviation of one value, from differences between neighbours, so that steps hardly count."""
    if len(series) < 2:
        return LEAST_NOISE
    jumps = np.abs(series[1:] - series[:-1])
    jumps.sort()
    index, share = divmod(0.68 * (len(jumps) - 1), 1)
    below, above = jumps.item(int(index)), jumps.item(min(int(index) + 1, len(jumps) - 1))
    return max(LEAST_NOISE, float(below + share * (above - below)) / math.sqrt(2))


class Segment(NamedTuple):
    """Consecutive values that are taken to have one level."""

    level: float
    """Their mean, after clipping them to two standard deviations around their median."""
    deviations: Floats
    """Each value less the median."""

    @classmethod
    def of(cls, values: Floats, noise: float) -> "Segment":
        centre = median(values)
        deviations = values - centre
        return cls(
            centre + float(np.add.reduce(clip(deviations, -2 * noise, 2 * noise))) / len(values), deviations
        )


def difference_error(left: Segment, right: Segment, noise: float, limit: float) -> float:
    """The standard error of the difference of two levels, with deviations clipped to `limit`."""
    split = len(left.deviations)
    residuals = clip(np.concatenate((left.deviations, right.deviations)), -limit, limit)
    count = len(residuals)
    sums = np.add.reduceat(residuals, (0, split)).tolist()
    residuals[:split] -= sums[0] / split
    residuals[split:] -= sums[1] / (count - split)
    squares, products = float(residuals.dot(residuals)), float(residuals[1:].dot(residuals[:-1]))
    return correlated_error(squares, products, split, count - split, noise)


def correlated_error(squares: float, products: float, left: int, right: int, noise: float) -> float:
    """The same from the sums of the residuals' squares and of neighbours' products, and the two sides' counts."""
    variance = max(squares / (left + right - 2), (noise / 2) ** 2)
    # Runs that resemble their neighbours carry less evidence than their number suggests.
    correlation = min(max(products / (left + right) / variance, 0), 0.6)
    return math.sqrt(variance * (1 + correlation) / (1 - correlation) * (1 / left + 1 / right))


def shift(left: Floats, right: Floats) -> tuple[float, float]:
    """The Hodges-Lehmann difference and its standard error, which stay precise in noise of several modes."""
    differences = (quantiles(right)[:, None] - quantiles(left)).ravel()
    differences.sort()
    width = min(0.5, 2 * math.sqrt((len(left) + len(right) + 1) / (12 * len(left) * len(right))))
    low, high = (differences.item(round((0.5 + side) * (len(differences) - 1))) for side in (-width, width))
    return _median_of_sorted(differences), max(LEAST_NOISE, float(high - low) / 4)


@functools.lru_cache(maxsize=2048)
def _normal_scores(count: int) -> Floats:
    """The normal score of each rank among `count` values, indexed by twice the rank since ties share ranks."""
    return np.asarray(special.ndtri(np.arange(1, 2 * count + 1) / (2 * count + 2)))


def separation(values: Floats, cut: int) -> float:
    """A rank test of the values before `cut` against the rest. It holds for any shape of noise.

    A result of 1 or more passes: the score is high enough, or nearly the highest that so few values allow.
    """
    count, order = len(values), values.argsort()
    ordered = values[order]
    scores = _normal_scores(count)[ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")]
    scores -= np.add.reduce(scores) / count
    scale = math.sqrt(float(scores.dot(scores)) / count * cut * (count - cut) / (count - 1))
    if scale < LEAST_NOISE:
        return 0.0
    found = float(scores.dot(order < cut))
    highest = abs(float(np.add.reduce(scores[:cut] if found < 0 else scores[-cut:])))
    return abs(found) / min(_RANK_SCORE * scale, 0.9 * highest)


def column_medians(table: Floats) -> Floats:
    """The median of each column without its NaNs. It is NaN for a column that has no value."""
    if not len(table):
        return np.full(table.shape[1], np.nan)
    ordered, counts = np.sort(table, axis=0), (~np.isnan(table)).sum(axis=0)  # NaN sorts last.
    columns = np.arange(table.shape[1])
    return np.asarray((ordered[counts // 2, columns] + ordered[(counts - 1) // 2, columns]) / 2)
