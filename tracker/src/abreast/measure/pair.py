"""One sample: new processes for one case, taking turns on the same core."""

import contextlib
import math
import os
import random
import signal
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from abreast.measure.process_pool import Entry, Lab
from abreast.measure.processes import Worker, WorkerError
from abreast.stats import estimates
from abreast.stats.answers import Answer
from abreast.stats.case_state import Fault, FaultKind, Reading

_BLOCK = 0.0004  # The machine's speed changes within milliseconds, so short turns cancel more of it.
_LONGEST_BLOCK = 0.02
_LEAD_IN = 3  # A block of this many calls can afford one more, untimed, to refill the caches.
_FEWEST_TURNS = 8
_PRECISE = 0.005  # Beyond this, the luck of the processes outweighs what more turns could add.
_LEAST_TIME = 0.07
_QUICK_START = 0.25


@dataclass
class Manner:
    """How to start the processes of one case. It is learnt from the first pair."""

    together: bool = False
    """Both may warm up at once."""
    apart: bool = False
    """One ends before the other starts, as when they cannot share a lock or a port."""
    bare: bool = False
    """Each imports all its libraries itself, as one that asv spawns does."""


@dataclass
class Runner:
    """One side's process. After a fault it has no worker."""

    entry: Entry
    worker: Worker | None = None
    fault: Fault | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    blocks: list[float] = field(default_factory=list)

    @contextlib.contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            if self.worker:
                self.worker.close()
            self.fault, self.worker = error.fault, None

    def ask(self, request: str, **arguments: Any) -> Any:
        """Only the one that is asked runs: the threads of an idle library may spin."""
        assert self.worker
        threaded = self.facts["threads"] > 1 or self.facts.get("parallel")
        if threaded:
            self.worker.signal(signal.SIGCONT)
        reply = self.worker.call(request, self.entry.timeout, **arguments)
        if threaded:
            self.worker.signal(signal.SIGSTOP)
        return reply

    def start(self, stack: contextlib.ExitStack, lab: Lab, seed: int, bare: bool, answer: bool) -> None:
        with self.trying():
            self.worker = stack.enter_context(lab.worker(self.entry, seed, bare))
            self.worker.send("running.first_call", answer=answer)
            self.worker.send("running.warm_up")

    def hear_warm_up(self) -> None:
        assert self.worker
        with self.trying():
            self.facts = self.worker.receive(self.entry.timeout) | self.worker.receive(self.entry.timeout)
            if self.facts["threads"] > 1:
                self.worker.signal(signal.SIGSTOP)
            if "value" in self.facts:
                self.finish()

    def finish(self) -> None:
        if self.worker and self.facts["holds_resources"]:
            with self.trying():
                self.ask("running.finish")
        if self.worker:
            self.worker.close()
            self.worker = None

    def result(self, value: float | None = None) -> Reading | Fault:
        if self.fault:
            return self.fault
        if value is None:
            value = statistics.median(self.blocks) if self.blocks else self.facts["value"]
        answer = self.facts.get("answer")
        mean = statistics.fmean(self.blocks) if self.blocks else None
        return Reading(value, answer and Answer(**answer), self.facts["flops"], self.facts["bytes"], mean)


def measure(
    lab: Lab, entries: Sequence[Entry], manner: Manner, answers: bool = False
) -> list[Reading | Fault]:
    """A reading for each entry, of which there are one or two."""
    if manner.apart and len(entries) > 1:
        alone = {i: measure(lab, [entries[i]], manner, answers)[0] for i in random.sample(range(2), 2)}
        return [alone[0], alone[1]]
    began = time.perf_counter()
    runners = [Runner(entry) for entry in entries]
    order = random.sample(runners, len(runners))
    seed = random.getrandbits(32)
    with contextlib.ExitStack() as stack:
        for runner in order:
            runner.start(stack, lab, seed, manner.bare, answers)
            if runner.worker and not manner.together:
                runner.hear_warm_up()
        for runner in order:
            if runner.worker and manner.together:
                runner.hear_warm_up()
        start_up = time.perf_counter() - began
        timed = [runner for runner in order if runner.worker]
        manner.apart |= any("value" in runner.facts for runner in runners)
        manner.together = (
            len(timed) == len(runners)
            and start_up < _QUICK_START
            and not any(r.facts["holds_resources"] or r.facts["parallel"] for r in timed)
        )
        if timed:
            with pinned(timed):
                _take_turns(timed, max(_LEAST_TIME, min(start_up / 2, 1.0)))
        for runner in order:
            runner.finish()
    if len(timed) == 2 and not any(runner.fault for runner in runners) and (ratios := _log_ratios(runners)):
        base = statistics.median(runners[0].blocks)
        return [
            runners[0].result(base),
            runners[1].result(base * math.exp(estimates.within_pair(ratios).mean)),
        ]
    return [runner.result() for runner in runners]


def persevere(lab: Lab, entries: Sequence[Entry], manner: Manner) -> list[Reading | Fault]:
    """`measure`, and after an error once more: the cause may be the fork, or the other process being there."""
    readings = measure(lab, entries, manner)
    errors = sum(isinstance(got, Fault) and got.kind is FaultKind.ERROR for got in readings)
    if not errors or manner.bare or (manner.apart and errors < len(entries)):
        return readings
    manner.together, manner.apart, manner.bare = False, True, errors == len(entries)
    return measure(lab, entries, manner)


@contextlib.contextmanager
def pinned(runners: Sequence[Runner]) -> Iterator[None]:
    """Two cores of a shared machine are not equally fast. Take one that the system has just found free.

    This process joins them there, so that the core never falls asleep between two blocks.
    """
    core = runners[-1].facts["core"]
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and core is not None and not any(r.facts["parallel"] for r in runners):
            with contextlib.suppress(OSError):
                for pid in [runner.worker.pid for runner in runners if runner.worker]:
                    os.sched_setaffinity(pid, {core})
                stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                os.sched_setaffinity(0, {core})
        yield


def _take_turns(runners: list[Runner], seconds: float) -> None:
    paces = [runner.facts["pace"] for runner in runners]
    # A block starts with cold caches, so only blocks of the same number of calls can be compared.
    number = max(1, round(min(_BLOCK / min(paces), _LONGEST_BLOCK / max(paces))))
    deadline = time.perf_counter() + seconds
    while runners:
        for runner in runners:  # Strictly in turn, so that every block finds the caches equally cold.
            with runner.trying():
                runner.blocks.append(runner.ask("running.block", number=number, lead_in=number >= _LEAD_IN))
        runners = [runner for runner in runners if runner.worker]
        if time.perf_counter() > deadline or (runners and _precise(runners)):
            return


def _precise(runners: Sequence[Runner]) -> bool:
    turns = len(runners[0].blocks)
    if turns < _FEWEST_TURNS or turns % _FEWEST_TURNS:
        return False
    ratios = _log_ratios(runners) if len(runners) == 2 else []
    return not ratios or estimates.within_pair(ratios).error < _PRECISE


def _log_ratios(runners: Sequence[Runner]) -> list[float]:
    """Empty where a coarse timer gave a block no time at all."""
    turns = list(zip(*(runner.blocks for runner in runners), strict=True))
    return [math.log(head / base) for base, head in turns] if all(min(turn) > 0 for turn in turns) else []
