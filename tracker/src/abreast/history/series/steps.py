"""Finds the steps and ramps of one series, whose noise may have outliers and several modes."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from abreast.history.model import Floats
from abreast.history.series.ramp import best_ramp
from abreast.history.series.robust import level, level_error, middle, separation, shift, sketch, spread

SHORTEST = 3
"""Fewer runs than this at a new level are outliers."""
_CHANCE = 2e-7
"""For one step at one place. A history offers tens of thousands of places."""
_CONFIRMS = 3.0
"""In standard errors, for a step whose place is given."""
_PLAUSIBLE = 4.0
"""How much lower the log likelihood of another place may be, for it still to be a suspect."""
_RAMP_GAIN = 14.0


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


class _View:
    """A series with its noise, and a copy whose outliers are pulled in."""

    def __init__(self, series: Floats) -> None:
        self.series, self.noise = series, spread(series)
        usual = ndimage.median_filter(series, 2 * SHORTEST - 1, mode="mirror")
        self.calm = series.clip(usual - 2 * self.noise, usual + 2 * self.noise)

    def best_cut(self, start: int, end: int) -> int:
        part, places = self.calm[start:end], np.arange(SHORTEST, end - start - SHORTEST + 1)
        sums = np.cumsum(part - part.mean())[places - 1]
        return start + SHORTEST + int((sums**2 / (places * (len(part) - places))).argmax())

    def step(self, start: int, cut: int, end: int) -> tuple[float, float]:
        """Its size and standard error."""
        left, right = self.series[start:cut], self.series[cut:end]
        size = level(right, self.noise) - level(left, self.noise)
        # Clipping no closer than the step keeps a second mode of that size in the error.
        return size, level_error(left, right, self.noise, max(2 * self.noise, abs(size)))

    def strength(self, start: int, cut: int, end: int, smallest: float) -> float:
        """1 is enough to believe in the step."""
        size, error = self.step(start, cut, end)
        needed = min(7.0, -float(special.stdtrit(end - start - 2, _CHANCE)))
        score = abs(size) / max(error * needed, smallest)
        return score if score < 1 else min(score, separation(self.series[start:cut], self.series[cut:end]))


def find_steps(
    series: Floats, smallest: float, ramps: bool = True, quiet: Floats | None = None
) -> list[Step]:
    """The changes of at least `smallest` that chance does not explain. The series has no NaN.

    `quiet` is the series less the noise that it shares with others. It can hold their steps too, so it only
    points at places: the series itself must confirm each step, and gives its size.
    """
    if len(series) < 2 * SHORTEST or np.ptp(series) < smallest:
        return []
    own, other = _View(series), None if quiet is None else _View(quiet)
    calm, noise, stair = own.calm, own.noise, smallest / 3 if ramps else smallest
    cuts = _propose(calm, noise, stair)
    if other:
        more = _propose(other.calm, other.noise, stair)
        cuts = sorted(more + [cut for cut in cuts if np.abs(np.subtract(more, cut)).min() >= SHORTEST])
    steps = []
    for index, witness in enumerate(_prune(own, other, cuts, stair)):
        steps.append(_locate(own, witness, *cuts[index : index + 3]))
        cuts[index + 1] = steps[-1].after
    if not ramps:
        return steps
    found: list[Step] = []
    start = 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or steps[end].size * steps[start].size < 0:
            found += _with_ramps(calm, steps[start:end], cuts[start : end + 2], noise)
            start = end
    return [step for step in found if abs(step.size) >= smallest]


def fit(steps: list[Step], length: int) -> Floats:
    """The sum of the steps at each index."""
    slope = np.zeros(length)
    for step in steps:
        slope[step.before + 1 : step.after + 1] += step.size / (step.after - step.before)
    return np.cumsum(slope)


def _propose(series: Floats, noise: float, smallest: float) -> list[int]:
    """Cuts out, again and again, the stretch that differs most from the rest of its segment."""
    cuts, todo = [0, len(series)], [(0, len(series))]
    while todo:
        start, end = todo.pop()
        count = end - start
        if count < 2 * SHORTEST:
            continue
        sums = np.concatenate([[0], np.cumsum(series[start:end] - series[start:end].mean())])
        places = np.arange(SHORTEST, count - SHORTEST + 1)
        scores = np.abs(sums[places]) / np.sqrt(places * (count - places) / count)
        best, width, inner = scores.max(), int(places[scores.argmax()]), [int(places[scores.argmax()])]
        span = SHORTEST
        while span <= count - 2 * SHORTEST:
            totals = np.abs(sums[SHORTEST + span : -SHORTEST] - sums[SHORTEST : -SHORTEST - span])
            score = totals.max() / math.sqrt(span * (count - span) / count)
            if score > best + noise / 2:
                first = int(totals.argmax()) + SHORTEST
                best, width, inner = score, span, [first, first + span]
            span += max(1, span // 2)
        if best > 4 * noise and best / math.sqrt(width * (count - width) / count) > smallest:
            cuts += [start + place for place in inner]
            todo += pairwise([start, *(start + place for place in inner), end])
    return sorted(cuts)


def _prune(own: _View, quiet: _View | None, cuts: list[int], smallest: float) -> list[_View]:
    """Drops the weakest cut until all that remain are convincing. Returns the view that shows each best."""

    def judge(index: int) -> tuple[float, _View]:
        start, end = cuts[index - 1], cuts[index + 1]
        cuts[index] = own.best_cut(start, end)
        strength = own.strength(start, cuts[index], end, smallest)
        if quiet:
            cut = quiet.best_cut(start, end)
            size, error = shift(own.series[start:cut], own.series[cut:end])
            seen, doubt = quiet.step(start, cut, end)
            clearer = abs(seen / doubt) > abs(np.divide(*own.step(start, cuts[index], end)))
            confirmed = size * math.copysign(1, seen) / max(_CONFIRMS * error, smallest)
            helped = min(confirmed, quiet.strength(start, cut, end, smallest))
            if min(helped, 1) > strength or (helped >= 1 and clearer):
                cuts[index] = cut
                return helped, quiet
        return strength, own

    judged = [judge(index) for index in range(1, len(cuts) - 1)]
    while judged and judged[weakest := int(np.argmin([strength for strength, _ in judged]))][0] < 1:
        del judged[weakest], cuts[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(judged))):
            judged[index] = judge(index + 1)
    return [view for _, view in judged]


def _locate(own: _View, witness: _View, start: int, cut: int, end: int) -> Step:
    """Places a step by the likelihood of the noise as it really is, with its outliers and modes."""
    values = witness.series[start:end]
    old, new = (level(side, witness.noise) for side in np.split(values, [cut - start]))
    rest = values - np.where(np.arange(start, end) < cut, old, new)
    kernels = sketch(rest)
    width = max(witness.noise, middle(np.abs(rest))) * len(rest) ** -0.2

    def likelihood(centre: float) -> Floats:
        bell = 1 / (1 + ((values[:, None] - centre - kernels) / width) ** 2 / 3)  # Student's t, 3 degrees.
        return np.asarray(np.log((bell * bell).sum(axis=1)))

    places = np.arange(start + SHORTEST, end - SHORTEST + 1)
    fits = np.cumsum(likelihood(old) - likelihood(new))[places - start - 1]
    chances = np.cumsum(np.exp(fits - fits.max()))
    cut = int(places[np.searchsorted(chances, chances[-1] / 2)])  # The median is the least far off.
    near = places[fits >= fits.max() - _PLAUSIBLE]
    window = min(cut, int(near[0])), max(cut, int(near[-1]))
    left, right = own.series[start:cut], own.series[cut:end]
    old = level(left, own.noise)
    if witness is own:
        size, error = level(right, own.noise) - old, level_error(left, right, own.noise, 4 * own.noise)
    else:
        size, error = shift(left, right)
    return Step(cut - 1, cut, old, old + size, error, window)


def _with_ramps(series: Floats, steps: list[Step], cuts: list[int], noise: float) -> list[Step]:
    """Steps of one direction, with those that are really a slope replaced by it."""
    if not steps:
        return []
    start, end = cuts[0], cuts[-1]
    stairs = sum(float(series[a:b].var()) * (b - a) for a, b in pairwise(cuts))
    first, last, old, size, misfit, leverage = best_ramp(
        series[start:end], cuts[1] - 1 - start, cuts[-2] - start
    )
    variance = max(noise**2, min(stairs, misfit) / (end - start))
    if last - first > 2 * SHORTEST and stairs - misfit > _RAMP_GAIN * variance * (2 - len(steps)):
        error = math.sqrt(variance * leverage)
        return [Step(start + first, start + last, old, old + size, error, (start + last, start + last))]
    if len(steps) == 1:
        return steps
    big = max(range(len(steps)), key=lambda index: abs(steps[index].size))
    return [
        *_with_ramps(series, steps[:big], cuts[: big + 2], noise),
        steps[big],
        *_with_ramps(series, steps[big + 1 :], cuts[big + 1 :], noise),
    ]
