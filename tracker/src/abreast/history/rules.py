"""Which changes a history reports: the config's thresholds and first commits, and the user's selection."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from abreast.model import DEFAULT_THRESHOLD, Case

Triage = Callable[[str, str, Sequence[tuple[Case, float]]], str | None]
"""Takes a range's last commit, the commit before it, and cases with their severities.

Returns the reason why those slowdowns are accepted, or None.
"""

_LEAST_THRESHOLD = 0.001


@dataclass(frozen=True)
class CaseRule:
    threshold: float
    """The smallest change that counts, as a fraction."""
    search_for: float
    """The smallest change to detect, as a logarithm. A fix in small steps must be seen under a high threshold."""
    report_from: float
    """The smallest change to report, as a logarithm."""
    first: float
    """The position of the commit after which changes are reported. Infinite if none are."""


@dataclass(frozen=True)
class HistoryRules:
    threshold: float = DEFAULT_THRESHOLD
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """asv's `regressions_thresholds`."""
    first_commits: Mapping[str, str | None] = field(default_factory=dict)
    """asv's `regressions_first_commits`, with hashes in place of tags."""
    branch: str = ""
    patterns: Sequence[str] = ()
    """Those of `-b`."""
    triage: Triage | None = None

    def for_case(self, case: Case, full_values: Mapping[str, str], position: Mapping[str, int]) -> CaseRule:
        """As in asv, regexes match the start of `benchmark(repr, repr)@branch`, and the largest value wins."""
        values = ", ".join(full_values.get(value, value) for value in case.params.values())
        name = (
            case.benchmark
            + (f"({values})" if case.params else "")
            + (f"@{self.branch}" if self.branch else "")
        )
        own = max((value for regex, value in self.thresholds.items() if re.match(regex, name)), default=None)
        firsts = [
            math.inf if commit is None else _position_of(commit, position)
            for regex, commit in self.first_commits.items()
            if re.match(regex, name)
        ]
        threshold = self.threshold if own is None else max(own, _LEAST_THRESHOLD)
        search_for = math.log1p(min(threshold, self.threshold))
        return CaseRule(threshold, search_for, math.log1p(own or 0), max(firsts, default=0))


def _position_of(commit: str, position: Mapping[str, int]) -> int:
    """That of a hash, which may be abbreviated. A commit that is not on this branch sets no limit."""
    if commit in position:
        return position[commit]
    return next((index for known, index in position.items() if known.startswith(commit)), 0)
