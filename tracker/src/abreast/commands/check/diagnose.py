"""Decides what is wrong with a case, given what two processes saw of it. It has no clock and no I/O."""

import math
from collections.abc import Iterator, Sequence

from pydantic import Field

from abreast.commands.check.model import Finding, FindingKind
from abreast.errors import Fault, FaultKind
from abreast.model import Record
from abreast.stats import estimates
from abreast.stats.answers import Answer
from abreast.stats.verdict import Rules
from abreast.suites.interfaces import Remedies
from abreast.summary import words

PAIRS = 20
"""The number of pairs that `detectable` assumes a comparison to have."""

# These are multiples of the time of an empty call, so that they do not depend on the machine's speed.
_FLOOR = 5
_LOOK_UP = 20
_SLOW_LOOK_UP = 100

_CACHE_GAIN = 50
_SETUP_SHARE = 10
_LONG_SETUP = 0.01
_FOUR_IN_FIVE = 0.84  # A normal value is below this many standard deviations four times in five.

# The fields are those of the suite's `Remedies`.
_REMEDIES = {
    FindingKind.ERROR: "Fix the error. If the case does not apply here, {suite.skip}.",
    FindingKind.LAZY: "Consume it inside the benchmark: list(...) for an iterator, asyncio.run(...) for a coroutine.",
    FindingKind.CACHED: "Call the function behind the cache, or clear the cache between calls. To clear it, "
    "{suite.set_up_every_call}.",
    FindingKind.FLOOR: "Check that the work really happens: a generator or map that is never consumed does none. "
    "If it does happen, use a larger input or repeat the work in a loop.",
    FindingKind.MUTATED: "Work on a copy, or build a new input for each call. To build one, "
    "{suite.set_up_every_call}.",
    FindingKind.UNSEEDED: "Draw from a seeded generator, such as random.Random(0) or numpy.random.default_rng(0), or "
    "call torch.manual_seed(0) before making the inputs. If only the result is meant to vary, {suite.ignore_result}.",
    FindingKind.SETUP: "If the call leaves its inputs unchanged, {suite.set_up_once}. Otherwise {suite.share_inputs}.",
    FindingKind.CUDA: "Call torch.cuda.synchronize() before the benchmark returns.",
    FindingKind.THREADS: "Use no more threads than there are cores. To skip the case on this machine instead, "
    "{suite.skip}.",
}
_HANG = "Make the case smaller, or {suite.raise_timeout}."


class Observation(Record):
    """What one process saw. Times are the least of several, and absent for a case that is not timed."""

    inputs: dict[str, str] = Field(default_factory=dict)
    """A digest of each, by name."""
    draws: dict[str, str] = Field(default_factory=dict)
    """A digest of the final state of each global random generator that it used."""
    answer: Answer | None = None
    lazy: str | None = None
    same_result: bool = False
    mutated: list[str] = Field(default_factory=list)
    cuda_pending: bool = False
    threads: dict[str, int] = Field(default_factory=dict)
    cores: int = 1
    first: float | None = None
    call: float | None = None
    setup: float = 0.0
    empty: float = 0.0


def failure(fault: Fault, remedies: Remedies) -> Finding:
    remedy = _HANG if fault.kind is FaultKind.HANG else _REMEDIES[FindingKind.ERROR]
    return Finding(
        kind=FindingKind.ERROR,
        message=fault.reason,
        remedy=remedy.format(suite=remedies),
        detail=fault.detail,
    )


def diagnose(one: Observation, other: Observation, remedies: Remedies) -> list[Finding]:
    """A fault that rests on times counts only if both processes show it."""
    confirmed = dict(_timing(other))
    timing = [(kind, message) for kind, message in _timing(one) if kind in confirmed][:1]
    if one.lazy:
        timing = [(FindingKind.LAZY, f"it does no work: it returns a {one.lazy} that nothing consumes")]
    faults = [*timing, *_state(one, other)]
    return [
        Finding(kind=kind, message=message, remedy=_REMEDIES[kind].format(suite=remedies))
        for kind, message in faults
    ]


def detectable(log_ratios: Sequence[float], rules: Rules) -> float:
    """The slowdown that `PAIRS` pairs confirm four times in five, given pairs of identical code."""
    error = math.sqrt(math.fsum(x * x for x in log_ratios) / len(log_ratios) / PAIRS)
    return math.expm1(
        estimates.Centre(0.0, error, PAIRS).sequential_margin(2 * rules.alpha) + _FOUR_IN_FIVE * error
    )


def _timing(seen: Observation) -> Iterator[tuple[FindingKind, str]]:
    """The faults that show in the times. An earlier one can cause the later ones, so only the first is reported."""
    if seen.call is None or seen.first is None:
        return
    first, call, setup, empty = (
        words.quantity(t, "seconds") for t in (seen.first, seen.call, seen.setup, seen.empty)
    )
    look_up = seen.call < seen.empty * (_SLOW_LOOK_UP if seen.same_result else _LOOK_UP)
    # Any first call is slow by some microseconds, as it finds the processor's caches cold.
    if look_up and seen.first > _CACHE_GAIN * max(seen.call, _LOOK_UP * seen.empty):
        yield (
            FindingKind.CACHED,
            f"it does no work: the result is cached. The first call takes {first}, later ones {call}",
        )
    if seen.call < _FLOOR * seen.empty:
        yield (
            FindingKind.FLOOR,
            f"it does no work that can be timed: it takes {call}, and an empty call takes {empty}",
        )
    if seen.setup > max(_LONG_SETUP, _SETUP_SHARE * seen.call):
        yield (
            FindingKind.SETUP,
            f"setup dominates: setup and teardown take {setup} for each call, and the call itself takes {call}",
        )


def _state(one: Observation, other: Observation) -> Iterator[tuple[FindingKind, str]]:
    if one.mutated:
        yield (
            FindingKind.MUTATED,
            f"it mutates {_outermost(one.mutated)}, so later calls get different input from the first call",
        )
    if varying := [name for name, digest in one.inputs.items() if other.inputs.get(name, digest) != digest]:
        yield (
            FindingKind.UNSEEDED,
            f"unseeded input: {_outermost(varying)} differs from one process to the next",
        )
    elif drawn := [name for name, state in one.draws.items() if other.draws.get(name, state) != state]:
        yield (
            FindingKind.UNSEEDED,
            f"unseeded input: it draws from the global random generator of {' and '.join(drawn)}",
        )
    elif one.answer and other.answer and not one.answer.agrees(other.answer):
        yield (
            FindingKind.UNSEEDED,
            "probably an unseeded input: its result differs from one process to the next",
        )
    if one.cuda_pending or other.cuda_pending:
        yield FindingKind.CUDA, "CUDA work is left unsynchronised, so only its launch is timed"
    for what, count in one.threads.items():
        if count > one.cores:
            yield (
                FindingKind.THREADS,
                f"more threads than cores: {count} {what}, on {words.plural(one.cores, 'core')}",
            )


def _outermost(names: Sequence[str]) -> str:
    return ", ".join(name for name in names if not any(name.startswith(f"{outer}[") for outer in names))
