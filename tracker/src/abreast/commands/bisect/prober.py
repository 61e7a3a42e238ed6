"""Compares two commits on one case, and keeps each answer so that a stopped search can carry on."""

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from abreast import case_names, store
from abreast.commands.bisect.model import Probe
from abreast.errors import AbreastError, BuildError
from abreast.measure import pair
from abreast.measure.comparison import Contest
from abreast.measure.process_pool import Entry
from abreast.measure.session import Arena, Bench
from abreast.model import Benchmark, Case, Machine, Revision, Verdict
from abreast.stats.case_state import CaseState, Fault, FaultKind, Reading
from abreast.stats.schedule import Schedule
from abreast.stats.verdict import Rules
from abreast.summary import words


class Notes(BaseModel):
    """The search asks the same questions when given the same answers, so these are all its state."""

    case: Case
    matched: int
    benchmark: Benchmark
    machine: Machine
    probes: list[Probe] = []


class Prober:
    """Every commit runs the checkout's benchmark code."""

    def __init__(self, bench: Bench, file: Path, budget: float | None) -> None:
        self._bench, self._file, self._budget = bench, file, budget
        self._asked = 0
        self.notes: Notes

    def begin(self, good: Revision, bad: Revision, patterns: Sequence[str], threshold: float) -> None:
        with contextlib.suppress(AbreastError, ValidationError):
            self.notes = Notes.model_validate_json(store.read_text(self._file))
            done = words.plural(len(self.notes.probes), "comparison")
            self._bench.progress.say(f"Carrying on from an interrupted search, which made {done}.")
            return
        with self._bench.arena(good, bad, self._bench.checkout_suite) as arena:
            cases = _matching(arena, patterns)
            case = cases[0] if len(cases) == 1 else self._worst(arena, cases, threshold)
            entry = arena.head.find(case)
            self.notes = Notes(
                case=Case(benchmark=case.benchmark, params=case.params),
                matched=len(cases),
                benchmark=entry.benchmark if isinstance(entry, Entry) else Benchmark(),
                machine=self._bench.machine(arena.head_build),
            )

    def finish(self) -> None:
        self._file.unlink(missing_ok=True)

    def __call__(self, older: str, newer: str, threshold: float, /) -> Probe:
        probes = self.notes.probes
        if [(p.older, p.newer) for p in probes[self._asked :][:1]] != [(older, newer)]:
            probe = self._probe(older, newer, threshold)
            if probe.unusable == older and any(older == p.older != p.unusable for p in probes):
                raise AbreastError(
                    f"{older[:7]} ran earlier in this search, and now does not: {probe.reason}\n"
                    "Run the same command again to carry on from here."
                )
            probes[self._asked :] = [probe]
            store.write_text(self._file, self.notes.model_dump_json())
            found = words.change(probe, self.notes.benchmark.unit) or f"stepped over: {probe.reason}"
            self._bench.progress.say(f"{newer[:7]} against {older[:7]}: {found}")
        self._asked += 1
        return probes[self._asked - 1]

    def _worst(self, arena: Arena, cases: Sequence[Case], threshold: float) -> Case:
        contest = Contest(self._bench, arena, cases, Rules(threshold, len(cases)))
        contest.run(self._budget)
        return max(contest.results(), key=lambda c: (c.verdict is Verdict.SLOWER, c.pairs > 0, c.severity))

    def _probe(self, older: str, newer: str, threshold: float) -> Probe:
        bench, commits = self._bench, (older, newer)
        base, head = (bench.project.repository.revision(commit) for commit in commits)
        for side, other in ((base, head), (head, base)):
            try:
                bench.builder.build(side, bench.builder.config_at(side, other))
            except BuildError as error:
                reason, _, detail = str(error).partition("\n")
                return _unusable(commits, side.commit, Fault(FaultKind.ERROR, reason, detail))
        trial = CaseState(self.notes.case.name, self.notes.benchmark, Rules(threshold, cases=1))
        with bench.arena(base, head, bench.checkout_suite) as arena:
            sides = self._measure(arena, trial)
        for commit, got in zip(commits, sides, strict=True):
            if isinstance(got, Fault):
                return _unusable(commits, commit, got)
        worsening = trial.suspicion * math.log1p(threshold)
        return Probe(**dict(trial.outcome), older=older, newer=newer, worsening=worsening)

    def _measure(self, arena: Arena, trial: CaseState) -> Sequence[Entry | Reading | Fault]:
        """Unlike a `Contest`, this ignores answers: a commit that changes one still has to be timed."""
        sides = [catalog.find(self.notes.case) for catalog in (arena.base, arena.head)]
        entries = [side for side in sides if isinstance(side, Entry)]
        schedule, manner, start = Schedule([trial], self._budget), pair.Manner(), time.monotonic()
        while len(entries) == 2 and (not trial.samples or schedule.next_round(trial.seconds)):
            arena.lab.new_round(entries)
            base, head = got = pair.persevere(arena.lab, entries, manner)
            if not (isinstance(base, Reading) and isinstance(head, Reading)):
                return got
            trial.add(base, head)
            trial.seconds = time.monotonic() - start
            self._bench.progress.advance(int(trial.closed), 1, lambda: schedule.time_left(trial.seconds))
        return sides


def _matching(arena: Arena, patterns: Sequence[str]) -> list[Case]:
    try:
        return case_names.require(arena.cases, patterns)
    except AbreastError as error:
        broken = [f"\n{name} does not import: {fault.reason}" for name, fault in arena.head.broken.items()]
        raise AbreastError(str(error) + "".join(broken)) from None


def _unusable(commits: tuple[str, str], commit: str, fault: Fault) -> Probe:
    why = {"verdict": Verdict.SKIPPED, "reason": fault.reason, "detail": fault.detail}
    return Probe.model_validate({**why, "older": commits[0], "newer": commits[1], "unusable": commit})
