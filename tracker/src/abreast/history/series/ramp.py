"""Fits a line that is flat, then sloped, then flat again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    """The best one near those corners."""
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
    return Ramp(first, last, old, size, float(centred @ centred) - gain, size**2 / gain)
