"""All that is known about one case so far, and what follows from it."""

from dataclasses import dataclass, field
from enum import Enum

from abreast.model import Benchmark, Outcome, Verdict
from abreast.stats.answers import Answer
from abreast.stats.verdict import Rules, Sample, judge

_FEWEST_FOR_WRONG = 3
_STALL = 1.15  # Where means exceed typical calls by this in most pairs, the stalls are the code's own.


class FaultKind(Enum):
    SKIP = "skips"
    ERROR = "fails"
    HANG = "hangs"
    ABSENT = "is absent"


@dataclass(frozen=True)
class Fault:
    """Why one side gave no value."""

    kind: FaultKind
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Reading:
    """One side's value from one process."""

    value: float
    answer: Answer | None = None
    flops: float | None = None
    bytes: float | None = None
    mean: float | None = None
    """For a time, the mean of all the calls. `value` is the typical call."""


@dataclass
class CaseState:
    name: str
    benchmark: Benchmark
    rules: Rules
    samples: list[Sample] = field(default_factory=list)
    seconds: float = 0.0
    """The time spent on it."""
    outcome: Outcome = field(
        default=Outcome(verdict=Verdict.INCONCLUSIVE, reason="the time ran out before it was measured")
    )
    suspicion: float = 0.0
    closed: bool = False
    flops: float | None = None
    bytes: float | None = None
    _means: list[Sample] = field(default_factory=list)
    _stalled: int = 0
    _dispute: tuple[Answer, Answer] | None = None

    @property
    def wants_answers(self) -> bool:
        return not self.samples or self._dispute is not None

    def add(self, base: Reading, head: Reading) -> None:
        self._hear(base.answer, head.answer)
        self.flops, self.bytes = head.flops, head.bytes
        self.samples.append(Sample(base.value, head.value))
        judgement = judge(self.samples, self.benchmark, self.rules)
        self.outcome, self.suspicion = judgement.outcome, judgement.suspicion
        if base.mean and head.mean and base.value:
            self._means.append(Sample(base.mean, head.mean))
            self._stalled += head.mean / base.mean > _STALL * max(1, head.value / base.value)
        if self.outcome.verdict is not Verdict.SLOWER and 3 * self._stalled > 2 * len(self.samples):
            judgement = judge(self._means, self.benchmark, self.rules)
            reason = judgement.outcome.reason or "the typical call is no slower, but a few take much longer"
            self.outcome, self.suspicion = (
                judgement.outcome.model_copy(update={"reason": reason}),
                judgement.suspicion,
            )
        self.closed = self.outcome.verdict is not Verdict.INCONCLUSIVE
        if self._dispute:
            # A coin toss agrees with itself too, for a while: this takes as many pairs as any other alarm.
            self.closed = len(self.samples) >= self.rules.fewest_pairs
            self.suspicion = float("inf")
            verdict = Verdict.WRONG if len(self.samples) >= _FEWEST_FOR_WRONG else Verdict.INCONCLUSIVE
            detail = "base: {}\nhead: {}".format(*(answer.preview for answer in self._dispute))
            self.outcome = self.outcome.model_copy(
                update={
                    "verdict": verdict,
                    "reason": "the two sides return different answers",
                    "detail": detail,
                }
            )

    def close(self, outcome: Outcome) -> None:
        self.outcome, self.closed = outcome, True

    def _hear(self, base: Answer | None, head: Answer | None) -> None:
        """A dispute lasts while the sides differ from each other and each agrees with itself."""
        if base is None or head is None or base.agrees(head):
            self._dispute = None
        elif self._dispute is None:
            self._dispute = (base, head)
        elif not (base.agrees(self._dispute[0]) and head.agrees(self._dispute[1])):
            self._dispute = None


def without_ratio(base: Reading | Fault, head: Reading | Fault, own: Reading | Fault) -> Outcome:
    """The verdict where a side gave no value. `own` is the base running its own benchmark code."""
    before = next((side.value for side in (base, own) if isinstance(side, Reading)), None)
    if isinstance(head, Reading):
        assert isinstance(base, Fault)
        reason = f"it {base.kind.value} on the base: {base.reason}"
        return Outcome(verdict=Verdict.NEW, head=head.value, reason=reason)
    if head.kind is FaultKind.ABSENT:
        return Outcome(verdict=Verdict.REMOVED, reason="the head has no such case")
    if head.kind is FaultKind.SKIP and isinstance(base, Fault):
        return Outcome(verdict=Verdict.SKIPPED, reason=head.reason)
    if isinstance(base, Reading) or isinstance(own, Reading):
        reason = (
            f"it ran on the base, and now skips: {head.reason}"
            if head.kind is FaultKind.SKIP
            else head.reason
        )
        return Outcome(verdict=Verdict.FAILED, base=before, reason=reason, detail=head.detail)
    if own.kind in (FaultKind.ABSENT, FaultKind.SKIP):
        return Outcome(verdict=Verdict.FAILED, reason=f"new and broken: {head.reason}", detail=head.detail)
    return Outcome(
        verdict=Verdict.SKIPPED, reason=f"already broken on the base: {head.reason}", detail=head.detail
    )
