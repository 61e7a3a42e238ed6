"""Turns the two sides' profiles into ranked rows and the frames of a flame graph."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from scipy.special import stdtrit

from abreast.commands.explain.model import Frame, ProfileRow, most_recounted
from abreast.commands.explain.profiles import Profile
from abreast.commands.explain.sources import Place, Sources

_MOST_ROWS = 100
_MOST_RECOUNTED = 25
_THINNEST = 0.001
# The chance that noise alone takes a row past its limit. A profile has many rows that the diff does not touch and
# whose counts are the same, and the time is the only evidence against those, so it has to be much clearer.
_CHANCE_IF_SUSPECT = 0.2
_CHANCE_OTHERWISE = 0.01


@dataclass
class _Sum:
    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])
    runs: list[float] = field(default_factory=lambda: [0.0, 0.0])
    with_calls: bool = False


def by_line(
    profiles: Sequence[Profile], sources: Sources, repeats: Sequence[Sequence[Profile]] = ()
) -> list[ProfileRow]:
    """`repeats` are separate estimates of `profiles`, which give each row its noise."""
    return _ranked(*(_line_sums(each, sources) for each in (profiles, *repeats)))


def by_function(
    profiles: Sequence[Profile], sources: Sources, repeats: Sequence[Sequence[Profile]] = ()
) -> list[ProfileRow]:
    return _ranked(*(_function_sums(each, sources) for each in (profiles, *repeats)))


def _line_sums(profiles: Sequence[Profile], sources: Sources) -> dict[Place, _Sum]:
    """A library's time goes to the project's line that called it.

    An edit that calls old code is a cause too, so the nearest edited line above also gets the time.
    """
    calls: dict[tuple[Place, Place], _Sum] = defaultdict(_Sum)
    sums: dict[Place, _Sum] = defaultdict(_Sum)
    for side, profile in enumerate(profiles):
        for stack, cost in profile.items():
            places = [sources.line(side, *frame) for frame in stack]
            own = [place for place in places if place.line] or places[-1:]
            sums[own[-1]].seconds[side] += cost.seconds
            if own[-1] is places[-1]:
                sums[own[-1]].runs[side] += cost.runs
            edit = next((place for place in reversed(own) if place.touched), own[-1])
            if edit != own[-1]:
                calls[edit, own[-1]].seconds[side] += cost.seconds
    for (edit, callee), call in calls.items():
        # A rewritten call is not blamed for time that the old call spent in the same place.
        net = sums[callee].seconds[1] - sums[callee].seconds[0]
        change = statistics.median([0.0, net, call.seconds[1] - call.seconds[0]])
        sums[edit].seconds[0] += max(call.seconds) - max(change, 0)
        sums[edit].seconds[1] += max(call.seconds) + min(change, 0)
        sums[edit].with_calls = True
    return sums


def _function_sums(profiles: Sequence[Profile], sources: Sources) -> dict[Place, _Sum]:
    sums: dict[Place, _Sum] = defaultdict(_Sum)
    for side, profile in enumerate(profiles):
        for [frame], cost in profile.items():
            place = sources.function(side, *frame)
            sums[place].seconds[side] += cost.seconds
            if not (place.line and frame[2].startswith("<")):  # A comprehension is part of its function.
                sums[place].runs[side] += cost.runs
    return sums


def _ranked(sums: dict[Place, _Sum], *repeats: dict[Place, _Sum]) -> list[ProfileRow]:
    """The largest changes of time or of count, from the largest rise to the largest fall."""
    rows = [
        ProfileRow(
            what=place.text or place.function,
            where=place.where,
            function=place.function if place.text else "",
            touched=place.touched,
            removed=place.removed,
            with_calls=total.with_calls,
            seconds=total.seconds[1] - total.seconds[0],
            base=total.seconds[0],
            head=total.seconds[1],
            base_count=round(total.runs[0], 2),
            head_count=round(total.runs[1], 2),
        )
        for place, total in sums.items()
    ]
    rows = [
        _with_noise(row, [repeat.get(place, _Sum()) for repeat in repeats])
        for row, place in zip(rows, sums, strict=True)
    ]
    by_time = sorted(rows, key=lambda row: (not row.stands_out, -abs(row.seconds)))
    once_each = {id(row): row for row in (*most_recounted(by_time)[:_MOST_RECOUNTED], *by_time)}
    return sorted(list(once_each.values())[:_MOST_ROWS], key=lambda row: -row.seconds)


def _with_noise(row: ProfileRow, repeats: Sequence[_Sum]) -> ProfileRow:
    """The noise is the half-width of a Student's t interval over the repeats."""
    if len(repeats) < 2:
        return row
    changes = [repeat.seconds[1] - repeat.seconds[0] for repeat in repeats]
    chance = _CHANCE_IF_SUSPECT if row.touched or row.recounted else _CHANCE_OTHERWISE
    error = statistics.stdev(changes) / math.sqrt(len(changes))
    return row.model_copy(update={"noise": float(stdtrit(len(changes) - 1, 1 - chance / 2)) * error})


def frames(profiles: Sequence[Profile], sources: Sources) -> list[Frame]:
    """Callers come before what they call. Frames too thin to see are left out."""
    sums: dict[tuple[Place, ...], _Sum] = defaultdict(_Sum)
    for side, profile in enumerate(profiles):
        for stack, cost in profile.items():
            path: tuple[Place, ...] = ()
            for place in (sources.line(side, *frame) for frame in stack):
                if path[-1:] != (place,):
                    path += (place,)
                    sums[path].seconds[side] += cost.seconds
    least = [_THINNEST * sum(cost.seconds for cost in profile.values()) for profile in profiles]
    wide = [path for path, total in sums.items() if any(total.seconds[i] > least[i] for i in range(2))]
    wide.sort(key=lambda path: [(place.file, place.line, place.function, place.removed) for place in path])
    index = {path: i for i, path in enumerate(wide)}
    return [
        Frame(
            parent=index.get(path[:-1]),
            function=path[-1].function,
            where=path[-1].where,
            text=path[-1].text,
            touched=path[-1].touched,
            base=sums[path].seconds[0],
            head=sums[path].seconds[1],
        )
        for path in wide
    ]
