"""Times several calls in turn, so that the machine's moods fall on all of them alike."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import Any, TypeAlias

import torch
from threadpoolctl import threadpool_limits

Call: TypeAlias = Callable[[], Any]

_TURN = 0.003
_LONG = 0.03


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def _turn(call: Call, estimate: float, clock: Callable[[], float]) -> float:
    if estimate < _LONG:
        call()  # A rival has emptied the caches, and may have left threads spinning.
    number = math.ceil(_TURN / estimate)
    start = clock()
    for _ in range(number):
        call()
    return (clock() - start) / number


def race(
    calls: Mapping[str, Call],
    seconds: float,
    clock: Callable[[], float] = perf_counter,
    least_rounds: int = 3,
) -> dict[str, list[float]]:
    """The seconds that each call takes, round by round. The calls must be warm."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    order, end = list(calls), clock() + seconds
    while len(times[order[0]]) < least_rounds or clock() < end:
        for name in order:
            times[name].append(_turn(calls[name], times[name][-1] if times[name] else _LONG, clock))
        order.reverse()
    return times


def speedup(ours: list[float], theirs: list[float]) -> float:
    """The median of the rounds' own ratios, which cancels any drift slower than a round."""
    return statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
