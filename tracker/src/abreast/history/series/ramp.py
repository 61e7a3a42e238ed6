"""Fits a line that is flat, then sloped, then flat again."""

from typing import NamedTuple

import numpy as np

from abreast.history.model import Floats


class Ramp(NamedTuple):
    first: int
    last: int
    """The indices of its corners."""
    old: float
    size: float
    misfit: float
    """The squared error."""
    leverage: float
    """The variance of `size` for unit noise."""


def best_ramp(series: Floats, first: int, last: int) -> Ramp:
    """The best-fitting ramp, found by moving each of these two corners in turn."""
    count, mean = len(series), float(np.add.reduce(series)) / len(series)
    centred, sums = series - mean, np.zeros(count + 1)
    centred.cumsum(out=sums[1:])
    # A ramp is the average of the steps at each index along it, so sums of `sums` give its fit in one subtraction.
    totals, indices = sums.cumsum(), np.arange(count, dtype=float)

    def explained(a: slice | int, b: slice | int) -> tuple[Floats, Floats, Floats]:
        """For the corners a and b: the squared error that the ramp removes, its size, and its mean height."""
        width, after = indices[b] - indices[a], count - 0.5 - indices[b]
        cross = (totals[:count][a] - totals[:count][b]) / width
        total = width / 2 + after
        size = cross / (width / 3 + 1 / (6 * width) + after - total * total / count)
        return cross * size, size, total / count

    for _ in range(12):
        corners = first, last
        first = int(explained(slice(last), last)[0].argmax())
        last = first + 1 + int(explained(first, slice(first + 1, None))[0].argmax())
        if corners[1] == last:
            break
    gain, size, share = map(float, explained(first, last))
    old = mean - size * share
    return Ramp(first, last, old, size, float(centred @ centred) - gain, size**2 / gain)
