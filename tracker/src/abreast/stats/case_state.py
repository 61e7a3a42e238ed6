"""All that is known about one case so far, and what follows from it."""

import math
from dataclasses import dataclass, field, replace

from abreast.model import Benchmark, Outcome, Verdict
from abreast.stats.answers import Answer
from abreast.stats.first_calls import judge_first_calls
from abreast.stats.rare_costs import means_disagree
from abreast.stats.readings import Reading
from abreast.stats.verdict import Rules, Sample, judge

_FEWEST_FOR_WRONG = 3
_UNMEASURED = Outcome(verdict=Verdict.INCONCLUSIVE, reason="the time ran out before it was measured")


@dataclass
class CaseState:
    name: str
    benchmark: Benchmark
    rules: Rules
    pairs: list[tuple[Reading, Reading]] = field(default_factory=list)
    outcome: Outcome = _UNMEASURED
    suspicion: float = 0.0
    """The estimated change for the worse, in thresholds."""
    pairs_needed: int = 5
    """An estimate of how many more pairs would decide it."""
    closed: bool = False
    changed_functions: list[str] | None = None
    """The changed code that it runs, once that is known."""
    runs_changed_file: bool = True
    """False once a trace has shown that it runs nothing from a changed file, whose constants could affect it."""
    judged_on_means: bool = False
    _typical: list[Sample] = field(default_factory=list)
    _long_pairs: list[tuple[Reading, Reading]] = field(default_factory=list)
    _dispute: tuple[Answer, Answer] | None = None

    @property
    def wants_answers(self) -> bool:
        return not self.pairs or self._dispute is not None

    @property
    def wants_long_pair(self) -> bool:
        """A cost that only one call in many pays needs a process that makes many calls.

        The second pair is a long one, and so is every later one while the mean and the typical call disagree.
        """
        return self.judged_on_means or (not self._long_pairs and any(base.calls for base, _ in self.pairs))

    @property
    def samples(self) -> list[Sample]:
        """The values that the verdict rests on."""
        if self.judged_on_means:
            return [Sample(base.mean or 0.0, head.mean or 0.0) for base, head in self._long_pairs]
        return self._typical

    def add(self, base: Reading, head: Reading) -> None:
        self._hear(base.answer, head.answer)
        self.pairs.append((replace(base, answer=None), replace(head, answer=None)))
        self._typical.append(Sample(base.value, head.value))
        if base.long and head.long:
            self._long_pairs.append(self.pairs[-1])
        self.judged_on_means = means_disagree(self.pairs, self._long_pairs)
        judgement = judge(self.samples, self.benchmark, self.rules)
        self.suspicion, self.pairs_needed = judgement.suspicion, judgement.pairs_needed
        found: dict[str, object] = {
            "pairs": len(self.pairs),
            "calls": max(reading.calls for _, reading in self.pairs),
            "first_call": judge_first_calls(self.pairs),
        }
        if self.judged_on_means and judgement.outcome.verdict is Verdict.INCONCLUSIVE:
            typical = judge(self._typical, self.benchmark, self.rules)
            self.suspicion = max(self.suspicion, typical.suspicion)
            clear = typical.outcome.probably_slower or typical.outcome.verdict is Verdict.SLOWER
            found["probably_slower"] = clear or judgement.outcome.probably_slower
        elif self.judged_on_means:
            found["reason"] = "this is the change in the mean, as a few calls take much longer than the rest"
        self.outcome = judgement.outcome.model_copy(update=found)
        self.closed = self.outcome.verdict is not Verdict.INCONCLUSIVE
        if self._dispute:
            self._call_wrong(*self._dispute)

    def close(self, outcome: Outcome) -> None:
        self.outcome, self.closed = outcome, True

    def _hear(self, base: Answer | None, head: Answer | None) -> None:
        """A dispute lasts while the sides differ from each other and each keeps giving its own first answer."""
        if base is None or head is None or base.agrees(head):
            self._dispute = None
        elif self._dispute is None:
            self._dispute = (base, head)
        elif not (base.agrees(self._dispute[0]) and head.agrees(self._dispute[1])):
            self._dispute = None

    def _call_wrong(self, base: Answer, head: Answer) -> None:
        # A random answer can repeat itself a few times, so this takes as many pairs as any other alarm.
        self.pairs_needed = self.rules.fewest_pairs - len(self.pairs)
        self.closed, self.suspicion = self.pairs_needed <= 0, math.inf
        found: dict[str, object] = {
            "verdict": Verdict.WRONG if len(self.pairs) >= _FEWEST_FOR_WRONG else Verdict.INCONCLUSIVE,
            "reason": "the two sides return different answers",
            "detail": f"base: {base.preview}\nhead: {head.preview}",
        }
        if found["verdict"] is Verdict.WRONG:
            found["probably_slower"] = False
        self.outcome = self.outcome.model_copy(update=found)
