"""Finds the steps and ramps of one series, whose noise may have outliers and several modes."""

import functools
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from abreast.history.model import Floats
from abreast.history.series.cuts import SHORTEST, best_cut, propose_cuts
from abreast.history.series.ramp import best_ramp
from abreast.history.series.robust import (
    Segment,
    clip,
    correlated_error,
    difference_error,
    median,
    quantiles,
    running_median,
    separation,
    shift,
    spread,
)

_CHANCE = 2e-7
"""The allowed chance of a false step at one place. A history has tens of thousands of places."""
_CONFIRMS = 3.0
"""How many standard errors confirm a step whose place is already known."""
_PLAUSIBLE = 4.0
"""How much lower the log likelihood of another place may be, for it still to be a suspect."""
_RAMP_GAIN = 14.0
"""By how many variances a ramp must fit better than a single step, to replace it."""
_WORTH_TESTING = 0.8
"""A step whose quick estimate has less than this strength is not tested exactly."""
_NEAR = 24
"""How many indices on each side of a cut are tried first, when the step is placed exactly."""


@dataclass(frozen=True)
class Step:
    before: int
    """The last index at the old level."""
    after: int
    """The first index at the new level. A ramp has indices between the two."""
    old: float
    new: float
    error: float
    """The standard error of the size."""
    window: tuple[int, int]
    """The lowest and highest that `after` could be."""

    @property
    def size(self) -> float:
        return self.new - self.old

    @property
    def gradual(self) -> bool:
        return self.after - self.before > 1


class _Test(NamedTuple):
    """The evidence for the best single step in one stretch of a series."""

    cut: int
    strength: float
    """At 1 or more, the step counts as real."""
    size: float
    error: float

    @property
    def score(self) -> float:
        return abs(self.size) / self.error


@functools.cache
def _errors_needed(count: int) -> float:
    return min(7.0, -float(special.stdtrit(count - 2, _CHANCE)))


class _Series:
    """A series with its noise, and a copy with its outliers clipped. It remembers the stretches it has tested."""

    def __init__(self, values: Floats, smallest: float) -> None:
        self.values, self.noise, self.smallest = values, spread(values), smallest
        usual = running_median(values)
        self.clipped = clip(values, usual - 2 * self.noise, usual + 2 * self.noise)
        centred = self.clipped - self.clipped[0]
        totals = np.zeros((3, len(values) + 1))
        totals[0, 1:], totals[1, 1:], totals[2, 2:] = centred, centred * centred, centred[1:] * centred[:-1]
        self.sums, self._squares, self._products = totals.cumsum(axis=1)
        self._segments: dict[tuple[int, int], Segment] = {}
        self._quick_tests: dict[tuple[int, int], _Test] = {}
        self._tests: dict[tuple[int, int], _Test] = {}

    def segment(self, start: int, end: int) -> Segment:
        if (start, end) not in self._segments:
            self._segments[start, end] = Segment.of(self.values[start:end], self.noise)
        return self._segments[start, end]

    def quick_test(self, start: int, end: int) -> _Test:
        if (start, end) not in self._quick_tests:
            self._quick_tests[start, end] = self.estimate(start, best_cut(self.sums, start, end), end)
        return self._quick_tests[start, end]

    def test(self, start: int, end: int) -> _Test:
        quick = self.quick_test(start, end)
        if quick.strength < _WORTH_TESTING:
            return quick
        if (start, end) not in self._tests:
            cut = quick.cut
            left, right = self.segment(start, cut), self.segment(cut, end)
            size = right.level - left.level
            # If the noise has a second mode as far away as the step, clipping any closer would hide it.
            error = difference_error(left, right, self.noise, max(2 * self.noise, abs(size)))
            strength = abs(size) / max(error * _errors_needed(end - start), self.smallest)
            if strength >= 1:
                strength = min(strength, separation(self.values[start:end], cut - start))
            self._tests[start, end] = _Test(cut, strength, size, error)
        return self._tests[start, end]

    def estimate(self, start: int, cut: int, end: int) -> _Test:
        """Tests a step on the clipped copy, in constant time. This tends to overrate the step."""
        means, squares, products = [], 0.0, 0.0
        for a, b in ((start, cut), (cut, end)):
            mean = (self.sums.item(b) - self.sums.item(a)) / (b - a)
            squares += self._squares.item(b) - self._squares.item(a) - (b - a) * mean * mean
            ends = self.sums.item(a + 1) - self.sums.item(a) + self.sums.item(b) - self.sums.item(b - 1)
            products += (
                self._products.item(b) - self._products.item(a + 1) - ((b - a + 1) * mean - ends) * mean
            )
            means.append(mean)
        size = means[1] - means[0]
        error = correlated_error(squares, products, cut - start, end - cut, self.noise)
        return _Test(cut, abs(size) / max(error * _errors_needed(end - start), self.smallest), size, error)


def rough_fit(series: Floats, smallest: float) -> Floats:
    """Like `fit` on the result of `find_steps`, several times quicker, and only for the clear steps."""
    if len(series) < 2 * SHORTEST:
        return np.zeros(len(series))
    own = _Series(series, smallest)
    cuts = propose_cuts(own.sums, own.noise, smallest)
    strengths = [own.estimate(*cuts[index : index + 3]).strength for index in range(len(cuts) - 2)]
    while strengths and min(strengths) < 1:
        weakest = strengths.index(min(strengths))
        del strengths[weakest], cuts[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(strengths))):
            strengths[index] = own.estimate(*cuts[index : index + 3]).strength
    _prune(own, None, cuts)  # The quick test has left few cuts, so the exact one now costs little.
    lengths = np.diff(cuts)
    return np.repeat(np.diff(own.sums[cuts]) / lengths, lengths)


def find_steps(
    series: Floats, smallest: float, ramps: bool = True, denoised: Floats | None = None
) -> list[Step]:
    """The changes of at least `smallest` that chance does not explain. The series has no NaN.

    `denoised` is the series less the noise that it shares with other series. It can hold their steps too, so
    it only suggests places: the series itself must confirm each step, and gives its size.
    """
    if len(series) < 2 * SHORTEST or series.max() - series.min() < smallest:
        return []
    least = smallest / 3 if ramps else smallest  # A ramp first shows as several smaller steps.
    own = _Series(series, least)
    if own.clipped.max() - own.clipped.min() < least:
        return []
    helper = None if denoised is None else _Series(denoised, least)
    cuts = propose_cuts(own.sums, own.noise, smallest if helper else least)
    if helper:
        more = propose_cuts(helper.sums, helper.noise, least)
        taken = {cut + offset for cut in more for offset in range(1 - SHORTEST, SHORTEST)}
        cuts = sorted(more + [cut for cut in cuts if cut not in taken])
    steps = []
    for index, clearest in enumerate(_prune(own, helper, cuts)):
        steps.append(_locate(own, clearest, *cuts[index : index + 3]))
        cuts[index + 1] = steps[-1].after
    if not ramps:
        return steps
    found: list[Step] = []
    start = 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or steps[end].size * steps[start].size < 0:
            # A step through the middle of a ramp is half as high, so less than that can never reach `smallest`.
            if abs(sum(step.size for step in steps[start:end])) >= smallest / 2:
                found += _with_ramps(own.clipped, steps[start:end], cuts[start : end + 2], own.noise)
            start = end
    return [step for step in found if abs(step.size) >= smallest]


def fit(steps: list[Step], length: int) -> Floats:
    """The sum of the steps at each index."""
    slope = np.zeros(length)
    for step in steps:
        slope[step.before + 1 : step.after + 1] += step.size / (step.after - step.before)
    return slope.cumsum()


def _prune(own: _Series, denoised: _Series | None, cuts: list[int]) -> list[_Series]:
    """Drops the weakest cut until all that remain are real. Returns the series that shows each one best."""

    def judge(index: int) -> tuple[float, _Series]:
        start, end = cuts[index - 1], cuts[index + 1]
        if denoised and (strength := _strength_with_help(own, denoised, start, end)) is not None:
            cuts[index] = denoised.test(start, end).cut
            return strength, denoised
        test = own.test(start, end)
        cuts[index] = test.cut
        return test.strength, own

    judged = [judge(index) for index in range(1, len(cuts) - 1)]
    while judged:
        strengths = [strength for strength, _ in judged]
        weakest = strengths.index(min(strengths))
        if strengths[weakest] >= 1:
            break
        del judged[weakest], cuts[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(judged))):
            judged[index] = judge(index + 1)
    return [series for _, series in judged]


def _strength_with_help(own: _Series, denoised: _Series, start: int, end: int) -> float | None:
    """That of the denoised series' step, as far as the series itself confirms it. None if it does better alone."""
    step = denoised.test(start, end)

    def beats(strength: float) -> bool:
        # The quick test overrates a step, so one that is clearer than it needs no exact test to compare with.
        if strength >= 1 and step.score > own.quick_test(start, end).score:
            return True
        alone = own.test(start, end)
        return min(strength, 1) > alone.strength or (strength >= 1 and step.score > alone.score)

    if not beats(step.strength):
        return None
    if step.strength < _WORTH_TESTING:
        return step.strength
    size, error = shift(own.values[start : step.cut], own.values[step.cut : end])
    strength = min(step.strength, size * math.copysign(1, step.size) / max(_CONFIRMS * error, own.smallest))
    return strength if beats(strength) else None


def _locate(own: _Series, clearest: _Series, start: int, cut: int, end: int) -> Step:
    """Places a step exactly, and measures it."""
    cut, window = _likeliest_place(clearest, start, cut, end)
    left, right = own.segment(start, cut), own.segment(cut, end)
    if clearest is own:
        size, error = right.level - left.level, difference_error(left, right, own.noise, 4 * own.noise)
    else:
        size, error = shift(own.values[start:cut], own.values[cut:end])
    # The noise can change with the level, and then that of the whole series understates the error.
    sides = own.values[start:cut], own.values[cut:end]
    error = max(
        error, *(spread(side) / math.sqrt(len(side)) for side in sides if len(side) >= 3 * SHORTEST), 0
    )
    return Step(cut - 1, cut, left.level, left.level + size, error, window)


def _likeliest_place(series: _Series, start: int, cut: int, end: int) -> tuple[int, tuple[int, int]]:
    """The place of a step and its plausible range, by a kernel estimate of the noise's real distribution."""
    levels = np.array([[series.segment(start, cut).level], [series.segment(cut, end).level]])
    residuals = series.values[start:end] - levels[1]
    residuals[: cut - start] += levels[1] - levels[0]
    width = math.sqrt(3) * max(series.noise, median(np.abs(residuals))) * len(residuals) ** -0.2
    kernels = quantiles(residuals) / width
    lowest, highest = start + SHORTEST, end - SHORTEST
    for reach in (_NEAR, end - start):
        first, last = max(lowest, cut - reach), min(highest, cut + reach)
        density = ((series.values[first - 1 : last] - levels) / width)[:, :, None] - kernels
        density *= density
        density += 1
        density *= density  # Its inverse is Student's t with 3 degrees of freedom.
        old, new = np.reciprocal(density, out=density) @ np.ones(len(kernels))
        fits = np.log(old / new).cumsum()
        fits -= fits.max()
        if (first == lowest or fits[0] < -4 * _PLAUSIBLE) and (last == highest or fits[-1] < -4 * _PLAUSIBLE):
            break  # The likelihood has fallen away on both sides, so farther places need no look.
    chances = np.exp(fits).cumsum()
    cut = first + int(chances.searchsorted(chances[-1] / 2))  # The median has the least expected distance.
    plausible = (fits >= -_PLAUSIBLE).nonzero()[0]
    return cut, (min(cut, first + int(plausible[0])), max(cut, first + int(plausible[-1])))


def _with_ramps(series: Floats, steps: list[Step], cuts: list[int], noise: float) -> list[Step]:
    """Takes steps of one direction, and replaces those that a slope fits better with that slope."""
    if not steps:
        return []
    start, end = cuts[0], cuts[-1]
    parts = [series[a:b] - np.add.reduce(series[a:b]) / (b - a) for a, b in pairwise(cuts)]
    steps_misfit = sum(float(part.dot(part)) for part in parts)
    first, last, old, size, misfit, leverage = best_ramp(
        series[start:end], cuts[1] - 1 - start, cuts[-2] - start
    )
    variance = max(noise**2, min(steps_misfit, misfit) / (end - start))
    if last - first > 2 * SHORTEST and steps_misfit - misfit > _RAMP_GAIN * variance * (2 - len(steps)):
        error = math.sqrt(variance * leverage)
        return [Step(start + first, start + last, old, old + size, error, (start + last, start + last))]
    if len(steps) == 1:
        return steps
    largest = max(range(len(steps)), key=lambda index: abs(steps[index].size))
    return [
        *_with_ramps(series, steps[:largest], cuts[: largest + 2], noise),
        steps[largest],
        *_with_ramps(series, steps[largest + 1 :], cuts[largest + 1 :], noise),
    ]
