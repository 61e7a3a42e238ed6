"""An event with what its card, its page and its feed entry show of it."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from abreast.history.model import CaseChange, Commit, Event, History, Kind, Series, Status
from abreast.render import event_words
from abreast.render.site import links
from abreast.render.site.sparkline import Sparkline, sparkline

_LEAST_CONTEXT = 20
"""How many commits a sparkline shows on each side of its event, at least."""


class Lookup:
    """Finds a history's commits and series by name."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.position = {commit.hash: index for index, commit in enumerate(history.commits)}
        self.positions = {line.label: [self.position[c.hash] for c in line.commits] for line in history.lines}
        self._series = {line.label: {one.case.name: one for one in line.series} for line in history.lines}

    def commit(self, commit: str) -> Commit:
        return self.history.commits[self.position[commit]]

    def series(self, case: CaseChange) -> Series:
        return self._series[case.line][case.name]

    def index(self, line: str, commit: str) -> int:
        """The commit's index in that line or, if the line did not measure it, that of the next one it did."""
        return bisect_left(self.positions[line], self.position[commit])

    def before_after(self, case: CaseChange) -> tuple[float | None, float | None]:
        """The case's values on the scale of its chart. A paired run's own values are those of its runner."""
        if not case.paired:
            return case.base, case.head
        level = self.series(case).level
        return float(level[self.index(case.line, case.previous)]), float(
            level[self.index(case.line, case.commit)]
        )


@dataclass(frozen=True)
class Card:
    event: Event
    lookup: Lookup

    @property
    def commit(self) -> Commit:
        return self.lookup.commit(self.event.commit)

    @property
    def recovery(self) -> Commit | None:
        return self.lookup.commit(self.event.recovered) if self.event.recovered else None

    @property
    def status(self) -> str:
        return event_words.status(self.event.kind, self.event.status)

    @property
    def tone(self) -> str:
        return tone(self.event.kind, self.event.worst)

    @property
    def filter_status(self) -> str:
        """The values of the events page's status filter that match it."""
        if self.event.kind is Kind.IMPROVEMENT:
            return "holding" if self.event.status is Status.OPEN else "lost"
        if self.event.needs_attention:
            return "open doubtful" if self.event.worst.doubtful else "open sure"
        return self.event.status

    @cached_property
    def title(self) -> str:
        return event_words.title(self.event, self.lookup.history)

    @property
    def updated(self) -> datetime | None:
        return (self.recovery or self.commit).date

    @property
    def has_grid(self) -> bool:
        return any(
            len(values) > 1 for values in self.lookup.series(self.event.worst).benchmark.params.values()
        )

    @cached_property
    def href(self) -> str:
        return links.event(self.event)

    @cached_property
    def sparkline(self) -> Sparkline:
        """That of the worst case. For an open event it runs to the newest commit, to show what is left."""
        case, level = self.event.worst, self.lookup.series(self.event.worst).level
        ends = (case.previous, case.commit, case.recovered or case.last_measured)
        before, after, end = (self.lookup.index(case.line, commit) for commit in ends)
        context = max(_LEAST_CONTEXT, (end - before) // 2)
        start = max(0, before - context)
        return sparkline(level[start : end + context], (before - start, after - start))


def tone(kind: Kind, case: CaseChange) -> str:
    """The CSS class that colours an event, or one case of it."""
    if case.status is not Status.OPEN:
        return "past"
    return "good" if kind is Kind.IMPROVEMENT else "warn" if case.doubtful else "bad"
