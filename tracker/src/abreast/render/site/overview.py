"""One row for each benchmark: how it has moved since the last release."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abreast.history.model import Commit, History, Line, Series
from abreast.model import plain
from abreast.render.site.sparkline import Sparkline, sparkline
from abreast.summary import words


class Point(NamedTuple):
    level: float
    low: float
    high: float


@dataclass(frozen=True)
class Movement:
    series: Series
    latest: float | None = None
    change: str = ""
    interval: str = ""
    distance: float = -math.inf
    """In logs. Positive where the interval excludes no change and the estimate is past the threshold."""
    worse: bool = False
    since: Commit | None = None
    """Where the case starts, if that is after the commit that the table compares with."""


@dataclass(frozen=True)
class Row:
    """A benchmark, shown by the case that most surely moved: a median would hide one slow dtype."""

    name: str
    line: str
    cases: int
    moved: Movement
    sparkline: Sparkline
    gflops: float | None
    """The best of its cases."""
    open_events: int

    @property
    def params(self) -> str:
        return ", ".join(f"{key}={plain(value)}" for key, value in self.moved.series.case.params.items())


def baseline(line: Line) -> int:
    """The last tagged commit before the newest, or else the first."""
    return max((index for index, commit in enumerate(line.commits[:-1]) if commit.tags), default=0)


def by_benchmark(line: Line) -> dict[str, list[Series]]:
    groups = defaultdict(list)
    for series in line.series:
        groups[series.case.benchmark].append(series)
    return groups


def rows(history: History) -> list[Row]:
    """Those with open events first. Each comes from the first line that has a value for it."""
    open_events: dict[str, int] = defaultdict(int)
    for event in history.events:
        for name in {case.benchmark for case in event.cases}:
            open_events[name] += event.needs_attention
    reference = history.lines[0].commits[baseline(history.lines[0])]
    found: dict[str, Row] = {}
    for line in history.lines:
        start = next((i for i, commit in enumerate(line.commits) if commit.hash == reference.hash), 0)
        for name, group in by_benchmark(line).items():
            if name in found and found[name].moved.latest is not None:
                continue
            movements = [_movement(series, line, start, reference, history.threshold) for series in group]
            moved = max(movements, key=lambda one: (one.distance, one.latest is not None))
            rates = [
                one.series.flops / one.latest / 1e9
                for one in movements
                if one.series.flops and one.latest and one.series.benchmark.unit == "seconds"
            ]
            trend = sparkline(moved.series.level[max(moved.series.breaks, default=0) :])
            found[name] = Row(
                name, line.label, len(group), moved, trend, max(rates, default=None), open_events[name]
            )
    return sorted(found.values(), key=lambda row: (not row.open_events, row.name))


def ratio_bounds(after: Point, before: Point) -> tuple[float, float]:
    """Their errors are taken as independent. static/change.js does the same for the commits a reader picks."""
    down = math.hypot(math.log(after.level / after.low), math.log(before.high / before.level))
    up = math.hypot(math.log(after.high / after.level), math.log(before.level / before.low))
    ratio = after.level / before.level
    return ratio * math.exp(-down), ratio * math.exp(up)


def _movement(series: Series, line: Line, start: int, reference: Commit, threshold: float) -> Movement:
    known = np.flatnonzero(np.isfinite(series.level))
    if not len(known):
        return Movement(series)
    last = known[-1]
    first = known[known >= min(max([start, *series.breaks]), last)][0]
    before, after = float(series.level[first]), float(series.level[last])
    if first == last:
        return Movement(series, after)
    since = None if line.commits[first].hash == reference.hash else line.commits[first]
    worse = (after > before) != series.benchmark.higher_is_better
    if before <= 0 or after <= 0:
        change = words.difference(after - before, series.benchmark.unit)
        return Movement(series, after, change, "", -1.0, worse, since)
    ratio = after / before
    if not (series.low[first] > 0 and series.low[last] > 0):
        return Movement(series, after, words.percent(ratio), "no interval", -1.0, worse, since)
    low, high = ratio_bounds(*(Point(series.level[i], series.low[i], series.high[i]) for i in (last, first)))
    interval = words.interval(ratio, low, high)
    distance = math.log(low) if ratio > 1 else -math.log(high)
    distance = min(distance, abs(math.log(ratio)) - math.log1p(threshold))
    return Movement(series, after, words.percent(ratio), interval, distance, worse, since)
