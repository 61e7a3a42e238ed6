"""What one process measured, and the verdict on a case of which one side gave no such reading."""

from dataclasses import dataclass

from abreast.errors import Fault, FaultKind
from abreast.model import Outcome, Verdict
from abreast.stats.answers import Answer


@dataclass(frozen=True)
class Reading:
    """One side's value from one process. For a time, `value` is that of the typical call."""

    value: float
    answer: Answer | None = None
    flops: float | None = None
    bytes: float | None = None
    mean: float | None = None
    """The mean time of all the calls."""
    first: float | None = None
    """The time of the first call, which is not among those behind `value` and `mean`."""
    calls: int = 0
    long: bool = False
    """It comes from a long pair, which makes enough calls for `mean` to include rare costs."""


def without_ratio(base: Reading | Fault, head: Reading | Fault, own: Reading | Fault) -> Outcome:
    """The verdict where a side gave no value. `own` is the base running its own benchmark code."""
    before = next((side.value for side in (base, own) if isinstance(side, Reading)), None)
    if isinstance(head, Reading):
        assert isinstance(base, Fault)
        added = isinstance(own, Fault) and own.kind is FaultKind.ABSENT
        reason = "the base does not have it" if added else f"it {base.kind.value} on the base: {base.reason}"
        return Outcome(verdict=Verdict.NEW, head=head.value, reason=reason)
    if head.kind is FaultKind.ABSENT:
        return Outcome(verdict=Verdict.REMOVED, reason="the head has no such case")
    if head.kind is FaultKind.SKIP and isinstance(base, Fault):
        return Outcome(verdict=Verdict.SKIPPED, reason=head.reason)
    if isinstance(base, Reading) or isinstance(own, Reading):
        start = "it ran on the base, and now skips: " if head.kind is FaultKind.SKIP else ""
        return Outcome(verdict=Verdict.FAILED, base=before, reason=start + head.reason, detail=head.detail)
    if own.kind in (FaultKind.ABSENT, FaultKind.SKIP):
        return Outcome(
            verdict=Verdict.FAILED, reason=f"the case is new, and it fails: {head.reason}", detail=head.detail
        )
    reason = f"already broken on the base: {head.reason}"
    return Outcome(verdict=Verdict.SKIPPED, reason=reason, detail=head.detail)
