"""Measures the cases of an arena, round after round, until each is settled or the time is spent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from abreast import case_names
from abreast.measure import pair
from abreast.measure.journal import Journal
from abreast.measure.process_pool import Entry
from abreast.measure.session import Arena, Bench
from abreast.model import Benchmark, Case, Comparison, Verdict
from abreast.stats.case_state import CaseState, Fault, FaultKind, Reading, without_ratio
from abreast.stats.schedule import Schedule
from abreast.stats.verdict import Rules

_MOST_LOST_PAIRS = 5


@dataclass
class _Match:
    case: Case
    base: Entry | Fault
    head: Entry | Fault
    own: Entry | Fault
    trial: CaseState
    manner: pair.Manner = field(default_factory=pair.Manner)
    stumble: Fault | None = None
    """A failure of the head alone that a second try did not repeat."""
    lost_pairs: int = 0


class Contest:
    def __init__(self, bench: Bench, arena: Arena, cases: Sequence[Case], rules: Rules) -> None:
        self._bench, self._arena, self._rules = bench, arena, rules
        self._matches = {case.name: self._match(case) for case in cases}

    @property
    def benchmarks(self) -> dict[str, Benchmark]:
        return {match.case.benchmark: match.trial.benchmark for match in self._matches.values()}

    def run(self, budget: float | None) -> None:
        trials = [match.trial for match in self._matches.values()]
        journal = self._resume()
        schedule, start = Schedule(trials, budget), time.monotonic()
        settled = sum(trial.closed for trial in trials)
        while waiting := schedule.next_round(time.monotonic() - start):
            matches = [self._matches[trial.name] for trial in waiting]
            self._arena.lab.new_round([e for m in matches for e in (m.base, m.head) if isinstance(e, Entry)])
            for match in matches:
                began, cached = time.monotonic(), self._arena.lab.cache_seconds
                if schedule.allows(match.trial, began - start):
                    self._play(match, journal)
                    match.trial.seconds += time.monotonic() - began - (self._arena.lab.cache_seconds - cached)
                    settled += match.trial.closed
                    self._bench.progress.advance(
                        settled, len(trials), lambda: schedule.time_left(time.monotonic() - start)
                    )

    def results(self) -> list[Comparison]:
        """The verdicts so far."""
        return [self._result(match) for match in self._matches.values()]

    def _match(self, case: Case) -> _Match:
        arena = self._arena
        base, head, own = (side.find(case) for side in (arena.base, arena.head, arena.own))
        benchmark = next(
            (side.benchmark for side in (head, base, own) if isinstance(side, Entry)), Benchmark()
        )
        return _Match(case, base, head, own, CaseState(case.name, benchmark, self._rules))

    def _resume(self) -> Journal:
        builds = [build.folder.name for build in (self._arena.base_build, self._arena.head_build)]
        suite = [f"{name} {match.trial.benchmark.version}" for name, match in self._matches.items()]
        key = case_names.digest([*builds, self._bench.project.working_tree.tree, repr(self._rules), *suite])
        journal = self._bench.journal(key)
        kept = [sample for sample in journal.replay() if sample[0] in self._matches]
        for name, base, head in kept:
            self._matches[name].trial.add(base, head)
        if kept:
            self._bench.progress.say(
                f"Carrying on from an interrupted run, which measured {len(kept)} pairs."
            )
        return journal

    def _play(self, match: _Match, journal: Journal) -> None:
        trial = match.trial
        if isinstance(match.head, Fault) and match.head.kind is FaultKind.ABSENT:
            trial.close(without_ratio(match.head, match.head, match.head))
            return
        base, head = self._measure(match, match.base, match.head)
        ran = [
            (side, got) for side, got in ((match.base, base), (match.head, head)) if isinstance(side, Entry)
        ]
        troubles = [got.kind for _, got in ran if isinstance(got, Fault) and got.kind is not FaultKind.SKIP]
        if troubles:
            base, head = self._try_again(match, base, head, on_both=len(troubles) == 2)
        if isinstance(base, Reading) and isinstance(head, Reading):
            trial.add(base, head)
            if not trial.wants_answers:
                journal.add(trial.name, base, head)
            return
        if isinstance(base, Fault) and trial.samples:  # It has run there, so the case is flaky and not new.
            match.lost_pairs += 1
            if match.lost_pairs >= _MOST_LOST_PAIRS:
                reason = f"it often {base.kind.value} on the base: {base.reason}"
                trial.close(trial.outcome.model_copy(update={"reason": reason, "detail": base.detail}))
            return
        own: Reading | Fault = base
        if isinstance(base, Fault) and isinstance(head, Fault) and self._arena.own is not self._arena.base:
            [own] = self._measure(match, match.own)
        match.stumble = None
        if isinstance(head, Reading):
            trial.flops, trial.bytes = head.flops, head.bytes
        trial.close(without_ratio(base, head, own))

    def _try_again(
        self, match: _Match, base: Reading | Fault, head: Reading | Fault, on_both: bool
    ) -> list[Reading | Fault]:
        """FaultKind on both sides may come from forking, and on one side from the other being there."""
        stumble = (
            head if match.manner.apart and isinstance(head, Fault) and isinstance(base, Reading) else None
        )
        if stumble and (match.stumble or stumble.kind is FaultKind.HANG):
            return [base, head]
        match.stumble = stumble or match.stumble
        match.manner = replace(match.manner, together=False, **{"bare" if on_both else "apart": True})
        return self._measure(match, match.base, match.head)

    def _measure(self, match: _Match, *sides: Entry | Fault) -> list[Reading | Fault]:
        entries = [side for side in sides if isinstance(side, Entry)]
        got = iter(pair.measure(self._arena.lab, entries, match.manner, match.trial.wants_answers))
        return [next(got) if isinstance(side, Entry) else side for side in sides]

    def _result(self, match: _Match) -> Comparison:
        trial = match.trial
        fields = dict(trial.outcome)
        if match.stumble and trial.outcome.verdict in (
            Verdict.UNCHANGED,
            Verdict.FASTER,
            Verdict.INCONCLUSIVE,
        ):
            reason = f"the head failed once, and passed when tried again: {match.stumble.reason}"
            fields |= {"verdict": Verdict.INCONCLUSIVE, "reason": reason, "detail": match.stumble.detail}
        for build in (self._arena.base_build, self._arena.head_build):
            for key in ("reason", "detail"):
                fields[key] = fields[key] and self._bench.shorten_paths(fields[key], build)
        return Comparison(
            **dict(match.case),
            **fields,
            unit=trial.benchmark.unit,
            higher_is_better=trial.benchmark.higher_is_better,
            flops=trial.flops,
            bytes=trial.bytes,
        )
