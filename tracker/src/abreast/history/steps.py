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
_CONFIRMS = 3.0
"""In standard errors, for a step whose place is given."""
_PLAUSIBLE = 4.0
"""How much lower the log likelihood of another place may be, for it still to be a suspect."""
_SKETCH = 64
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


def shift(left: Floats, right: Floats) -> tuple[float, float]:
    """The Hodges-Lehmann difference and its standard error, which stay sharp in noise of several modes."""
    differences = np.sort(np.subtract.outer(_sketch(right), _sketch(left)), axis=None)
    reach = min(0.5, 2 * math.sqrt((len(left) + len(right) + 1) / (12 * len(left) * len(right))))
    low, high = (differences[round((0.5 + side) * (len(differences) - 1))] for side in (-reach, reach))
    return _middle(differences), max(QUIETEST, float(high - low) / 4)


def _sketch(values: Floats) -> Floats:
    """Evenly spaced quantiles, so that work on all pairs stays linear."""
    count = min(_SKETCH, len(values))
    return np.sort(values)[(2 * np.arange(count) + 1) * len(values) // (2 * count)]


class _View:
    """A series with its noise, and a copy whose outliers are pulled in."""

    def __init__(self, series: Floats) -> None:
        self.series, self.noise = series, spread(series)
        middle = ndimage.median_filter(series, 2 * SHORTEST - 1, mode="mirror")
        self.calm = series.clip(middle - 2 * self.noise, middle + 2 * self.noise)

    def best_cut(self, start: int, end: int) -> int:
        part, places = self.calm[start:end], np.arange(SHORTEST, end - start - SHORTEST + 1)
        sums = np.cumsum(part - part.mean())[places - 1]
        return start + SHORTEST + int((sums**2 / (places * (len(part) - places))).argmax())

    def step(self, start: int, cut: int, end: int) -> tuple[float, float]:
        """Its size and standard error."""
        left, right = self.series[start:cut], self.series[cut:end]
        size = _level(right, self.noise) - _level(left, self.noise)
        # Clipping no closer than the step keeps a second mode of that size in the error.
        return size, _error(left, right, self.noise, max(2 * self.noise, abs(size)))

    def strength(self, start: int, cut: int, end: int, smallest: float) -> float:
        """1 is enough to believe in the step."""
        size, error = self.step(start, cut, end)
        needed = min(7.0, -float(special.stdtrit(end - start - 2, _CHANCE)))
        score = abs(size) / max(error * needed, smallest)
        return score if score < 1 else min(score, _separation(self.series[start:cut], self.series[cut:end]))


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


def _locate(own: _View, witness: _View, start: int, cut: int, end: int) -> Step:
    """Places a step by the likelihood of the noise as it really is, with its outliers and modes."""
    values = witness.series[start:end]
    old, new = (_level(side, witness.noise) for side in np.split(values, [cut - start]))
    rest = values - np.where(np.arange(start, end) < cut, old, new)
    kernels = _sketch(rest)
    width = max(witness.noise, _middle(np.abs(rest))) * len(rest) ** -0.2

    def likelihood(level: float) -> Floats:
        bell = 1 / (1 + ((values[:, None] - level - kernels) / width) ** 2 / 3)  # Student's t, 3 degrees.
        return np.asarray(np.log((bell * bell).sum(axis=1)))

    places = np.arange(start + SHORTEST, end - SHORTEST + 1)
    fits = np.cumsum(likelihood(old) - likelihood(new))[places - start - 1]
    chances = np.cumsum(np.exp(fits - fits.max()))
    cut = int(places[np.searchsorted(chances, chances[-1] / 2)])  # The median is the least far off.
    near = places[fits >= fits.max() - _PLAUSIBLE]
    window = min(cut, int(near[0])), max(cut, int(near[-1]))
    left, right = own.series[start:cut], own.series[cut:end]
    old = _level(left, own.noise)
    if witness is own:
        size, error = _level(right, own.noise) - old, _error(left, right, own.noise, 4 * own.noise)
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
