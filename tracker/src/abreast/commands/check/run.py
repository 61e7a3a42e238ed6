"""Runs each case in two unrelated processes, then measures its noise in the time that is left."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from abreast import case_names
from abreast.commands.check import diagnose
from abreast.commands.check.diagnose import Observation
from abreast.commands.check.model import Checked, CheckResult
from abreast.errors import Fault, FaultKind, WorkerError
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.sampler import Readings, Task, UntilDone
from abreast.measure.session import Session, Sides
from abreast.model import Case
from abreast.stats.verdict import Rules
from abreast.suites.interfaces import Remedies

BUDGET = 50.0
_FEWEST_PAIRS = 3
_MOST_PAIRS = 8
_CALLS = 6  # The most that a slow case is called in one process.

Seen = Observation | Fault


def check(session: Session, patterns: Sequence[str], budget: float) -> CheckResult:
    """Only the noise is held to the budget, so that the faults found never depend on the machine's speed."""
    began, tree = time.monotonic(), session.project.working_tree
    # The two observations share no import, hash seed or `setup_cache`, any of which could make an input look seeded.
    with session.sides(tree, tree) as sides:
        cases = _matching(sides, patterns)
        first = _observe(session, sides, cases)
    with session.sides(tree, tree) as sides:
        second = _observe(
            session, sides, [case for case in cases if isinstance(first[case.name], Observation)]
        )
        remedies = session.suite.remedies
        checked = [_checked(case, first[case.name], second.get(case.name), remedies) for case in cases]
        sound = [sides.head.find(case) for case in checked if not case.findings and not case.skipped]
        timed = [t for t in sound if isinstance(t, Target) and t.spec.benchmark.type != "peakmemory"]
        seconds = max(
            budget - (time.monotonic() - began), budget / 5
        )  # Some is left even after a slow build.
        noise = _noise(session, sides, timed, seconds) if seconds else {}
        rules = Rules(session.project.settings.threshold, len(cases))
        return CheckResult(
            revision=tree,
            machine=session.machine(sides.head.build),
            threshold=rules.threshold,
            seconds=time.monotonic() - began,
            cases=[_with_noise(case, noise.get(case.benchmark, {}), rules) for case in checked],
        )


def _matching(sides: Sides, patterns: Sequence[str]) -> list[Case]:
    """A pattern that picks nothing may well be meant for a module that does not import."""
    broken = [Case(benchmark=module) for module in sides.head.listing.broken]
    if broken and not all(
        case_names.select(sides.cases, [pattern], sides.pretty_names) for pattern in patterns
    ):
        return broken
    return case_names.require(sides.cases, patterns, sides.pretty_names)


class _Watch(Task[Observation]):
    seen: Seen | None = None

    def attempt(self, pool: ProcessPool) -> Sequence[Seen]:
        [target] = self.targets
        try:
            with pool.worker(target, self.launch.spawn) as worker:
                seen = worker.call("soundness.first_call", target.spec.timeout)
                seen |= worker.call("soundness.later_calls", _CALLS * target.spec.timeout)
                worker.call("finish", target.spec.timeout)
                return [Observation(**seen)]
        except WorkerError as error:
            return [error.fault]

    def add(self, results: Sequence[Seen]) -> None:
        [self.seen] = results

    @property
    def done(self) -> bool:
        return self.seen is not None


def _observe(session: Session, sides: Sides, cases: Sequence[Case]) -> dict[str, Seen]:
    found = {case.name: sides.head.find(case) for case in cases}
    tasks = [_Watch(name, [target]) for name, target in found.items() if isinstance(target, Target)]
    session.sampler(sides).run(tasks, UntilDone(tasks, 1))
    seen: dict[str, Seen] = {name: fault for name, fault in found.items() if isinstance(fault, Fault)}
    seen |= {task.name: task.seen for task in tasks if task.seen}
    for name, got in seen.items():
        if isinstance(got, Fault):
            seen[name] = replace(
                got, reason=sides.shorten_paths(got.reason), detail=sides.shorten_paths(got.detail)
            )
    return seen


def _checked(case: Case, one: Seen, other: Seen | None, remedies: Remedies) -> Checked:
    if isinstance(one, Observation) and isinstance(other, Observation):
        return Checked(**dict(case), findings=diagnose.diagnose(one, other, remedies))
    fault = one if isinstance(one, Fault) else other
    assert isinstance(fault, Fault)
    if fault.kind is FaultKind.SKIP:
        return Checked(**dict(case), skipped=fault.reason)
    return Checked(**dict(case), findings=[diagnose.failure(fault, remedies)])


def _noise(
    session: Session, sides: Sides, targets: Sequence[Target], seconds: float
) -> dict[str, dict[str, list[float]]]:
    """Log ratios of each case against itself, by benchmark. Benchmarks take turns, so that each gets some."""
    groups: dict[str, list[Readings]] = defaultdict(list)
    for target in targets:
        groups[target.spec.case.benchmark].append(
            Readings(target.spec.case.name, [target, target], _MOST_PAIRS)
        )
    tasks = [task for turn in itertools.zip_longest(*groups.values()) for task in turn if task]
    session.sampler(sides).run(tasks, UntilDone(tasks, _MOST_PAIRS, seconds))
    return {
        benchmark: {
            task.name: [math.log(b.value / a.value) for a, b in task.samples if min(a.value, b.value) > 0]
            for task in group
        }
        for benchmark, group in groups.items()
    }


def _with_noise(case: Checked, noise: Mapping[str, list[float]], rules: Rules) -> Checked:
    if case.name not in noise:
        return case
    pooled = len(noise[case.name]) < _FEWEST_PAIRS
    ratios = list(itertools.chain(*noise.values())) if pooled else noise[case.name]
    if len(ratios) < _FEWEST_PAIRS:
        return case
    found = {"detectable": diagnose.detectable(ratios, rules), "pairs": len(ratios), "pooled": pooled}
    return case.model_copy(update=found)
