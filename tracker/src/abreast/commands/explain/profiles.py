"""Has the two sides take turns under each profiler, and reduces their blocks to one profile a side."""

import contextlib
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from abreast.errors import AbreastError
from abreast.measure import pair
from abreast.measure.process_pool import Entry, Lab

Stack = tuple[tuple[str, int, str], ...]


class Cost(NamedTuple):
    seconds: float = 0.0
    runs: float = 0.0


Profile = dict[Stack, Cost]

SIDES = ("base", "head")
_ROUNDS = 3
_SHARES = {"lines": 0.6, "functions": 0.2, "operators": 0.2}
_MOST_TURNS = 40
_BLOCK = 0.002
_SLOWDOWN = 30  # What tracing can do to pure Python.
_DEAREST_EVENT = 2e-6


@dataclass
class Turns:
    """One profiler's blocks for each side, and the time of a plain call beside each."""

    blocks: tuple[list[Profile], list[Profile]] = field(default_factory=lambda: ([], []))
    plain: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    spent: float = 0.0

    def profiles(self, total: float) -> list[Profile]:
        """Without the profiler's own time, and scaled to a machine on which two plain calls take `total`.

        Both corrections are the same for the two sides, so code that did not change still cancels.
        """
        sides = [_typical(blocks) for blocks in self.blocks]
        costs = [cost for side in sides for cost in side.values()]
        if not costs:
            return sides
        plain = sum(_undisturbed(times) for times in self.plain)
        excess = sum(cost.seconds for cost in costs) - plain
        event = min(max(0.0, excess) / (sum(cost.runs for cost in costs) or 1), _DEAREST_EVENT)
        kept = [{key: max(0.0, c.seconds - event * c.runs) for key, c in side.items()} for side in sides]
        scale = total / (max(plain, sum(sum(side.values()) for side in kept)) or 1)
        return [
            {key: Cost(seconds[key] * scale, cost.runs) for key, cost in side.items()}
            for side, seconds in zip(sides, kept, strict=True)
        ]


def _undisturbed(times: Sequence[float]) -> float:
    """The mean of the faster half. On a busy machine, a line of a few milliseconds is often interrupted."""
    return statistics.fmean(sorted(times)[: (len(times) + 1) // 2])


def _typical(blocks: Sequence[Profile]) -> Profile:
    return {
        key: Cost(
            _undisturbed([block.get(key, Cost()).seconds for block in blocks]),
            sum(block.get(key, Cost()).runs for block in blocks) / len(blocks),
        )
        for key in dict.fromkeys(key for block in blocks for key in block)
    }


def collect(
    lab: Lab, entries: Sequence[Entry], own: Sequence[str], budget: float, profilers: Sequence[str]
) -> dict[str, Turns]:
    """Several pairs of processes share the budget, since each pair has its own luck."""
    found = {name: Turns() for name in profilers}
    deadline = time.monotonic() + 2 * budget
    for done in range(_ROUNDS):
        lab.new_round(entries)
        with contextlib.ExitStack() as stack:
            runners = _start(stack, lab, entries)
            number = max(1, min(50, round(_BLOCK / max(runner.facts["pace"] for runner in runners))))
            for name, turns in found.items():
                if name != "operators" or any(_ask(runners, side, "profiling.has_torch") for side in (0, 1)):
                    arguments = {"own": own} if name == "lines" else {}
                    allowed = budget * _SHARES[name] * (done + 1) / _ROUNDS
                    _take_turns(runners, name, turns, allowed, number=number, **arguments)
            for side in (0, 1):
                _ask(runners, side, "running.finish")
        if time.monotonic() > deadline:
            break
    return found


def _start(stack: contextlib.ExitStack, lab: Lab, entries: Sequence[Entry]) -> list[pair.Runner]:
    """Warm and on one core. A case that does not survive a fork is started afresh, as it is when timed."""
    for bare in (False, True):
        with contextlib.ExitStack() as attempt:
            runners, seed = [pair.Runner(entry) for entry in entries], random.getrandbits(32)
            for runner in runners:
                runner.start(attempt, lab, seed, bare, answer=False)
                if runner.worker:
                    runner.hear_warm_up()
            if not any(runner.fault for runner in runners):
                attempt.enter_context(pair.pinned(runners))
                for runner in runners:
                    runner.entry = replace(runner.entry, timeout=_SLOWDOWN * runner.entry.timeout)
                stack.push(attempt.pop_all())
                return runners
    raise _failure(runners)


def _ask(runners: Sequence[pair.Runner], side: int, request: str, **arguments: Any) -> Any:
    with runners[side].trying():
        return runners[side].ask(request, **arguments)
    raise _failure(runners)


def _failure(runners: Sequence[pair.Runner]) -> AbreastError:
    side, fault = next((side, r.fault) for side, r in zip(SIDES, runners, strict=True) if r.fault)
    return AbreastError(f"the case does not run on the {side} when profiled: {fault.reason}")


def _take_turns(
    runners: Sequence[pair.Runner], profiler: str, turns: Turns, allowed: float, **arguments: Any
) -> None:
    for _ in range(_MOST_TURNS):
        if turns.spent >= allowed and turns.plain[0]:
            return
        began = time.monotonic()
        for side in random.sample(range(2), 2):
            plain = _ask(runners, side, "running.block", number=arguments["number"], lead_in=False)
            turns.plain[side].append(plain)
            rows = _ask(runners, side, f"profiling.{profiler}", **arguments)
            block: Profile = {}
            for stack, seconds, runs in rows:  # Two lambdas on one line have one key.
                key = tuple(map(tuple, stack))
                before = block.get(key, Cost())
                block[key] = Cost(before.seconds + seconds, before.runs + runs)
            turns.blocks[side].append(block)
        turns.spent += time.monotonic() - began
