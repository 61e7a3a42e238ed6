"""What the first call in a process shows, where the later calls hide it: a new one-off cost, or a cache."""

import statistics
from collections.abc import Sequence

from abreast.model import FirstCall
from abreast.stats.readings import Reading

# A first call also faults in its code and data, so it is far noisier than later ones. Only large changes count.
_FEWEST = 3
_FACTOR = 2.0
_LEAST_SECONDS = 0.001
_CACHE_GAIN = 10


def judge_first_calls(pairs: Sequence[tuple[Reading, Reading]]) -> FirstCall | None:
    timed = [(b.first, h.first, b.value, h.value) for b, h in pairs if b.first and h.first]
    if len(timed) < _FEWEST:
        return None
    base, head, base_later, head_later = map(statistics.median, zip(*timed, strict=True))
    # The part of the growth that the later calls' own slowdown accounts for is not the first call's.
    growth = max(1.0, head_later / base_later) if base_later else 1.0
    grew = sum(h > max(_FACTOR * growth * b, b + _LEAST_SECONDS) for b, h, *_ in timed)
    slower = grew >= max(_FEWEST, 0.8 * len(timed))
    still_does_the_work = head > base_later / 2 and head > base / 2
    cached = head_later < base_later / _CACHE_GAIN and still_does_the_work and base < _CACHE_GAIN * base_later
    return FirstCall(base=base, head=head, slower=slower, cached=cached) if slower or cached else None
