"""Has the two sides take turns under each profiler, and reduces their blocks to one profile a side."""

import operator
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from abreast.errors import AbreastError, Fault
from abreast.measure import pair
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.runner import Runner
from abreast.measure.sampler import Sampler, Task, UntilDone

Stack = tuple[tuple[str, int, str], ...]


class Cost(NamedTuple):
    seconds: float = 0.0
    runs: float = 0.0
    calls_made: float = 0.0
    """cProfile's own time for a call lands partly in the function that is called, and partly in the caller."""

    @property
    def events(self) -> float:
        return self.runs + self.calls_made


Profile = dict[Stack, Cost]

SIDES = ("base", "head")
_ROUNDS = 3
_SHARES = {"lines": 0.6, "functions": 0.2, "operators": 0.2}
_MOST_TURNS = 40
_BLOCK = 0.002
_SLOWDOWN = 30  # What tracing can do to pure Python.
_DEAREST_EVENT = 2e-6  # The most seconds that a profiler is taken to spend on one line or call.


@dataclass
class Turns:
    """One profiler's blocks for each side, and the time of a plain call beside each."""

    blocks: tuple[list[Profile], list[Profile]] = field(default_factory=lambda: ([], []))
    plain: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    pairs: list["Turns"] = field(default_factory=list)
    """The same blocks, for each pair of processes."""

    def add_pair(self, pair: "Turns") -> None:
        self.pairs.append(pair)
        for side in range(2):
            self.blocks[side].extend(pair.blocks[side])
            self.plain[side].extend(pair.plain[side])

    def repeats(self, total: float) -> list[list[Profile]]:
        """Separate estimates of `profiles`, whose spread is the noise: one a pair, or one a turn of a lone pair."""
        parts = [pair for pair in self.pairs if all(pair.blocks)]
        if len(parts) == 1:
            turns = zip(*parts[0].blocks, *parts[0].plain, strict=False)
            parts = [Turns(([base], [head]), ([first], [second])) for base, head, first, second in turns]
        return [part.profiles(total) for part in parts]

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
        event = min(max(0.0, excess) / (sum(cost.events for cost in costs) or 1), _DEAREST_EVENT)
        kept = [{key: max(0.0, c.seconds - event * c.events) for key, c in side.items()} for side in sides]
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
            statistics.fmean(block.get(key, Cost()).runs for block in blocks),
            statistics.fmean(block.get(key, Cost()).calls_made for block in blocks),
        )
        for key in dict.fromkeys(key for block in blocks for key in block)
    }


class _Profiling(Task[bool]):
    """Several pairs of processes share the budget, since a pair's memory layout can favour either side."""

    def __init__(
        self, targets: Sequence[Target], own: Sequence[str], budget: float, profilers: Sequence[str]
    ) -> None:
        super().__init__(targets[0].spec.case.name, targets)
        self._own, self._budget, self._rounds = own, budget, 0
        self.turns = {name: Turns() for name in profilers}
        self._latest: dict[str, Turns] = {}
        self.problem = ""

    @property
    def done(self) -> bool:
        return bool(self.problem) or self._rounds == _ROUNDS

    def attempt(self, pool: ProcessPool) -> Sequence[bool | Fault]:
        runners = [Runner(target, patience=_SLOWDOWN) for target in self.targets]
        groups = pair.groups(runners, self.launch)
        self._latest = {name: Turns() for name in self.turns}
        for group in groups:
            with pair.warmed_up(pool, group, self.launch, pair.Plan()):
                for name in self.turns:
                    if name != "operators" or any(runner.ask("profiling.has_torch") for runner in group):
                        seconds = self._budget * _SHARES[name] / _ROUNDS / len(groups)
                        self._take_turns({runners.index(runner): runner for runner in group}, name, seconds)
        return [runner.fault or True for runner in runners]

    def add(self, results: Sequence[bool | Fault]) -> None:
        self._rounds += 1
        for name, turns in self._latest.items():
            self.turns[name].add_pair(turns)
        self._latest = {}
        for side, got in zip(SIDES, results, strict=True):
            if isinstance(got, Fault) and not self.problem:
                self.problem = f"the case does not run on the {side} when profiled: {got.reason}"

    def _take_turns(self, runners: Mapping[int, Runner], profiler: str, seconds: float) -> None:
        turns, deadline = self._latest[profiler], time.monotonic() + seconds
        number = max(
            1, min(50, round(_BLOCK / max(runner.facts.get("pace", 1) for runner in runners.values())))
        )
        arguments = {"own": self._own} if profiler == "lines" else {}
        for _ in range(_MOST_TURNS):
            for side in random.sample(list(runners), len(runners)):
                plain = runners[side].ask("running.block", number=number, lead_in=False)
                rows = runners[side].ask(f"profiling.{profiler}", number=number, **arguments)
                if rows is None:
                    return
                wall, running = pair.Block(number, *plain).calls
                turns.plain[side].append(
                    (running if runners[side].facts["cpu_clock"] and running else wall) / number
                )
                turns.blocks[side].append(_profile(rows))
            if time.monotonic() > deadline:
                return


def _profile(rows: Sequence[Any]) -> Profile:
    profile: Profile = {}
    for stack, *cost in rows:  # Two lambdas on one line have one key, so their costs are added.
        key = tuple(map(tuple, stack))
        profile[key] = Cost(*map(operator.add, profile.get(key, Cost()), Cost(*cost)))
    return profile


def collect(
    sampler: Sampler, targets: Sequence[Target], own: Sequence[str], budget: float, profilers: Sequence[str]
) -> dict[str, Turns]:
    """`own` lists the folders whose code is traced line by line."""
    task = _Profiling(targets, own, budget, profilers)
    sampler.run([task], UntilDone([task], _ROUNDS, seconds=2 * budget, at_least_once=True))
    if task.problem:
        raise AbreastError(task.problem)
    return task.turns
