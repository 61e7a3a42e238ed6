"""Fits one row of the table that `algorithm="auto"` reads, to the times of every algorithm on some problems."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opkernels.conv.select import automatic
from opkernels.conv.spec import Problem
from opkernels.conv.tuning import Tuning

_FACTORS = 0.8, 1.25, 2 / 3, 1.5, 0.5, 2, 0.25, 4
_LEAST_GAIN = 1.002
"""A smaller gain may come from the noise in one problem's times."""


class Sample(NamedTuple):
    problem: Problem
    prepared: bool
    seconds: Mapping[str, float]
    """For every algorithm that applies."""


def slowdown(tuning: Tuning, samples: Sequence[Sample]) -> float:
    """The geometric mean of the chosen algorithm's time over the fastest one's."""
    return statistics.geometric_mean(
        seconds[automatic(problem, None, prepared, tuning)] / min(seconds.values())
        for problem, prepared, seconds in samples
    )


def fit(start: Tuning, samples: Sequence[Sample]) -> Tuning:
    """Scale one number at a time while that helps. A number on which the samples say little stays as it was."""
    best, least, before = start, slowdown(start, samples), math.inf
    while least < before:
        before = least
        for name in Tuning._fields:
            value = getattr(best, name)
            for trial in [best._replace(**{name: _rounded(value * factor)}) for factor in _FACTORS]:
                if (result := slowdown(trial, samples)) * _LEAST_GAIN < least:
                    best, least = trial, result
    return best


def _rounded(value: float) -> int:
    return max(round(float(f"{value:.2g}")), 1)
