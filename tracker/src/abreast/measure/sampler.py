"""The one loop that takes samples: rounds of tasks, on several cores, with a budget, retries and resuming."""

import concurrent.futures
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from abreast.errors import Fault, FaultKind
from abreast.measure import pair
from abreast.measure.journal import Journal
from abreast.measure.launch import LaunchOptions, NeedsWholeMachine
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.processes import OutOfTime
from abreast.progress import Progress, ProgressCounts
from abreast.stats.readings import Reading
from abreast.stats.schedule import TimeSpent

Result = TypeVar("Result")

_TICK = 0.25


class Task(ABC, Generic[Result]):
    """One thing to sample again and again, such as a case on both sides of a comparison."""

    def __init__(self, name: str, targets: Sequence[Target]) -> None:
        self.name, self.targets = name, targets
        self.launch = LaunchOptions(alone=any(target.spec.holds_resources for target in targets))
        self.cost = TimeSpent()
        self.retried = False
        """The sample in progress has failed before."""

    @abstractmethod
    def attempt(self, pool: ProcessPool) -> Sequence[Result | Fault]:
        """Run new processes, and give a result for each target. Other tasks may be running in other threads."""

    @abstractmethod
    def add(self, results: Sequence[Result | Fault]) -> None:
        """Take in one sample. A fault that reaches this has outlasted the retries."""

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    def resumable(self) -> bool:
        """Whether the last sample may be written to the journal, which keeps no answers."""
        return False


class Readings(Task[Reading]):
    """A fixed number of samples, or fewer if one has a fault."""

    def __init__(self, name: str, targets: Sequence[Target], count: int) -> None:
        super().__init__(name, targets)
        self._count = count
        self.samples: list[list[Reading]] = []
        self.fault: Fault | None = None

    def attempt(self, pool: ProcessPool) -> Sequence[Reading | Fault]:
        plan = pair.Plan()
        return pair.readings(pair.measure(pool, self.targets, self.launch, plan), self.launch, plan)

    def add(self, results: Sequence[Reading | Fault]) -> None:
        self.fault = next((result for result in results if isinstance(result, Fault)), None)
        if self.fault is None:
            self.samples.append([result for result in results if isinstance(result, Reading)])

    @property
    def done(self) -> bool:
        return self.fault is not None or len(self.samples) >= self._count


class Policy(Protocol):
    """When to stop. Tasks are named by their place in the list, and `elapsed` is the run's seconds so far."""

    limit: float
    """The run's seconds after which work in progress is stopped."""

    def next_round(self, elapsed: float) -> list[int]:
        """The tasks that get one more sample, in order. An empty list ends the run."""

    def allowance(self, index: int, elapsed: float) -> float:
        """The seconds that this task's next sample may take. Zero if it should not start."""

    def time_left(self, elapsed: float) -> float | None: ...


class UntilDone:
    """Every task gets a sample in each round until it is done.

    No sample starts after `seconds`, except a task's first where `at_least_once` is set.
    """

    limit = math.inf

    def __init__(
        self,
        tasks: Sequence[Task[Result]],
        rounds: int,
        seconds: float = math.inf,
        at_least_once: bool = False,
    ) -> None:
        self._tasks, self._rounds, self._seconds, self._at_least_once = tasks, rounds, seconds, at_least_once

    def next_round(self, elapsed: float) -> list[int]:
        return [
            index
            for index, task in enumerate(self._tasks)
            if not task.done and self.allowance(index, elapsed)
        ]

    def allowance(self, index: int, elapsed: float) -> float:
        first = self._at_least_once and not self._tasks[index].cost.attempts
        return math.inf if first or elapsed < self._seconds else 0.0

    def time_left(self, elapsed: float) -> float | None:
        made = sum(len(task.cost.attempts) for task in self._tasks)
        to_make = sum(max(1, self._rounds - len(task.cost.attempts)) for task in self._tasks if not task.done)
        return min(elapsed / made * to_make, self._seconds - elapsed) if made else None


class Sampler:
    def __init__(self, pool: ProcessPool, progress: Progress, jobs: int) -> None:
        self._pool, self._progress, self._jobs = pool, progress, jobs
        self._lock = threading.Lock()
        self._incurable: set[tuple[str, str]] = set()
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def run(self, tasks: Sequence[Task[Result]], policy: Policy, journal: Journal | None = None) -> None:
        """The clock starts after the work that cases share, such as `setup_cache`, which counts with the builds."""
        self._resume(tasks, journal)
        self._pool.prepare([target for task in tasks if not task.done for target in task.targets])
        self._progress.step("Measuring")
        self._start = time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(self._jobs) as threads:

            def start(index: int, beside: int) -> concurrent.futures.Future[bool]:
                return threads.submit(self._sample, tasks[index], index, policy, journal, beside)

            while indices := policy.next_round(self.elapsed):
                limit = policy.limit - self.elapsed
                self._pool.new_round([target for index in indices for target in tasks[index].targets], limit)
                sharing = [index for index in indices if not tasks[index].launch.alone]
                beside = min(self._jobs, len(sharing)) - 1
                futures = {index: start(index, beside) for index in sharing}
                self._wait(list(futures.values()), tasks, policy)
                for index in indices:
                    if index not in futures or not futures[index].result():
                        self._wait([start(index, 0)], tasks, policy)

    def _resume(self, tasks: Sequence[Task[Result]], journal: Journal | None) -> None:
        by_name = {task.name: task for task in tasks}
        kept = [sample for sample in journal.replay() if sample[0] in by_name] if journal else []
        for name, *readings in kept:
            by_name[name].add(readings)  # type: ignore[arg-type]
        if kept:
            self._progress.say(f"Resuming an interrupted run, which had measured {len(kept)} pairs.")

    def _wait(
        self, futures: list[concurrent.futures.Future[bool]], tasks: Sequence[Task[Result]], policy: Policy
    ) -> None:
        def status() -> ProgressCounts:
            with self._lock:
                samples = sum(len(task.cost.attempts) for task in tasks)
                return ProgressCounts(
                    sum(task.done for task in tasks), len(tasks), samples, policy.time_left(self.elapsed)
                )

        try:
            for future in futures:
                while concurrent.futures.wait([future], _TICK).not_done:
                    self._progress.advance(status)
                future.result()
                self._progress.advance(status)
        except BaseException:  # Such as Ctrl-C, which only this thread receives.
            for future in futures:
                future.cancel()
            with self._pool.supervisor.cancelling():
                concurrent.futures.wait([future for future in futures if not future.cancelled()])
            raise

    def _sample(
        self, task: Task[Result], index: int, policy: Policy, journal: Journal | None, beside: int
    ) -> bool:
        """Take one sample, retrying after a failure. Returns False if it must start again with no others running."""
        began = time.monotonic()
        with self._lock:
            seconds = policy.allowance(index, self.elapsed)
        if not seconds:
            return True
        task.launch.beside, overran = beside, False
        try:
            with self._pool.supervisor.time_limit(seconds):
                results = task.attempt(self._pool)
                while self._deserves_retry(task, results):
                    if beside:
                        return False
                    results = task.attempt(self._pool)
        except NeedsWholeMachine:
            return False
        except OutOfTime:
            overran = True
        with self._lock:
            task.cost.attempts.append(time.monotonic() - began)
            task.cost.overran, task.retried = overran, False
            if not overran:
                task.add(results)
                if journal and task.resumable:
                    journal.add(task.name, *results)  # type: ignore[arg-type]
        return True

    def _deserves_retry(self, task: Task[Result], results: Sequence[Result | Fault]) -> bool:
        faults = [got for got in results if isinstance(got, Fault) and got.kind is not FaultKind.SKIP]
        if not faults:
            return False
        # Spawning is slow, so where it did not cure one case, like failures of its benchmark are not retried.
        failure, all_failed = (
            (task.targets[0].spec.case.benchmark, faults[0].reason),
            len(faults) == len(results),
        )
        if all_failed and task.launch.spawn:
            self._incurable.add(failure)
        if all_failed and failure in self._incurable:
            return False
        # An error may also be chance, so it is tried once more in any case. A hang takes too long for that.
        by_chance = not task.retried and all(fault.kind is FaultKind.ERROR for fault in faults)
        task.retried = True
        return task.launch.make_safer(all_failed) or by_chance
