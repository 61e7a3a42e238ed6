"""Measures cases on two sides, round after round, until each is decided or the time is spent."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from abreast import case_names
from abreast.errors import Fault, FaultKind
from abreast.measure import pair
from abreast.measure.changed_code import ChangedCode
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.runner import Runner
from abreast.measure.sampler import Task
from abreast.measure.session import Session, Sides
from abreast.model import Benchmark, Case, Comparison, Outcome, Verdict
from abreast.stats.case_state import CaseState
from abreast.stats.readings import Reading, without_ratio
from abreast.stats.schedule import Schedule
from abreast.stats.verdict import Rules
from abreast.suites.interfaces import Remedies

_MOST_LOST_PAIRS = 5
_LONG_PAIR_SECONDS = 0.1
# The calls that a long pair makes, and the most seconds for them. A cost in one call of fifty shows in 200 calls
# 98 times in 100.
_THOROUGH, _SCREENING = (200, 2.0), (64, 0.4)


@dataclass(frozen=True)
class Options:
    check_answers: bool = True
    keep_output: bool = False
    resume: bool = True
    head_only: bool = False
    """There is nothing to compare with, so each case is measured once, for its value."""


class CaseTask(Task[Reading]):
    """One case on both sides. A side that lacks it has a fault in place of a target."""

    def __init__(
        self, case: Case, sides: Sides, rules: Rules, changes: ChangedCode | None, options: Options
    ) -> None:
        self.case, self._changes, self._options, self._pool = case, changes, options, sides.pool
        base, head, self._own = (side.find(case) for side in (sides.base, sides.head, sides.base_own))
        if options.head_only:
            base = self._own = Fault(FaultKind.ABSENT, "there is no earlier commit")
        self._own_differs = sides.base_own is not sides.base
        self.last: list[Target | Reading | Fault] = [base, head]
        """What each side gave in the latest pair."""
        self._sides = [base, head]
        present = [side for side in (head, base, self._own) if isinstance(side, Target)]
        self.state = CaseState(case.name, present[0].spec.benchmark if present else Benchmark(), rules)
        super().__init__(case.name, [side for side in self._sides if isinstance(side, Target)])
        self.state.runs_changed_file = changes is not None
        self.work: tuple[float | None, float | None] = (None, None)
        self.output = ""
        self.setup_seconds = 0.0
        self.flake: Fault | None = None
        """The first failure of the head alone that was not caused by the base's process being there."""
        self._lost_pairs = 0
        self._own_result: Reading | Fault | None = self._own if isinstance(self._own, Fault) else None
        if isinstance(head, Fault) and head.kind is FaultKind.ABSENT:
            self.state.close(without_ratio(head, head, head))

    @property
    def done(self) -> bool:
        return self.state.closed

    @property
    def resumable(self) -> bool:
        return all(isinstance(side, Reading) for side in self.last) and not self.state.wants_answers

    def attempt(self, pool: ProcessPool) -> Sequence[Reading | Fault]:
        plan = self._plan()
        if plan.trace:  # If this attempt fails, the tracing may be the cause.
            changes, self._changes = self._changes, None
        runners = pair.measure(pool, self.targets, self.launch, plan)
        if plan.trace and changes and all("trace" in runner.facts for runner in runners):
            complete = not any(runner.facts.get("parallel") for runner in runners)
            traces = [runner.facts["trace"] for runner in runners]
            self.state.changed_functions = found = changes.reached(traces, complete)
            self.state.runs_changed_file = found != [] or changes.in_changed_file(traces)
        self._note(runners)
        results = pair.readings(runners, self.launch, plan)
        if self.launch.one_at_a_time and len(results) == 2 and isinstance(results[0], Reading):
            # With the base's process gone, a failure of the head is its own, even if a retry then passes.
            head = results[1]
            self.flake = self.flake or (
                head if isinstance(head, Fault) and head.kind is not FaultKind.SKIP else None
            )
        nothing_ran = all(isinstance(result, Fault) for result in results)
        if nothing_ran and self._own_differs and self._own_result is None and isinstance(self._own, Target):
            # Whether the change broke the benchmark depends on how the base's own version of it fares.
            own = pair.measure(pool, [self._own], self.launch, plan)
            [self._own_result] = pair.readings(own, self.launch, plan)
        return results

    def add(self, results: Sequence[Reading | Fault]) -> None:
        state, got = self.state, iter(results)
        base, head = (next(got) if isinstance(side, Target) else side for side in self._sides)
        self.last = [base, head]
        if isinstance(head, Reading):
            self.work = (head.flops, head.bytes)
        if isinstance(base, Reading) and isinstance(head, Reading):
            state.add(base, head)
            if len(state.pairs) == 1 and state.wants_answers:
                # The answers may differ only because each side's `setup_cache` drew other random data.
                self._pool.prepare_again(self.targets)
        elif isinstance(base, Fault) and state.pairs:  # It has run there, so the case is flaky and not new.
            self._lost_pairs += 1
            if self._lost_pairs >= _MOST_LOST_PAIRS:
                reason = f"it often {base.kind.value} on the base: {base.reason}"
                state.close(state.outcome.model_copy(update={"reason": reason, "detail": base.detail}))
        else:
            self.flake = None
            own = self._own_result or base
            if self._options.head_only and isinstance(head, Fault):
                own = head  # No change is to blame for a failure, so it counts as one that was there already.
            state.close(without_ratio(base, head, own))

    def _plan(self) -> pair.Plan:
        state = self.state
        calls, longest = _THOROUGH if state.runs_changed_file or state.judged_on_means else _SCREENING
        # The length of further long pairs varies, so that it cannot line up with a periodic cost.
        stretch = random.uniform(1, 3) if state.judged_on_means else float(state.wants_long_pair)
        return pair.Plan(
            answers=state.wants_answers and self._options.check_answers,
            trace=self._changes is not None and len(self.targets) == 2,
            keep_output=self._options.keep_output and not state.pairs,
            precision=min(state.rules.threshold / 6, 0.01),
            long_seconds=stretch * _LONG_PAIR_SECONDS,
            long_calls=round(stretch * calls),
            longest=longest,
        )

    def _note(self, runners: Sequence[Runner]) -> None:
        for runner in runners:
            self.setup_seconds += runner.facts.get("setup_seconds", 0.0)
            self.setup_seconds += sum(block.setup_seconds for block in runner.blocks)
            self.output = runner.output or self.output

    def outcome(self, remedies: Remedies) -> Outcome:
        outcome, cost = self.state.outcome, self.cost
        found: dict[str, object] = {"changed_functions": self.state.changed_functions}
        if self.flake and outcome.verdict in (Verdict.UNCHANGED, Verdict.FASTER, Verdict.INCONCLUSIVE):
            reason = f"the head failed once, and passed when tried again: {self.flake.reason}"
            found |= {"verdict": Verdict.INCONCLUSIVE, "reason": reason, "detail": self.flake.detail}
        elif outcome.unmeasured and cost.overran:
            found["reason"] = f"it was stopped for lack of time, after {max(cost.attempts):.1f} s in one pair"
        elif not self.done and self.setup_seconds > max(1.0, sum(cost.attempts) / 2):
            found["reason"] = (
                f"{outcome.reason}. Most of its time went to the setup of {self.case.benchmark}: if the call "
                f"leaves its inputs unchanged, {remedies.set_up_once}"
            )
        return outcome.model_copy(update=found)


class PairedRun:
    def __init__(
        self,
        session: Session,
        sides: Sides,
        cases: Sequence[Case],
        rules: Rules,
        options: Options = Options(),
    ) -> None:
        self._session, self._sides, self._rules, self._options = session, sides, rules, options
        base, head = sides.base.build, sides.head.build
        changes = None
        if base.folder != head.folder:
            files = session.project.repository.changed_files(base.revision, head.revision)
            changes = ChangedCode(base, head, files)
        self.tasks = [CaseTask(case, sides, rules, changes, options) for case in cases]
        self._sampler = session.sampler(sides)
        self._schedule = self._new_schedule(None)
        self._elapsed = 0.0

    @property
    def benchmarks(self) -> dict[str, Benchmark]:
        return {task.case.benchmark: task.state.benchmark for task in self.tasks}

    def run(self, budget: float | None) -> None:
        sides = (self._sides.base, self._sides.head)
        builds = [f"{side.build.folder.name} {side.build.environment.run_vars}" for side in sides]
        suite = [f"{task.name} {task.state.benchmark.version}" for task in self.tasks]
        key = case_names.digest([*builds, self._session.project.working_tree.tree, repr(self._rules), *suite])
        journal = self._session.journal(key) if self._options.resume else None
        self._schedule = self._new_schedule(budget)
        try:
            self._sampler.run(self.tasks, self._schedule, journal)
        finally:
            self._elapsed = self._sampler.elapsed

    def run_at_least_once(self, budget: float | None) -> None:
        """For commands that cannot go on without a sample. Slow imports can take all of a small budget."""
        self.run(budget)
        if all(task.state.outcome.unmeasured for task in self.tasks):
            self.run(None)

    def results(self) -> list[Comparison]:
        """The verdicts so far."""
        needs, scale = self._schedule.seconds_needed(self._elapsed), self._schedule.scale(self._elapsed)
        found = []
        for task, needed in zip(self.tasks, needs, strict=True):
            fields = dict(task.outcome(self._session.suite.remedies))
            for key in ("reason", "detail"):
                fields[key] = self._sides.shorten_paths(fields[key])
            found.append(
                Comparison(
                    **dict(task.case),
                    **fields,
                    unit=task.state.benchmark.unit,
                    higher_is_better=task.state.benchmark.higher_is_better,
                    flops=task.work[0],
                    bytes=task.work[1],
                    seconds=sum(task.cost.attempts) * scale,
                    seconds_needed=needed,
                )
            )
        return found

    def _new_schedule(self, budget: float | None) -> Schedule:
        return Schedule([task.state for task in self.tasks], [task.cost for task in self.tasks], budget)
