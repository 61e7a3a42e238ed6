"""Levels, differences and their errors, for noise that may have outliers and several modes."""

import math

import numpy as np
from scipy import special

from abreast.history.model import Floats

QUIETEST = 1e-4
_RANK_SCORE = 4.5
_SKETCH = 64


def middle(values: Floats) -> float:
    ordered = np.sort(values)  # On short arrays, several times quicker than np.median.
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def sketch(values: Floats) -> Floats:
    """Evenly spaced quantiles, so that work on all pairs stays linear."""
    count = min(_SKETCH, len(values))
    return np.sort(values)[(2 * np.arange(count) + 1) * len(values) // (2 * count)]


def spread(series: Floats) -> float:
    """The noise of one value, from neighbours' differences, so that steps hardly count."""
    if len(series) < 2:
        return QUIETEST
    return max(QUIETEST, float(np.quantile(np.abs(np.diff(series)), 0.68)) / math.sqrt(2))


def level(values: Floats, noise: float) -> float:
    centre = middle(values)
    return float(values.clip(centre - 2 * noise, centre + 2 * noise).sum()) / len(values)


def level_error(left: Floats, right: Floats, noise: float, reach: float) -> float:
    """The standard error of the difference of two levels, with outliers pulled in to `reach`."""
    sides = [(side - middle(side)).clip(-reach, reach) for side in (left, right)]
    rest = np.concatenate([side - side.sum() / len(side) for side in sides])
    variance = max(float(rest @ rest) / (len(rest) - 2), (noise / 2) ** 2)
    # Runs that resemble their neighbours carry less evidence than their number suggests.
    alike = min(max(float(rest[1:] @ rest[:-1]) / len(rest) / variance, 0), 0.6)
    return math.sqrt(variance * (1 + alike) / (1 - alike) * (1 / len(left) + 1 / len(right)))


def shift(left: Floats, right: Floats) -> tuple[float, float]:
    """The Hodges-Lehmann difference and its standard error, which stay sharp in noise of several modes."""
    differences = np.sort(np.subtract.outer(sketch(right), sketch(left)), axis=None)
    reach = min(0.5, 2 * math.sqrt((len(left) + len(right) + 1) / (12 * len(left) * len(right))))
    low, high = (differences[round((0.5 + side) * (len(differences) - 1))] for side in (-reach, reach))
    return middle(differences), max(QUIETEST, float(high - low) / 4)


def separation(left: Floats, right: Floats) -> float:
    """A rank test, which holds for any shape of noise. 1 is enough, or nearly all that these counts allow."""
    both = np.concatenate([left, right])
    ordered, count = np.sort(both), len(both)
    ranks = (np.searchsorted(ordered, both, "left") + np.searchsorted(ordered, both, "right") + 1) / 2
    scores = special.ndtri(ranks / (count + 1))
    scores -= scores.mean()
    scale = float(scores.std()) * math.sqrt(len(left) * len(right) / (count - 1))
    if scale < QUIETEST:
        return 0.0
    found = float(scores[: len(left)].sum())
    most = abs(float(np.sort(scores)[:: 1 if found < 0 else -1][: len(left)].sum()))
    return abs(found) / min(_RANK_SCORE * scale, 0.9 * most)


def column_medians(table: Floats) -> Floats:
    """NaN, without numpy's warning, for a column that has no value."""
    medians, some = np.full(table.shape[1], np.nan), ~np.isnan(table).all(axis=0)
    if some.any():
        medians[some] = np.nanmedian(table[:, some], axis=0)
    return medians
