"""Candidate places for steps, found from the cumulative sums of a series. `steps.py` tests them."""

import functools
import math
from itertools import pairwise

import numpy as np

from abreast.history.model import Floats

SHORTEST = 3
"""Fewer runs than this at a new level are outliers."""


@functools.lru_cache(maxsize=2048)
def _weights(count: int) -> tuple[Floats, Floats]:
    """For each allowed cut of `count` values: the share before it, and what gives its sum unit variance."""
    places = np.arange(SHORTEST, count - SHORTEST + 1)
    return places / count, 1 / np.sqrt(places * (count - places) / count)


def _centred_sums(sums: Floats, start: int, end: int) -> Floats:
    """At each allowed cut, the sum of the values before it, less their share of the stretch's total."""
    centred = sums[start + SHORTEST : end - SHORTEST + 1] - sums.item(start)
    centred -= _weights(end - start)[0] * (sums.item(end) - sums.item(start))
    return centred


def best_cut(sums: Floats, start: int, end: int) -> int:
    """The place of the single step that fits the values from `start` to `end` best."""
    return (
        start + SHORTEST + int((np.abs(_centred_sums(sums, start, end)) * _weights(end - start)[1]).argmax())
    )


@functools.lru_cache(maxsize=2048)
def _spans(count: int) -> list[int]:
    """The lengths of the inner stretches that are tried. Each is half as long again as the one before."""
    spans = [SHORTEST]
    while (longer := spans[-1] + spans[-1] // 2) <= count - 2 * SHORTEST:
        spans.append(longer)
    return spans


def propose_cuts(sums: Floats, noise: float, smallest: float) -> list[int]:
    """Circular binary segmentation: repeatedly cuts out the stretch that differs most from its segment.

    The result starts with 0 and ends with the length of the series.
    """
    cuts, todo = [0, len(sums) - 1], [(0, len(sums) - 1)]
    while todo:
        start, end = todo.pop()
        count = end - start
        if count < 2 * SHORTEST:
            continue
        centred = _centred_sums(sums, start, end)
        scores = np.abs(centred) * _weights(count)[1]
        width = SHORTEST + int(scores.argmax())
        best, inner = scores.item(width - SHORTEST), [width]
        # No stretch has a larger sum than this, which rules out most lengths without a search.
        largest = centred.item(centred.argmax()) - centred.item(centred.argmin())
        for span in _spans(count) if count >= 3 * SHORTEST else ():
            scale = math.sqrt(span * (count - span) / count)
            if largest / scale > max(best + noise / 2, 4 * noise):
                totals = np.abs(centred[span:] - centred[:-span])
                first = int(totals.argmax())
                if (score := totals.item(first) / scale) > best + noise / 2:
                    best, width, inner = score, span, [first + SHORTEST, first + SHORTEST + span]
        if best > 4 * noise and best / math.sqrt(width * (count - width) / count) > smallest:
            cuts += [start + place for place in inner]
            todo += pairwise([start, *(start + place for place in inner), end])
    return sorted(cuts)
