"""Makes one event of each cause, however many lines saw it, and ranks the events."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from abreast.history.branch import first_parent_range
from abreast.history.model import CaseChange, Commit, Event, Kind, Status
from abreast.history.rules import Triage
from abreast.history.sightings import Sighting
from abreast.model import Case
from abreast.summary import causes


def make_events(
    sightings: Sequence[Sighting], commits: Sequence[Commit], cases: Sequence[Case], triage: Triage | None
) -> list[Event]:
    """Those that need attention come first, worst first. The rest follow, newest first."""
    position = {commit.hash: index for index, commit in enumerate(commits)}
    siblings = defaultdict(list)
    for case in cases:
        siblings[case.benchmark].append(case)
    events = [_event(own, commits, position, siblings, triage) for own in _across_lines(sightings, position)]
    events.sort(key=lambda event: -position[event.commit])
    return [
        *sorted((event for event in events if event.needs_attention), key=lambda event: event.worst.rank),
        *(event for event in events if not event.needs_attention),
    ]


def _across_lines(sightings: Sequence[Sighting], position: Mapping[str, int]) -> list[list[Sighting]]:
    """Joins the sightings in which several lines, such as two versions of Python, saw one benchmark move."""

    def extent(sighting: Sighting) -> tuple[int, int]:
        return position[sighting.bounds[0]], position[sighting.bounds[1]]

    joined: list[list[Sighting]] = []
    holding: dict[tuple[Kind, str], list[int]] = defaultdict(list)
    for sighting in sorted(sightings, key=lambda s: (extent(s)[1] - extent(s)[0], -position[s.commit])):
        start, end = extent(sighting)
        # Ranges must overlap. One that noise has blurred need only touch the other.
        slack = sighting.bounds != (sighting.previous, sighting.commit)
        keys = {(sighting.kind, case.benchmark) for case in sighting.cases}
        matches = (
            index
            for index in sorted({index for key in keys for index in holding[key]})
            if max(start, extent(joined[index][0])[0]) < min(end, extent(joined[index][0])[1]) + slack
            and all(other.line != sighting.line for other in joined[index])
        )
        index = next(matches, len(joined))
        if index == len(joined):
            joined.append([])
        joined[index].append(sighting)
        for key in keys:
            holding[key].append(index)
    return joined


def _event(
    sightings: list[Sighting],
    commits: Sequence[Commit],
    position: Mapping[str, int],
    siblings: Mapping[str, list[Case]],
    triage: Triage | None,
) -> Event:
    first = sightings[0]
    good, bad = first_parent_range(commits, *(position[commit] for commit in first.bounds))
    seen = _share_recoveries([case for sighting in sightings for case in sighting.cases], position)
    if triage and first.kind is not Kind.IMPROVEMENT:
        seen = [
            case
            if case.recovered
            else case.model_copy(update={"accepted": triage(bad, good, [(case, case.severity)])})
            for case in seen
        ]
    cases: dict[str, CaseChange] = {}
    for case in sorted(seen, key=lambda case: case.rank):
        cases.setdefault(case.name, case)
    status = next(iter(cases.values())).status
    leading = [case for case in cases.values() if case.status is status]
    among = [case for name in dict.fromkeys(case.benchmark for case in leading) for case in siblings[name]]
    ends = [position[case.recovered] for case in seen if case.recovered]
    recovered = commits[max(ends)].hash if status is Status.RECOVERED else None
    return Event(
        kind=first.kind,
        commit=first.commit,
        previous=first.previous,
        cases=list(cases.values()),
        seen=seen,
        scope=causes.describe(leading, among),
        lines=tuple(sighting.line for sighting in sightings),
        first_parent_bounds=(good, bad),
        span=position[first.commit] - position[first.previous],
        recovered=recovered,
        lasted=position[recovered] - position[first.commit] if recovered else None,
        suspects=None if first.bounds == (first.previous, first.commit) else first.bounds,
    )


def _share_recoveries(seen: list[CaseChange], position: Mapping[str, int]) -> list[CaseChange]:
    """A line that stopped measuring a case before its fix learns of the fix from a line that went on."""
    fixes = {case.name: case.recovered for case in seen if case.recovered}
    return [
        case.model_copy(update={"recovered": fix, "left": 0.0})
        if not case.recovered
        and (fix := fixes.get(case.name))
        and position[fix] > position[case.last_measured]
        else case
        for case in seen
    ]
