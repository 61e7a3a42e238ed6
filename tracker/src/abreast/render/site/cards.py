"""An event as the pages and the feed tell it."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

from abreast.history.model import Commit, Event, History, Kind, Series, Status
from abreast.render.site import links
from abreast.render.site.sparkline import Sparkline, sparkline
from abreast.summary import words

_LEAST_CONTEXT = 20


@dataclass(frozen=True)
class Card:
    event: Event
    commit: Commit
    previous: Commit
    recovery: Commit | None
    series: Series
    """The case that its sparkline and links show."""
    sparkline: Sparkline

    @property
    def has_grid(self) -> bool:
        return any(len(values) > 1 for values in self.series.benchmark.params.values())

    @property
    def sides(self) -> list[str]:
        return [links.short(side) for side in self.event.bounds]

    @property
    def tone(self) -> str:
        return tone(self.event)

    @property
    def status(self) -> str:
        return status(self.event)

    @property
    def title(self) -> str:
        return title(self.event)

    @property
    def updated(self) -> datetime | None:
        return (self.recovery or self.commit).date

    @property
    def history(self) -> str:
        return links.case(self.series.case, line=self.event.line, at=links.short(self.event.commit))

    @property
    def heat_map(self) -> str:
        sides = {"base": links.short(self.event.previous), "head": links.short(self.event.commit)}
        return links.benchmark(self.series.case.benchmark, {"view": "heat", "line": self.event.line, **sides})

    @property
    def reproduce(self) -> str:
        return words.command("compare", self.sides, self.event.scope.patterns)

    @property
    def narrow(self) -> str | None:
        """The command that finds the commit, where the event has several to choose from."""
        if self.event.needs_bisecting:
            return words.command("bisect", self.sides, [self.event.cases[0].name])
        return None

    @property
    def accept(self) -> str | None:
        if not self.event.needs_attention:
            return None
        commit = ["--commit", links.short(self.event.commit)]
        return words.accept_command(self.event.scope.patterns, self.event.cases, commit)


def tone(event: Event) -> str:
    if event.needs_attention:
        return "bad"
    return "good" if event.status is Status.OPEN else "past"


def status(event: Event) -> str:
    if event.kind is Kind.IMPROVEMENT:
        return "Improvement" if event.status is Status.OPEN else "Improvement, since lost"
    return f"{event.status.capitalize()} {event.kind}"


def title(event: Event) -> str:
    where = f" for {event.scope.where}" if event.scope.where else ""
    others = len({case.benchmark for case in event.cases}) - 1
    name = event.typical.benchmark + (f" and {words.plural(others, 'other benchmark')}" if others else "")
    extreme = f", up to {words.size(event.extreme, event.extreme.unit)}" if event.extreme else ""
    return f"{name} {words.change(event.typical, event.typical.unit)}{where}{extreme}"


def cards(history: History) -> list[Card]:
    """In the order of `History.events`."""
    position = {commit.hash: index for index, commit in enumerate(history.commits)}
    places = {line.label: [position[commit.hash] for commit in line.commits] for line in history.lines}
    series = {line.label: {one.case.name: one for one in line.series} for line in history.lines}

    def card(event: Event) -> Card:
        # An event that several lines saw can hold cases, and end at a commit, that its own line lacks.
        own = series[event.line]
        shown = next(own[case.name] for case in [event.typical, *event.cases] if case.name in own)
        ends = [
            position[commit] for commit in (event.previous, event.commit, event.recovered or event.commit)
        ]
        before, after, end = (bisect_left(places[event.line], index) for index in ends)
        context = max(_LEAST_CONTEXT, (end - before) // 2)
        start = max(0, before - context)
        trend = sparkline(shown.level[start : end + context], (before - start, after - start))
        previous, commit, last = (history.commits[index] for index in ends)
        return Card(event, commit, previous, last if event.recovered else None, shown, trend)

    return [card(event) for event in history.events]
