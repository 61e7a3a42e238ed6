"""From the samples of one case to its verdict. Every verdict on a measured value is made here."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abreast.model import Benchmark, Outcome, Verdict
from abreast.stats import estimates

FALSE_ALARMS = 0.01
"""The share of whole runs of identical code that may have any false `slower`."""

_PEAK_RESOLUTION = 1 << 20  # The kernel counts resident pages in batches, and allocators grow in steps.


class Sample(NamedTuple):
    """What one pair of processes measured."""

    base: float
    head: float


_EQUAL = Sample(1.0, 1.0)


@dataclass(frozen=True)
class Rules:
    threshold: float
    cases: int
    """How many cases share the false-alarm allowance: those of all shards."""
    false_alarms: float = FALSE_ALARMS

    @property
    def alpha(self) -> float:
        return self.false_alarms / self.cases

    @property
    def fewest_pairs(self) -> int:
        """No change, however large, is reported on fewer."""
        return next(n for n in itertools.count(1) if estimates.passes_sign_test(n, n, self.alpha))


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    suspicion: float
    """The estimated change for the worse, in thresholds."""


def judge(samples: Sequence[Sample], benchmark: Benchmark, rules: Rules) -> Judgement:
    base, head = (statistics.median(side) for side in zip(*samples, strict=True))
    if benchmark.type == "peakmemory":
        samples = [_resolved(sample) for sample in samples]
    by_ratio = all(min(sample) > 0 for sample in samples)
    if by_ratio:
        changes = [math.log(sample.head) - math.log(sample.base) for sample in samples]
    else:
        scale = abs(base) or abs(head) or max(abs(value) for sample in samples for value in sample) or 1.0
        changes = [(sample.head - sample.base) / scale for sample in samples]

    found = estimates.across_pairs(changes)
    limit = math.log1p(rules.threshold)
    size, worse = abs(found.mean), -found.mean if benchmark.higher_is_better else found.mean
    margin = found.margin
    verdict, reason = Verdict.INCONCLUSIVE, ""
    if size + margin <= limit:
        verdict = Verdict.UNCHANGED
    elif size > max(limit, margin):
        run_wide = found.sequential_margin(
            2 * rules.alpha
        )  # Only one of its two ends can raise a false `slower`.
        agreeing = sum(change / found.mean > 0.5 for change in changes)
        if size > run_wide and estimates.passes_sign_test(agreeing, len(changes), rules.alpha):
            verdict = Verdict.SLOWER if worse > 0 else Verdict.FASTER
            margin = min(run_wide, found.sequential_margin(0.1))  # It stopped at a look that flattered it.
        else:
            margin, reason = max(run_wide, size) if run_wide < math.inf else math.inf, "not confirmed"

    ratio = low = high = None
    if by_ratio:
        ratio = math.exp(found.mean)
        if size + margin < 700:  # Beyond this, exp overflows.
            low, high = math.exp(found.mean - margin), math.exp(found.mean + margin)
        if benchmark.type == "time":
            head = (
                base * ratio
            )  # Two medians would carry the machine's drift, and could contradict the ratio.
    if verdict is Verdict.INCONCLUSIVE:
        reason = _ruled_out(low, high, len(samples), suspect=bool(reason) and worse > 0)
    elif not by_ratio:
        reason = "judged by difference, as its values are not all above zero"
    elif benchmark.type == "peakmemory" and set(samples) == {_EQUAL} and base != head:
        reason = "the difference is under 1 MiB, which is the resolution"
    outcome = Outcome(
        verdict=verdict,
        ratio=ratio,
        low=low,
        high=high,
        base=base,
        head=head,
        pairs=len(samples),
        reason=reason,
    )
    return Judgement(outcome, worse / limit)


def _resolved(sample: Sample) -> Sample:
    if abs(sample.head - sample.base) < _PEAK_RESOLUTION:
        return _EQUAL
    return Sample(*(max(value, _PEAK_RESOLUTION / 4) for value in sample))


def _ruled_out(low: float | None, high: float | None, pairs: int, suspect: bool) -> str:
    start = "looks worse, but is not confirmed: " if suspect else ""
    if low is None or high is None:
        return f"{start}nothing is ruled out after {pairs} pair{'s' * (pairs != 1)}"
    return f"{start}{pairs} pairs rule out changes below {low - 1:+.1%} and above {high - 1:+.1%}"
