"""All that is known about one case so far, and what follows from it."""

import math
import statistics
from dataclasses import dataclass, field, replace

from abreast.model import Benchmark, Outcome, Verdict
from abreast.stats.answers import Answer
from abreast.stats.first_calls import judge_first_calls
from abreast.stats.readings import Reading
from abreast.stats.verdict import Rules, Sample, judge

_FEWEST_FOR_WRONG = 3
_MEAN_NOISE = 0.03  # A machine's own pauses move the mean of one long pair by about this much.
_LARGE_EXCESS = 0.1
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
    _dispute: tuple[Answer, Answer] | None = None

    @property
    def wants_answers(self) -> bool:
        return not self.pairs or self._dispute is not None

    @property
    def wants_long_pair(self) -> bool:
        """A cost that only one call in many pays needs a process that makes many calls.

        The second pair is a long one, and so is every later one while the mean and the typical call disagree.
        """
        has_long = any(base.mean is not None for base, _ in self.pairs)
        return self.judged_on_means or (not has_long and any(base.calls for base, _ in self.pairs))

    @property
    def judged_on_means(self) -> bool:
        """Whether, in most long pairs, the mean of all calls changed by another amount than the typical call."""
        excesses = []
        for base, head in self.pairs:
            if base.mean and head.mean and base.value and head.value:
                typical = math.log(head.value / base.value)
                excess = math.log(head.mean / base.mean) - typical
                excesses.append(excess * (abs(excess) > max(_MEAN_NOISE, abs(typical) / 5)))
        if not excesses:
            return False
        pooled = statistics.fmean(excesses)
        agreeing = sum(excess * pooled > 0 for excess in excesses)
        return 2 * agreeing > len(excesses) or (2 * agreeing == len(excesses) and pooled > _LARGE_EXCESS)

    @property
    def samples(self) -> list[Sample]:
        """The values that the verdict rests on."""
        if self.judged_on_means:
            return [Sample(base.mean, head.mean) for base, head in self.pairs if base.mean and head.mean]
        return [Sample(base.value, head.value) for base, head in self.pairs]

    def add(self, base: Reading, head: Reading) -> None:
        self._hear(base.answer, head.answer)
        self.pairs.append((replace(base, answer=None), replace(head, answer=None)))
        judgement = judge(self.samples, self.benchmark, self.rules)
        self.suspicion, self.pairs_needed = judgement.suspicion, judgement.pairs_needed
        found: dict[str, object] = {
            "pairs": len(self.pairs),
            "calls": max(reading.calls for _, reading in self.pairs),
            "first_call": judge_first_calls(self.pairs),
        }
        if self.judged_on_means and not judgement.outcome.reason:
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
            "probably_slower": False,
        }
        self.outcome = self.outcome.model_copy(update=found)
