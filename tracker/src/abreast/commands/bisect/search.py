"""Which commits to compare next, and what the answers add up to. It has no clock, git or processes."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

from abreast.commands.bisect.model import Culprit, Probe
from abreast.model import Verdict

_MOST_SEARCHES = 6
_MOST_MISSES = 3
_FLAT = 0.15  # A commit within this share of the slowdown from one end counts as level with that end.


class Compare(Protocol):
    def __call__(self, older: str, newer: str, threshold: float, /) -> Probe:
        """Every call makes new measurements, so asking twice gives a second opinion."""


class Search:
    """A line is a list of commits, each a parent of the next. `branches` gives those that a merge brings in."""

    def __init__(
        self, compare: Compare, branches: Callable[[str, str], Sequence[Sequence[str]]], threshold: float
    ) -> None:
        self._compare, self._branches, self._threshold = compare, branches, threshold
        self._unusable: set[str] = set()

    def steps(self, line: Sequence[str], ends: Probe) -> list[Culprit]:
        """Where the slowdown that `ends` confirmed comes from, oldest first.

        If the commit that a search arrives at does not explain the whole slowdown, the ranges before and after
        it are compared and searched too. That recovers from a noisy comparison, and finds a second slow commit.
        """
        place = {commit: index for index, commit in enumerate(line)}

        def between(probe: Probe) -> Sequence[str]:
            return line[place[probe.older] : place[probe.newer] + 1]

        found: list[Probe] = []
        waiting, levels, misses = [ends], list[Probe](), 0
        for _ in range(_MOST_SEARCHES):
            if not waiting or misses == _MOST_MISSES:
                break
            whole = max(waiting, key=lambda probe: probe.worsening)
            waiting.remove(whole)
            older, newer, probes = self._narrow(between(whole), whole.worsening / 2)
            levels = levels or probes
            step = (
                whole if (older, newer) == (whole.older, whole.newer) else self._confirm(older, newer, whole)
            )
            if step.slower:
                found.append(step)
            else:
                misses += 1
            if step.slower and self._explains(step, whole):
                continue
            sides = [(whole.older, older), (newer, whole.newer)]
            rest = [probe for a, b in sides if a != b and (probe := self._confirm(a, b, whole)).slower]
            waiting += rest
            if found and not step.slower and not rest:
                found.append(whole)  # This range got slower gradually, with no single commit to blame.
        if not found:
            span = self._span(place, ends, levels)
            return [self._step(span, between(span))]
        parts = sorted(found + waiting, key=lambda probe: place[probe.older])
        return [step for part in parts for step in self._through_merge(self._step(part, between(part)))]

    def _narrow(self, line: Sequence[str], half: float) -> tuple[str, str, list[Probe]]:
        """Two neighbours, among the commits that run, between which half of the slowdown is reached."""
        low, high, probes = 0, len(line) - 1, list[Probe]()
        while True:
            # Broken commits tend to be adjacent, so try the middle of the longest range that has none known.
            tried = [low, *(i for i in range(low + 1, high) if line[i] in self._unusable), high]
            left, right = max(pairwise(tried), key=lambda gap: gap[1] - gap[0])
            if right - left == 1:
                return line[low], line[high], probes
            middle = (left + right) // 2
            probe = self._compare(line[0], line[middle], _threshold(half))
            if probe.unusable:
                self._unusable.add(line[middle])
                continue
            probes.append(probe)
            low, high = (low, middle) if probe.worsening > half else (middle, high)

    def _confirm(self, older: str, newer: str, whole: Probe) -> Probe:
        # The threshold is lowered, or a commit that is just over it could measure just under it and be missed.
        threshold = min(self._threshold, _threshold(whole.worsening * 2 / 3))
        probe = self._compare(older, newer, threshold)
        if probe.verdict is Verdict.INCONCLUSIVE and probe.worsening > whole.worsening / 2:
            return self._compare(older, newer, threshold)
        return probe

    def _explains(self, step: Probe, whole: Probe) -> bool:
        noise = min(whole.worsening / 4, math.hypot(step.margin, whole.margin))
        return whole.worsening - step.worsening <= max(math.log1p(self._threshold), noise)

    def _span(self, place: dict[str, int], ends: Probe, levels: Sequence[Probe]) -> Probe:
        """For a gradual slowdown, the shortest range of commits that is confirmed to hold all of it."""
        before = [p.newer for p in levels if p.worsening < _FLAT * ends.worsening]
        after = [p.newer for p in levels if p.worsening > (1 - _FLAT) * ends.worsening]
        older = max(before, key=place.__getitem__, default=ends.older)
        newer = min(after, key=place.__getitem__, default=ends.newer)
        if (older, newer) == (ends.older, ends.newer):
            return ends
        span = self._confirm(older, newer, ends)
        return span if span.slower and self._explains(span, ends) else ends

    def _step(self, probe: Probe, line: Sequence[str]) -> Culprit:
        hidden = len(line) > 2 and self._unusable.issuperset(line[1:-1])
        return Culprit(**dict(probe), suspects=list(line[1:]), hidden=hidden)

    def _through_merge(self, step: Culprit) -> list[Culprit]:
        """The merge itself is to blame unless the slowdown is already there on a branch that it merges."""
        for line in self._branches(step.older, step.newer) if len(step.suspects) == 1 else ():
            ends = self._confirm(line[0], line[-1], step)
            if ends.slower and ends.worsening > step.worsening / 2:
                return [
                    inner.model_copy(update={"merged_by": step.newer}) for inner in self.steps(line, ends)
                ]
        return [step]


def _threshold(worsening: float) -> float:
    return math.expm1(min(worsening, 50))  # A value judged by its difference can be large enough to overflow.
