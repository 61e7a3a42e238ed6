"""Turns the two sides' profiles into ranked rows and the frames of a flame graph."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from abreast.commands.explain.model import Frame, Row
from abreast.commands.explain.profiles import Profile
from abreast.commands.explain.sources import Place, Sources

_MOST_ROWS = 100
_THINNEST = 0.001


@dataclass
class _Sum:
    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])
    runs: list[float] = field(default_factory=lambda: [0.0, 0.0])
    with_calls: bool = False


def by_line(profiles: Sequence[Profile], sources: Sources) -> list[Row]:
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
    return _ranked(sums)


def by_function(profiles: Sequence[Profile], sources: Sources) -> list[Row]:
    sums: dict[Place, _Sum] = defaultdict(_Sum)
    for side, profile in enumerate(profiles):
        for [frame], cost in profile.items():
            place = sources.function(side, *frame)
            sums[place].seconds[side] += cost.seconds
            if not (place.line and frame[2].startswith("<")):  # A comprehension is part of its function.
                sums[place].runs[side] += cost.runs
    return _ranked(sums)


def _ranked(sums: dict[Place, _Sum]) -> list[Row]:
    """The largest changes either way, from the largest rise to the largest fall."""
    rows = [
        Row(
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
    largest = sorted(rows, key=lambda row: -abs(row.seconds))[:_MOST_ROWS]
    return sorted(largest, key=lambda row: -row.seconds)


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
