"""Gathers the changes of single cases into events: one for each cause."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abreast import store
from abreast.history.model import Event, Kind, Status
from abreast.history.table import Change, Table
from abreast.model import Case, Comparison, Hotspot, Run
from abreast.summary import causes

Triage = Callable[[str, str, Sequence[tuple[Case, float]]], str | None]
"""Given an event's commit, its previous commit and its cases' severities: why it is accepted, if it is."""


@dataclass(frozen=True)
class _Fate:
    change: Change
    undone: int | None = None
    """The row at which the case was back."""


def find_events(
    table: Table,
    changes: Sequence[Change],
    threshold: float,
    line: str,
    position: dict[str, int],
    triage: Triage | None,
) -> list[Event]:
    by_case = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.after):
        by_case[change.column].append(change)
    fates = [fate for own in by_case.values() for fate in _follow(own, math.log1p(threshold))]
    events = [_event(table, group, line, position, triage) for group in _group(table, fates)]
    return sorted(events, key=lambda event: -position[event.commit])


def _follow(changes: list[Change], smallest: float) -> list[_Fate]:
    """One case's changes, with when each was undone. A fix is told with the regression that it ends."""
    fates: list[_Fate] = []
    standing: dict[int, float] = {}
    total = 0.0
    for change in changes:
        total += change.size
        repaid = 0.0
        for index, before in list(standing.items()):
            size = fates[index].change.size
            # Back within the threshold, or nearly all the way for a large change; never by only half.
            allowed = min(abs(size) / 2, max(smallest, min(abs(size) / 4, 0.1)))
            left = (total - before) * math.copysign(1, size)
            if size > 0:  # A fix can measure smaller than its regression did. The anchor then shows it whole.
                left = min(left, change.levels[1] - fates[index].change.levels[0])
            if size * change.size < 0 and left < allowed:
                fates[index] = _Fate(fates[index].change, change.after)
                repaid += max(size, 0)
                del standing[index]
        if not repaid or -change.size - repaid > max(smallest, repaid / 4):
            standing[len(fates)] = total - change.size - repaid
            fates.append(_Fate(change))
    return fates


def _group(table: Table, fates: list[_Fate]) -> list[list[_Fate]]:
    """The first of each group is the one that is placed most exactly."""
    groups: list[list[_Fate]] = []
    at: dict[int, list[list[_Fate]]] = defaultdict(list)
    for fate in sorted(fates, key=lambda f: (f.change.window[1] - f.change.window[0], -abs(f.change.size))):
        change = fate.change
        near = [
            group
            for row in range(change.window[0] + 1, change.window[1] + 1 + change.gradual * len(table.commits))
            for group in at.get(row, ())
            if _same_cause(table, group, change)
        ]
        if near:
            min(near, key=lambda group: abs(group[0].change.after - change.after)).append(fate)
        else:
            groups.append([fate])
            at[change.after].append(groups[-1])
    return groups


def _same_cause(table: Table, group: list[_Fate], change: Change) -> bool:
    lead = group[0].change
    if lead.size * change.size < 0 or lead.gradual != change.gradual:
        return False
    if change.gradual:
        shared = min(lead.after, change.after) - max(lead.before, change.before)
        fits = 2 * shared >= change.after - change.before
    elif abs(change.after - lead.after) > 3 or (change.source and change.before < lead.before):
        # Placed only roughly, through noise or by a slower tier: the same cause only if it is akin.
        module = table.cases[change.column].benchmark.partition(".")[0]
        fits = any(table.cases[f.change.column].benchmark.partition(".")[0] == module for f in group)
        fits |= len(group) >= 3 and not change.source
    else:
        fits = True
    return fits and all(fate.change.column != change.column for fate in group)


def _event(
    table: Table, group: list[_Fate], line: str, position: dict[str, int], triage: Triage | None
) -> Event:
    lead = group[0].change
    group = sorted(group, key=lambda fate: -abs(fate.change.size))
    hashes = [commit.hash for commit in table.commits]
    rows = (lead.before, lead.after)
    if lead.gradual:
        rows = min(f.change.before for f in group), max(f.change.after for f in group)
    previous, commit = hashes[rows[0]], hashes[rows[1]]
    good, bad = (previous, commit) if lead.gradual else (hashes[row] for row in lead.window)
    undone = [fate.undone for fate in group if fate.undone is not None]
    recovered = hashes[max(undone)] if len(undone) == len(group) else None
    cases = [
        fate.change.comparison.model_copy(update={"reason": f"back since {hashes[fate.undone][:7]}"})
        if fate.undone is not None and not recovered
        else fate.change.comparison
        for fate in group
    ]
    kind = Kind.IMPROVEMENT if lead.size < 0 else Kind.CREEP if lead.gradual else Kind.REGRESSION
    reason = None
    if triage and kind is not Kind.IMPROVEMENT and not recovered:
        left = [case for case, fate in zip(cases, group, strict=True) if fate.undone is None]
        reason = triage(bad, good, [(case, case.severity) for case in left])
    return Event(
        kind=kind,
        status=Status.RECOVERED if recovered else Status.OPEN if reason is None else Status.ACCEPTED,
        commit=commit,
        previous=previous,
        cases=cases,
        scope=causes.describe(cases, table.cases),
        line=line,
        span=position[commit] - position[previous],
        recovered=recovered,
        lasted=position[recovered] - position[commit] if recovered else None,
        reason=reason,
        hotspots=_hotspots(table, [fate.change for fate in group]),
        suspects=None if (good, bad) == (previous, commit) else (good, bad),
    )


def _hotspots(table: Table, changes: list[Change]) -> list[Hotspot]:
    for change in changes:
        if change.source and (name := table.cases[change.column].name) in change.source.explained:
            cases = store.load(Run, change.source.path).cases
            return next(case.previous.hotspots for case in cases if case.name == name)
    return []


def across_lines(events: Sequence[Event], position: dict[str, int], among: Sequence[Case]) -> list[Event]:
    """One event where several lines, such as two versions of Python, saw the same cases move together."""

    def reach(event: Event) -> tuple[int, int]:
        good, bad = event.bounds
        return position[good], position[bad]

    merged: list[Event] = []
    holding: dict[tuple[Kind, str], list[int]] = defaultdict(list)
    for event in sorted(events, key=lambda event: reach(event)[1] - reach(event)[0]):
        start, end = reach(event)
        keys = {(event.kind, case.benchmark) for case in event.cases}
        twins = (
            index
            for index in sorted({index for key in keys for index in holding[key]})
            if max(start, reach(merged[index])[0]) < min(end, reach(merged[index])[1]) + bool(event.suspects)
            and event.line not in (merged[index].line, *merged[index].also)
        )
        index = next(twins, len(merged))
        if index == len(merged):
            merged.append(event)
        else:
            merged[index] = _join(merged[index], event, among)
        for key in keys:
            holding[key].append(index)
    return merged


def _join(first: Event, second: Event, among: Sequence[Case]) -> Event:
    names = {case.name for case in first.cases}
    cases: list[Comparison] = first.cases + [case for case in second.cases if case.name not in names]
    cases.sort(key=lambda case: -abs(math.log(case.severity)))
    worst = min(first, second, key=lambda event: list(Status).index(event.status))
    return replace(
        first,
        cases=cases,
        scope=causes.describe(cases, among),
        also=(*first.also, second.line),
        status=worst.status,
        recovered=worst.recovered,
        lasted=worst.lasted,
        reason=worst.reason,
    )
