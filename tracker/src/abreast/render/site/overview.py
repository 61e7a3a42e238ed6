"""What the site shows of each benchmark until the reader chooses: which case, and between which commits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abreast.history.model import Commit, History, Line, Series
from abreast.render.site import links
from abreast.render.site.sparkline import Sparkline, sparkline


@dataclass(frozen=True)
class Movement:
    """One case between two indices of its line. Whether that is better or worse is for static/change.js to say."""

    series: Series
    first: int
    last: int

    @property
    def clarity(self) -> float:
        """How far the change, in either direction, exceeds its margin."""
        series, ends = self.series, [self.first, self.last]
        if self.first == self.last or series.linear:
            return -math.inf if self.first == self.last else -1.0
        margin = math.hypot(*series.margin[ends])
        return abs(math.log(series.level[self.last] / series.level[self.first])) - (
            margin if margin >= 0 else 1
        )


@dataclass(frozen=True)
class OverviewRow:
    """A benchmark, shown by one case, because a median over its cases would hide one slow dtype."""

    name: str
    line: Line
    cases: int
    series: Series
    moved: Movement | None
    """None if the case has no value."""
    gflops: float | None
    """The best of its cases."""
    open_events: int

    @property
    def since(self) -> Commit | None:
        return self.line.commits[self.moved.first] if self.moved else None

    @property
    def sparkline(self) -> Sparkline:
        return sparkline(self.series.level[max(self.series.breaks, default=0) :])

    @property
    def href(self) -> str:
        view = {"line": self.line.label}
        if self.moved and self.moved.first < self.moved.last:
            ends = (self.line.commits[index].hash for index in (self.moved.first, self.moved.last))
            view |= zip(("base", "head"), map(links.short, ends), strict=True)
        return links.case(self.series.case, **view)


def last_release(line: Line) -> int:
    """The index of the last tagged commit before the newest, or else 0."""
    return max((index for index, commit in enumerate(line.commits[:-1]) if commit.tags), default=0)


def default_range(line: Line, group: Sequence[Series], share: float) -> tuple[int, int]:
    """The two commits that a comparison of these cases starts with.

    The second is the newest with a value. The first is the earliest, since the last release if possible, at which
    `share` of the cases that can be compared with the second at all can be compared with it.
    """
    current = [series for series in group if not series.retired] or group
    known = np.array([np.isfinite(series.level) for series in current], bool).reshape(-1, len(line.commits))
    head = int(max(np.flatnonzero(known.any(axis=0)), default=len(line.commits) - 1))
    for row, series in zip(known, current, strict=True):
        row[: max((at for at in series.breaks if at <= head), default=0)] = False
    counts = known[known[:, head], :head].sum(axis=0)
    usable = np.flatnonzero(counts >= max(1, share * counts.max(initial=0)))
    since_release = usable[usable >= last_release(line)]
    return int(
        since_release[0] if len(since_release) else usable[-1] if len(usable) else max(head - 1, 0)
    ), head


def by_benchmark(line: Line) -> dict[str, list[Series]]:
    groups = defaultdict(list)
    for series in line.series:
        groups[series.case.benchmark].append(series)
    return groups


def rows_of(line: Line, start: int) -> dict[str, OverviewRow]:
    """Each benchmark by its worst open case, or else by the case that has most clearly moved since `start`."""
    worst: dict[str, str] = {}
    open_events: dict[str, int] = defaultdict(int)
    urgent = [event for event in line.events if event.needs_attention]
    for case in sorted((case for event in urgent for case in event.leading), key=lambda case: case.rank):
        worst.setdefault(case.benchmark, case.name)
    for event in urgent:
        for name in {case.benchmark for case in event.leading}:
            open_events[name] += 1
    rows = {}
    for name, group in by_benchmark(line).items():
        current = [series for series in group if not series.retired] or group
        movements = [moved for series in current if (moved := _movement(series, start))]
        moved = max(movements, key=lambda m: (m.series.case.name == worst.get(name), m.clarity), default=None)
        rates = [
            m.series.flops / float(m.series.level[m.last]) / 1e9
            for m in movements
            if m.series.flops and m.series.level[m.last] and m.series.benchmark.unit == "seconds"
        ]
        series = moved.series if moved else current[0]
        rows[name] = OverviewRow(
            name, line, len(current), series, moved, max(rates, default=None), open_events[name]
        )
    return rows


def rows_by_line(history: History) -> tuple[Commit, dict[str, dict[str, OverviewRow]]]:
    """The commit that the table of benchmarks compares with, and each line's rows."""
    first = history.lines[0]
    reference = first.commits[default_range(first, first.series, share=0.5)[0]]
    position = {commit.hash: index for index, commit in enumerate(history.commits)}
    starts = [
        sum(position[c.hash] < position[reference.hash] for c in line.commits) for line in history.lines
    ]
    return reference, {
        line.label: rows_of(line, start) for line, start in zip(history.lines, starts, strict=True)
    }


def table(rows: dict[str, dict[str, OverviewRow]]) -> list[OverviewRow]:
    """One row for each benchmark, from the first line with an open event for it, or else with a value."""
    candidates = defaultdict(list)
    for own in rows.values():
        for name, row in own.items():
            candidates[name].append(row)
    chosen = (
        max(own, key=lambda row: (row.open_events > 0, row.moved is not None)) for own in candidates.values()
    )
    return sorted(chosen, key=lambda row: (not row.open_events, row.series.retired, row.name))


def _movement(series: Series, start: int) -> Movement | None:
    known = np.flatnonzero(np.isfinite(series.level))
    if not len(known):
        return None
    last = int(known[-1])
    first = max([start if start < last else 0, *(at for at in series.breaks if at <= last)])
    return Movement(series, int(known[known >= first][0]), last)
