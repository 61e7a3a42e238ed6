"""Compares two commits on one case, and keeps each answer so that a stopped search can carry on."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from abreast import case_names, store
from abreast.commands.bisect.model import Probe
from abreast.errors import AbreastError, BuildError, Fault, FaultKind
from abreast.measure.comparison import Options, PairedRun
from abreast.measure.process_pool import Target
from abreast.measure.session import Session, Sides
from abreast.model import Benchmark, Case, Machine, Revision, Verdict
from abreast.stats.verdict import Rules
from abreast.summary import words


class Notes(BaseModel):
    """The saved state of a search. Given the same results it makes the same comparisons, so results are enough."""

    case: Case
    matched: int
    benchmark: Benchmark
    machine: Machine
    probes: list[Probe] = []


class Prober:
    """Every commit runs the checkout's benchmark code."""

    def __init__(self, session: Session, file: Path, budget: float | None) -> None:
        self._session, self._file, self._budget = session, file, budget
        self._asked = 0
        self.notes: Notes

    def begin(self, good: Revision, bad: Revision, patterns: Sequence[str], threshold: float) -> None:
        with contextlib.suppress(AbreastError, ValidationError):
            self.notes = Notes.model_validate_json(store.read_text(self._file))
            done = words.plural(len(self.notes.probes), "comparison")
            self._session.progress.say(f"Resuming an interrupted search, which had made {done}.")
            return
        with self._session.sides(good, bad, self._session.suite.folder) as sides:
            cases = _matching(sides, patterns)
            case = cases[0] if len(cases) == 1 else self._worst(sides, cases, threshold)
            target = sides.head.find(case)
            self.notes = Notes(
                case=Case(benchmark=case.benchmark, params=case.params),
                matched=len(cases),
                benchmark=target.spec.benchmark if isinstance(target, Target) else Benchmark(),
                machine=self._session.machine(sides.head.build),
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
            found = words.change(probe, self.notes.benchmark.unit) or f"skipped: {probe.reason}"
            self._session.progress.say(f"{newer[:7]} against {older[:7]}: {found}")
        self._asked += 1
        return probes[self._asked - 1]

    def _worst(self, sides: Sides, cases: Sequence[Case], threshold: float) -> Case:
        paired = PairedRun(self._session, sides, cases, Rules(threshold, len(cases)))
        paired.run(self._budget)
        return max(paired.results(), key=lambda c: (c.verdict is Verdict.SLOWER, c.pairs > 0, c.severity))

    def _probe(self, older: str, newer: str, threshold: float) -> Probe:
        session, commits = self._session, (older, newer)
        base, head = (session.project.repository.revision(commit) for commit in commits)
        for side, other in ((base, head), (head, base)):
            try:
                session.builds.build(side, other)
            except BuildError as error:
                reason, _, detail = str(error).partition("\n")
                return _unusable(commits, side.commit, Fault(FaultKind.ERROR, reason, detail))
        with session.sides(base, head, session.suite.folder) as sides:
            # A commit that changes the answer still has to be timed.
            options = Options(check_answers=False, resume=False)
            paired = PairedRun(session, sides, [self.notes.case], Rules(threshold, cases=1), options)
            [task] = paired.tasks
            if len(task.targets) == 2:
                paired.run_at_least_once(self._budget)
        for commit, got in zip(commits, task.last, strict=True):
            if isinstance(got, Fault):
                return _unusable(commits, commit, got)
        worsening = task.state.suspicion * math.log1p(threshold)
        return Probe(**dict(task.state.outcome), older=older, newer=newer, worsening=worsening)


def _matching(sides: Sides, patterns: Sequence[str]) -> list[Case]:
    try:
        return case_names.require(sides.cases, patterns, sides.pretty_names)
    except AbreastError as error:
        broken = [
            f"\n{name} does not import: {fault.reason}" for name, fault in sides.head.listing.broken.items()
        ]
        raise AbreastError(str(error) + "".join(broken)) from None


def _unusable(commits: tuple[str, str], commit: str, fault: Fault) -> Probe:
    why = {"verdict": Verdict.SKIPPED, "reason": fault.reason, "detail": fault.detail}
    return Probe.model_validate({**why, "older": commits[0], "newer": commits[1], "unusable": commit})
