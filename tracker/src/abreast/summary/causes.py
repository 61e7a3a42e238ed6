"""Groups changed cases into causes, and says from the data which parameter values each one hits."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from abreast.case_names import C
from abreast.model import Case, Comparison, Verdict, plain

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_NAMED = 4
_LIKE_SIZED = 1.25

Changed = TypeVar("Changed", bound=Comparison)


@dataclass(frozen=True)
class Scope:
    """A set of cases, in words and as `-b` patterns."""

    title: str
    """The benchmark, or the few that there are."""
    where: str
    """Such as "float16, channels >= 64". Empty when no parameter value sets these cases apart."""
    patterns: list[str]
    """Together they select exactly these cases."""


@dataclass(frozen=True)
class Cause:
    verdict: Verdict
    scope: Scope
    cases: list[Comparison]
    """Worst first."""

    @property
    def worst(self) -> Comparison:
        """The case that changed most, which titles and ranks the cause. For a speed-up, that is the best."""
        return self.cases[0]


def rank(
    case: Comparison, severity: float | None = None, recovered: bool = False, doubtful: bool = False
) -> tuple[object, ...]:
    """The sort key by which every report orders cases, and then groups by their first case.

    The worst harm that is still open comes first. A history gives the `severity` that is left after later changes.
    """
    severity = case.severity if severity is None else severity
    size = severity if case.verdict is Verdict.FASTER else -severity
    return recovered, case.accepted is not None, doubtful, not case.probably_slower, size


def describe(hit: Sequence[Case], among: Sequence[Case]) -> Scope:
    """The scope of `hit`, given all the cases that were measured."""
    return _scope(hit, _by_benchmark(among))


def _scope(hit: Sequence[Case], whole: Mapping[str, Sequence[Case]]) -> Scope:
    groups = _by_benchmark(hit)
    names = list(groups)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    patterns = []
    for name, cases in groups.items():
        if len(cases) > 1 and len(cases) == len(whole[name]):
            patterns.append(rf"^{re.escape(name)}\(")
        else:
            patterns += [case.name for case in cases]
    siblings = [case for name in names for case in whole[name]]
    return Scope(", ".join(names[:_MOST_NAMED]) + more, _where(hit, siblings), patterns)


def group(cases: Sequence[Comparison], verdict: Verdict) -> list[Cause]:
    """The causes behind one verdict, worst first.

    Cases that did not run are one cause when they give one reason. Changed cases are one cause within a
    benchmark, and across benchmarks when the same parameter values are hit or they share a module.
    """
    whole = _by_benchmark(cases)
    buckets: dict[tuple[str | None, ...], list[Comparison]] = defaultdict(list)
    for name, hit in _by_benchmark([case for case in cases if case.verdict is verdict]).items():
        where = _where(hit, whole[name])
        for case in hit:
            changed = verdict in (Verdict.SLOWER, Verdict.FASTER, Verdict.INCONCLUSIVE, Verdict.UNCHANGED)
            key = (where or name.partition(".")[0], case.unit) if changed else (case.reason,)
            if verdict is Verdict.INCONCLUSIVE:  # These have no cause, so they are grouped by what is known.
                key = (str(case.probably_slower), str(case.unmeasured))
            buckets[(*key, case.accepted)].append(case)
    causes = [Cause(verdict, _scope(hit, whole), sorted(hit, key=rank)) for hit in buckets.values()]
    return sorted(causes, key=lambda cause: rank(cause.worst))


def like_sized(cases: Sequence[Changed]) -> list[list[Changed]]:
    """Splits slowdowns, worst first, so that one bound can accept each group without hiding much more harm."""
    groups: list[list[Changed]] = []
    for case in sorted(cases, key=lambda case: -case.severity):
        if not groups or groups[-1][0].severity > _LIKE_SIZED * case.severity:
            groups.append([])
        groups[-1].append(case)
    return groups


def _by_benchmark(cases: Sequence[C]) -> dict[str, list[C]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.benchmark].append(case)
    return groups


def _where(hit: Sequence[Case], siblings: Sequence[Case]) -> str:
    """Names the parameters that narrow `siblings` down to `hit`, the most telling first."""
    values = {
        key: {case.params[key] for case in hit}
        for key in hit[0].params
        if all(key in case.params for case in hit)
    }
    clauses = []
    while values:
        left = {key: [c for c in siblings if c.params.get(key) in values[key]] for key in values}
        key = min(left, key=lambda key: len(left[key]))
        if len(left[key]) == len(siblings):
            break
        every = {case.params[key] for case in siblings if key in case.params}
        clauses.append(_clause(key, values.pop(key), every))
        siblings = left[key]
    return ", ".join(clauses)


def _clause(key: str, hit: set[str], every: set[str]) -> str:
    if not all(_NUMBER.fullmatch(value) for value in every):
        words = " or ".join(sorted(map(plain, hit)))
        return words if all(plain(value) != value for value in hit) else f"{key} = {words}"
    ordered, chosen = sorted(every, key=float), sorted(hit, key=float)
    if len(chosen) > 1 and chosen == ordered[-len(chosen) :]:
        return f"{key} >= {chosen[0]}"
    if len(chosen) > 1 and chosen == ordered[: len(chosen)]:
        return f"{key} <= {chosen[-1]}"
    return f"{key} = {' or '.join(chosen)}"
