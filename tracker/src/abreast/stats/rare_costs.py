"""Whether a few slow calls make the mean change by another amount than the typical call."""

import math
from collections.abc import Sequence

from abreast.stats.readings import Reading

Pairs = Sequence[tuple[Reading, Reading]]

_NOISE = 0.03  # A machine's own pauses move the mean of one long pair by about this much.
_SHORT_PAIR_NOISE = 0.1
_ENOUGH_TO_DROP_ONE = 3


def means_disagree(pairs: Pairs, long_pairs: Pairs) -> bool:
    """The calls of all long pairs are pooled, since a cost that comes at random is missing from some of them.

    One stall may be the machine's. So once there are three long pairs, the disagreement has to remain without
    the pair that shows it most. Until then, a large stall of the head in a short pair counts too.
    """
    if not long_pairs:
        return False
    if len(long_pairs) < _ENOUGH_TO_DROP_ONE:
        return bool(_excess(long_pairs, _NOISE)) or _excess(pairs, _SHORT_PAIR_NOISE) > 0
    direction = _excess(long_pairs, _NOISE)
    rest = sorted(long_pairs, key=lambda pair: direction * _excess([pair], 0.0))[:-1]
    return direction * _excess(rest, _NOISE) > 0


def _excess(pairs: Pairs, noise: float) -> float:
    """The log of the factor by which the head's total time exceeds what its typical call predicts. 0 if it is noise."""
    actual = predicted = typical = 0.0
    for base, head in pairs:
        if base.mean and head.mean and base.value and head.value:
            calls = max(1, head.calls)
            actual += calls * head.mean
            predicted += calls * base.mean * head.value / base.value
            typical = max(typical, abs(math.log(head.value / base.value)))
    excess = math.log(actual / predicted) if predicted else 0.0
    # Fixed costs, such as cold caches, weigh more in a mean, so a large change is given more room.
    return excess if abs(excess) > max(noise, typical / 5) else 0.0
