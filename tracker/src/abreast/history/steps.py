"""Finds the steps and ramps of one series, whose noise may have outliers and several modes."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from abreast.history.model import Floats

SHORTEST = 3
"""Fewer runs than this at a new level are outliers."""
QUIETEST = 1e-4
_CHANCE = 2e-7
"""For one step at one place. A history offers tens of thousands of places."""
_RANK_SCORE = 4.5
_PLAUSIBLE = 8.0
"""How much worse, in variances, another place may fit and still be a suspect."""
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


def spread(series: Floats) -> float:
    """The noise of one value, from neighbours' differences, so that steps hardly count."""
    if len(series) < 2:
        return QUIETEST
    return max(QUIETEST, float(np.quantile(np.abs(np.diff(series)), 0.68)) / math.sqrt(2))


def find_steps(series: Floats, smallest: float, ramps: bool = True) -> list[Step]:
    """The changes of at least `smallest` that chance does not explain. The series has no NaN."""
    if len(series) < 2 * SHORTEST or np.ptp(series) < smallest:
        return []
    noise = spread(series)
    middle = ndimage.median_filter(series, 2 * SHORTEST - 1, mode="mirror")
    calm = series.clip(middle - 2 * noise, middle + 2 * noise)
    stair = smallest / 3 if ramps else smallest
    cuts = _prune(series, calm, _propose(calm, noise, stair), noise, stair)
    steps = [_locate(series, calm, a, b, c, noise) for a, b, c in zip(cuts, cuts[1:], cuts[2:], strict=False)]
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


def _prune(series: Floats, calm: Floats, cuts: list[int], noise: float, smallest: float) -> list[int]:
    """Drops the weakest cut until all that remain are convincing."""

    def strength(index: int) -> float:
        start, end = cuts[index - 1], cuts[index + 1]
        cuts[index] = start + SHORTEST + int(_misfit(calm[start:end]).argmin())
        left, right = series[start : cuts[index]], series[cuts[index] : end]
        size = abs(_level(right, noise) - _level(left, noise))
        # Clipping no closer than the step keeps a second mode of that size in the error.
        error = _error(left, right, noise, max(2 * noise, size))
        needed = min(7.0, -special.stdtrit(end - start - 2, _CHANCE))
        score = min(size / error / needed, size / smallest)
        return float(score if score < 1 else min(score, _separation(left, right)))

    strengths = [strength(index) for index in range(1, len(cuts) - 1)]
    while strengths and min(strengths) < 1:
        weakest = strengths.index(min(strengths))
        del strengths[weakest], cuts[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(strengths))):
            strengths[index] = strength(index + 1)
    return cuts


def _misfit(series: Floats) -> Floats:
    """The squared error, less a constant, of one cut at each index from SHORTEST on."""
    places = np.arange(SHORTEST, len(series) - SHORTEST + 1)
    sums = np.cumsum(series - series.mean())[places - 1]
    return np.asarray(-(sums**2) * len(series) / (places * (len(series) - places)))


def _error(left: Floats, right: Floats, noise: float, reach: float) -> float:
    """The standard error of the difference of two levels, with outliers pulled in to `reach`."""
    sides = [(side - _middle(side)).clip(-reach, reach) for side in (left, right)]
    rest = np.concatenate([side - side.sum() / len(side) for side in sides])
    variance = max(float(rest @ rest) / (len(rest) - 2), (noise / 2) ** 2)
    # Runs that resemble their neighbours carry less evidence than their number suggests.
    alike = min(max(float(rest[1:] @ rest[:-1]) / len(rest) / variance, 0), 0.6)
    return math.sqrt(variance * (1 + alike) / (1 - alike) * (1 / len(left) + 1 / len(right)))


def _middle(values: Floats) -> float:
    ordered = np.sort(values)  # On short arrays, several times quicker than np.median.
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _level(values: Floats, noise: float) -> float:
    centre = _middle(values)
    return float(values.clip(centre - 2 * noise, centre + 2 * noise).sum()) / len(values)


def _separation(left: Floats, right: Floats) -> float:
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


def _locate(series: Floats, calm: Floats, start: int, cut: int, end: int, noise: float) -> Step:
    left, right = series[start:cut], series[cut:end]
    old, new = _level(left, noise), _level(right, noise)
    # An outlier is no better evidence for a side than a value that sits right on it.
    values = np.clip(series[start:end], min(old, new) - noise, max(old, new) + noise)
    misfit = np.cumsum((values - old) ** 2 - (values - new) ** 2)[:-1]
    variance = max(noise**2, float(np.concatenate([calm[start:cut] - old, calm[cut:end] - new]).var()))
    near = start + 1 + np.flatnonzero(misfit <= misfit.min() + _PLAUSIBLE * variance)
    window = min(cut, int(near[0])), max(cut, int(near[-1]))
    return Step(cut - 1, cut, old, new, _error(left, right, noise, 4 * noise), window)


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


def best_ramp(series: Floats, first: int, last: int) -> tuple[int, int, float, float, float, float]:
    """The best flat, sloped, flat line near those corners.

    Returns its corners, its old level, its size, its squared error, and the size's variance for unit noise.
    """
    count, centred = len(series), series - series.mean()
    sums = np.concatenate([[0], np.cumsum(centred)])
    moments = np.concatenate([[0], np.cumsum(centred * np.arange(count))])

    def explained(a: NDArray[np.intp] | int, b: NDArray[np.intp] | int) -> tuple[Floats, Floats, Floats]:
        width = np.subtract(b, a, dtype=float)
        cross = (moments[b] - moments[a] - a * (sums[b] - sums[a])) / width - sums[b]
        total = (width - 1) / 2 + count - b
        square = (width - 1) * (2 * width - 1) / (6 * width) + count - b - total**2 / count
        return cross**2 / square, cross / square, total / count

    for _ in range(12):
        corners = first, last
        first = int(explained(np.arange(last), last)[0].argmax())
        last = first + 1 + int(explained(first, np.arange(first + 1, count))[0].argmax())
        if corners == (first, last):
            break
    gain, size, share = map(float, explained(first, last))
    old = float(series.mean()) - size * share
    return first, last, old, size, float(centred @ centred) - gain, size**2 / gain
