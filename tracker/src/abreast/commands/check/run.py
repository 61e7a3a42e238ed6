"""Runs each case in two unrelated processes, then measures its noise in the time that is left."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from abreast import case_names
from abreast.commands.check import diagnose
from abreast.commands.check.diagnose import Observation
from abreast.commands.check.model import Checked, CheckResult
from abreast.measure import pair
from abreast.measure.process_pool import Entry
from abreast.measure.processes import WorkerError
from abreast.measure.session import Arena, Bench
from abreast.model import Case
from abreast.stats.case_state import Fault, FaultKind, Reading
from abreast.stats.verdict import Rules

BUDGET = 50.0
_FEWEST_PAIRS = 3
_MOST_PAIRS = 8
_CALLS = 6  # The most that a slow case is called in one process.

Seen = Observation | Fault


def check(bench: Bench, patterns: Sequence[str], budget: float) -> CheckResult:
    """Only the noise is held to the budget, so that the faults found never depend on the machine's speed."""
    began, tree = time.monotonic(), bench.project.working_tree
    # Two arenas share no import, hash seed or `setup_cache`, any of which could make an input look seeded.
    with bench.arena(tree, tree) as arena:
        cases = _matching(arena, patterns)
        first = _observe(bench, arena, cases)
    with bench.arena(tree, tree) as arena:
        second = _observe(bench, arena, [case for case in cases if isinstance(first[case.name], Observation)])
        checked = [_checked(case, first[case.name], second.get(case.name)) for case in cases]
        sound = [arena.head.entries[case.name] for case in checked if not case.findings and not case.skipped]
        bench.progress.step("Measuring noise")
        deadline = max(began + budget, time.monotonic() + budget / 5)  # Even after a slow first build.
        noise = _noise(arena, [entry for entry in sound if entry.benchmark.type != "peakmemory"], deadline)
        rules = Rules(bench.project.settings.threshold, len(cases))
        return CheckResult(
            revision=tree,
            machine=bench.machine(arena.head_build),
            threshold=rules.threshold,
            seconds=time.monotonic() - began,
            cases=[_with_noise(case, noise.get(case.benchmark, {}), rules) for case in checked],
        )


def _matching(arena: Arena, patterns: Sequence[str]) -> list[Case]:
    """A pattern that picks nothing may well be meant for a module that does not import."""
    broken = [Case(benchmark=module) for module in arena.head.broken]
    if broken and not all(case_names.select(arena.cases, [pattern]) for pattern in patterns):
        return broken
    return case_names.require(arena.cases, patterns)


def _observe(bench: Bench, arena: Arena, cases: Sequence[Case]) -> dict[str, Seen]:
    found = {case.name: arena.head.find(case) for case in cases}
    arena.lab.new_round([entry for entry in found.values() if isinstance(entry, Entry)])
    bench.progress.step("Running each case")
    seen, broken = dict[str, Seen](), set[tuple[str, str]]()
    for name, entry in bench.progress.track(list(found.items())):
        got = _watch(arena, entry, bare=False) if isinstance(entry, Entry) else entry
        if isinstance(entry, Entry) and isinstance(got, Fault) and got.kind is FaultKind.ERROR:
            # The cause may be the fork, and a comparison would then start the case afresh too. That is
            # slow, so one failure that it does not cure stands for the like ones of its benchmark.
            failure = (entry.case.benchmark, got.reason)
            if failure not in broken and isinstance(got := _watch(arena, entry, bare=True), Fault):
                broken.add(failure)
        if isinstance(got, Fault):
            shorten = partial(bench.shorten_paths, build=arena.head_build)
            got = replace(got, reason=shorten(got.reason), detail=shorten(got.detail))
        seen[name] = got
    return seen


def _watch(arena: Arena, entry: Entry, bare: bool) -> Seen:
    try:
        with arena.lab.worker(entry, bare=bare) as worker:
            seen = worker.call("soundness.first_call", entry.timeout)
            return Observation(**seen, **worker.call("soundness.later_calls", _CALLS * entry.timeout))
    except WorkerError as error:
        return error.fault


def _checked(case: Case, one: Seen, other: Seen | None) -> Checked:
    if isinstance(one, Observation) and isinstance(other, Observation):
        return Checked(**dict(case), findings=diagnose.diagnose(one, other))
    fault = one if isinstance(one, Fault) else other
    assert isinstance(fault, Fault)
    if fault.kind is FaultKind.SKIP:
        return Checked(**dict(case), skipped=fault.reason)
    return Checked(**dict(case), findings=[diagnose.failure(fault)])


def _noise(arena: Arena, entries: Sequence[Entry], deadline: float) -> dict[str, dict[str, list[float]]]:
    """Log ratios of each case against itself, by benchmark. Benchmarks take turns, so that each gets some."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.case.benchmark].append(entry)
    noise = {name: {entry.case.name: list[float]() for entry in group} for name, group in groups.items()}
    manners: dict[str, pair.Manner] = defaultdict(pair.Manner)
    for turn in itertools.count():
        due = [group[turn % len(group)] for group in groups.values() if turn < _MOST_PAIRS * len(group)]
        if not due or time.monotonic() > deadline:
            break
        if turn % _FEWEST_PAIRS == 0:
            arena.lab.new_round(entries)
        for entry in due:
            if time.monotonic() > deadline:
                break
            a, b = pair.measure(arena.lab, [entry, entry], manners[entry.case.name])
            if isinstance(a, Reading) and isinstance(b, Reading) and min(a.value, b.value) > 0:
                noise[entry.case.benchmark][entry.case.name].append(math.log(b.value / a.value))
    return noise


def _with_noise(case: Checked, noise: Mapping[str, list[float]], rules: Rules) -> Checked:
    if case.name not in noise:
        return case
    pooled = len(noise[case.name]) < _FEWEST_PAIRS
    ratios = list(itertools.chain(*noise.values())) if pooled else noise[case.name]
    if len(ratios) < _FEWEST_PAIRS:
        return case
    found = {"detectable": diagnose.detectable(ratios, rules), "pairs": len(ratios), "pooled": pooled}
    return case.model_copy(update=found)
