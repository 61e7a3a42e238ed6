"""A series as a small SVG path, of the same size however long the history is."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from abreast.history.model import Floats

_WIDTH, _HEIGHT, _MARGIN, _POINTS = 200, 40, 4, 60
_LEAST_RANGE = 0.2  # Without a least range, the noise of a flat series would look like a change.


@dataclass(frozen=True)
class Sparkline:
    path: str
    span: tuple[int, int] | None
    """Where the event lies."""


def sparkline(level: Floats, span: tuple[int, int] | None = None) -> Sparkline:
    known = np.flatnonzero(np.isfinite(level))
    if not len(known):
        return Sparkline("", None)
    edges = np.linspace(0, len(known), min(len(known), _POINTS) + 1).astype(int)
    scale = (_WIDTH - 2 * _MARGIN) / max(len(level) - 1, 1)
    x = _MARGIN + scale * (known[edges[:-1]] + known[edges[1:] - 1]) / 2
    values = level[known].tolist()
    y = np.array([sorted(values[a:b])[(b - a) // 2] for a, b in pairwise(edges.tolist())])
    middle = (y.max() + y.min()) / 2
    extent = max(y.max() - y.min(), _LEAST_RANGE * abs(middle)) or 1.0
    y = _HEIGHT / 2 - (y - middle) / extent * (_HEIGHT - 2 * _MARGIN)
    points = " ".join(f"{a:.0f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
    marked = (round(_MARGIN + scale * span[0]), round(_MARGIN + scale * span[1])) if span else None
    return Sparkline(f"M{points}h0", marked)
