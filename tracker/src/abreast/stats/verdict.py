"""From the samples of one case to its verdict. Every verdict on a measured value is made here."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abreast.model import FEWEST_PAIRS, Benchmark, Outcome, Verdict
from abreast.stats import estimates

FALSE_ALARMS = 0.01
"""The share of whole runs that may have any false `slower`."""

_LEVEL = 0.9
_FAR_WORSE = 0.1
_MOST_NEEDED = 30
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
    share: float = 1.0
    """This case's part of the allowance, where 1 is an equal part."""

    @property
    def alpha(self) -> float:
        return self.false_alarms * self.share / self.cases

    @property
    def fewest_pairs(self) -> int:
        """No change, however large, is reported on fewer."""
        return next(n for n in itertools.count(1) if estimates.passes_sign_test(n, n, self.alpha))


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    suspicion: float
    """The estimated change for the worse, in thresholds."""
    pairs_needed: int
    """An estimate of how many more pairs would decide it."""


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
    margin, level = found.margin, _LEVEL
    if benchmark.type not in ("time", "peakmemory") and len(samples) > 1 and len(set(samples)) == 1:
        margin = 0.0  # A value that new processes repeat exactly, such as a count, has no noise to wait out.
    verdict, unconfirmed = Verdict.INCONCLUSIVE, False
    if size + margin <= limit:
        verdict = Verdict.UNCHANGED
    elif size > max(limit, margin):
        # Only one of the interval's two ends can raise a false `slower`, so each end gets the whole allowance.
        run_wide = found.sequential_margin(2 * rules.alpha)
        agreeing = sum(change / found.mean > 0.5 for change in changes)
        if size > run_wide and estimates.passes_sign_test(agreeing, len(changes), rules.alpha):
            verdict = Verdict.SLOWER if worse > 0 else Verdict.FASTER
            # Sampling stops when the change looks sure, so this interval must hold at every look.
            margin = min(run_wide, found.sequential_margin(1 - _LEVEL))
        else:
            margin, level, unconfirmed = max(run_wide, size), 1 - 2 * rules.alpha, True

    ratio = low = high = None
    if by_ratio:
        ratio = math.exp(found.mean)
        if size + margin < 700:  # Beyond this, exp overflows.
            low, high = math.exp(found.mean - margin), math.exp(found.mean + margin)
        if (
            benchmark.type == "time"
        ):  # Two medians would carry the machine's drift, and could contradict the ratio.
            head = base * ratio
    reason, probably_slower = "", False
    if verdict is Verdict.INCONCLUSIVE:
        least = min(-change if benchmark.higher_is_better else change for change in changes)
        far = max(math.log1p(_FAR_WORSE), 2 * limit)
        probably_slower = (least > limit and worse > far) or worse - found.margin > limit
        reason = _undecided(
            low, high, len(samples), looks_worse=probably_slower or (unconfirmed and worse > 0)
        )
    elif not by_ratio:
        reason = "judged by difference instead of by ratio, because its values are not all above zero"
    elif benchmark.type == "peakmemory" and set(samples) == {_EQUAL} and base != head:
        reason = "the difference is under 1 MiB, which is the resolution of a peak memory measurement"
    outcome = Outcome(
        verdict=verdict,
        ratio=ratio,
        low=low,
        high=high,
        base=base,
        head=head,
        pairs=len(samples),
        reason=reason,
        standard_error=found.error if by_ratio and math.isfinite(found.error) else None,
        level=None if low is None else level,
        probably_slower=probably_slower,
    )
    return Judgement(outcome, worse / limit, _pairs_needed(found, len(samples), limit, rules))


def _pairs_needed(found: estimates.Centre, pairs: int, limit: float, rules: Rules) -> int:
    """A margin shrinks with the root of the number of pairs, and has to fit the room that the estimate leaves."""
    size = abs(found.mean)
    fewest = rules.fewest_pairs if size > limit else FEWEST_PAIRS
    if pairs < FEWEST_PAIRS:
        return fewest + 1 - pairs
    margin, room = (2 * found.margin, size) if size > limit else (found.margin, max(limit - size, limit / 4))
    return round(min(max(pairs * (margin / room) ** 2 - pairs, fewest - pairs, 2), _MOST_NEEDED))


def _resolved(sample: Sample) -> Sample:
    if abs(sample.head - sample.base) < _PEAK_RESOLUTION:
        return _EQUAL
    return Sample(*(max(value, _PEAK_RESOLUTION / 4) for value in sample))


def _undecided(low: float | None, high: float | None, pairs: int, looks_worse: bool) -> str:
    start = "it looks worse, but that is not confirmed: " if looks_worse else ""
    count = f"{pairs} pair{'s' * (pairs != 1)}"
    if low is None or high is None:
        return f"{start}too few measurements to tell ({count})"
    return f"{start}after {count}, the change could be anywhere from {low - 1:+.1%} to {high - 1:+.1%}"
