"""Groups the changes that one line saw by their cause."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from abreast import store
from abreast.history.model import CaseChange, Kind
from abreast.history.recovery import FollowedChange, follow
from abreast.history.rules import CaseRule
from abreast.history.table import Change, Table
from abreast.model import Outcome, Run

_NEAR = 3
"""Changes this many measured commits apart, or fewer, can have one cause whichever benchmarks they are in."""


@dataclass(frozen=True)
class Sighting:
    """One cause, as one line saw it. The fields mean what those of `Event` mean."""

    kind: Kind
    line: str
    previous: str
    commit: str
    bounds: tuple[str, str]
    cases: list[CaseChange]


@dataclass
class _Group:
    members: list[FollowedChange] = field(default_factory=list)
    """The first is the one whose commit is known most exactly."""
    columns: set[int] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)


def find_sightings(
    table: Table, changes: Sequence[Change], rules: Sequence[CaseRule], line: str, position: Mapping[str, int]
) -> list[Sighting]:
    by_case = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.after):
        by_case[change.column].append(change)
    reported = [
        followed
        for column, own in by_case.items()
        for followed in follow(own, math.log1p(rules[column].threshold))
        if _is_reported(followed.change, rules[column], position[table.commits[followed.change.before].hash])
    ]
    last_rows = len(table.commits) - 1 - np.isfinite(table.values[::-1]).argmax(axis=0)
    return [
        _sighting(table, group.members, rules, line, last_rows.tolist()) for group in _group(table, reported)
    ]


def _is_reported(change: Change, rule: CaseRule, previous: int) -> bool:
    low, high = change.comparison.low, change.comparison.high
    could_be_nothing = low is not None and high is not None and low <= 1 <= high
    return previous >= rule.first and abs(change.size) >= rule.report_from and not could_be_nothing


def _group(table: Table, changes: list[FollowedChange]) -> list[_Group]:
    groups: list[_Group] = []
    at: dict[int, list[_Group]] = defaultdict(list)
    for followed in sorted(
        changes, key=lambda f: (f.change.window[1] - f.change.window[0], -abs(f.change.size))
    ):
        change = followed.change
        module = table.cases[change.column].benchmark.partition(".")[0]
        last = len(table.commits) if change.gradual else change.window[1]
        near = [
            g
            for row in range(change.window[0] + 1, last + 1)
            for g in at.get(row, ())
            if _fits(g, change, module)
        ]
        group = min(near, key=lambda g: abs(g.members[0].change.after - change.after), default=_Group())
        if not group.members:
            groups.append(group)
            at[change.after].append(group)
        group.members.append(followed)
        group.columns.add(change.column)
        group.modules.add(module)
    return groups


def _fits(group: _Group, change: Change, module: str) -> bool:
    """Whether a change can have the same cause as a group that lies within its range."""
    lead = group.members[0].change
    if lead.size * change.size < 0 or lead.gradual != change.gradual or change.column in group.columns:
        return False
    if change.gradual:
        shared = min(lead.after, change.after) - max(lead.before, change.before)
        return 2 * shared >= change.after - change.before
    if abs(change.after - lead.after) > _NEAR or (change.source and change.before < lead.before):
        # Noise, or runs that skip commits, place this change only roughly. So it joins only a group with a
        # benchmark of its own module or, in plain results, a group that is already large.
        return module in group.modules or (len(group.members) >= 3 and not change.source)
    return True


def _sighting(
    table: Table, members: list[FollowedChange], rules: Sequence[CaseRule], line: str, last_rows: list[int]
) -> Sighting:
    lead, commits = members[0].change, table.commits
    rows, bounds = (lead.before, lead.after), lead.window
    if lead.gradual:
        rows = bounds = min(f.change.before for f in members), max(f.change.after for f in members)
    explained = _explanations(table, [followed.change for followed in members])

    def case(followed: FollowedChange) -> CaseChange:
        change, rule = followed.change, rules[followed.change.column]
        fields = {**change.comparison.__dict__, **explained.get(change.column, {})}
        return CaseChange(
            **fields,
            line=line,
            previous=commits[change.before].hash,
            commit=commits[change.after].hash,
            size=abs(change.size),
            left=followed.left,
            recovered=None if followed.undone is None else commits[followed.undone].hash,
            last_measured=commits[last_rows[change.column]].hash,
            paired=change.paired,
            doubtful=not change.paired and _is_doubtful(followed, math.log1p(rule.threshold)),
        )

    return Sighting(
        kind=Kind.IMPROVEMENT if lead.size < 0 else Kind.CREEP if lead.gradual else Kind.REGRESSION,
        line=line,
        previous=commits[rows[0]].hash,
        commit=commits[rows[1]].hash,
        bounds=(commits[bounds[0]].hash, commits[bounds[1]].hash),
        cases=list(map(case, members)),
    )


def _is_doubtful(followed: FollowedChange, smallest: float) -> bool:
    """Runners drift by a few percent in ways that unpaired results cannot tell from the code."""
    comparison = followed.change.comparison
    if not (comparison.low and comparison.high):
        return False
    size, margin = followed.left or abs(followed.change.size), math.log(comparison.high / comparison.low) / 2
    return size - margin < 2 * smallest and size < 4 * smallest


def _explanations(table: Table, changes: Sequence[Change]) -> dict[int, dict[str, object]]:
    """For each column that has them, the fields of its stored outcome that say where the time went."""
    runs: dict[object, dict[str, Outcome]] = {}
    found: dict[int, dict[str, object]] = {}
    for change in changes:
        if change.source and (name := table.cases[change.column].name) in change.source.explained:
            if change.source not in runs:
                runs[change.source] = {c.name: c.previous for c in store.load(Run, change.source.path).cases}
            keys = ("hotspots", "first_call", "changed_functions")
            found[change.column] = {key: getattr(runs[change.source][name], key) for key in keys}
    return found
