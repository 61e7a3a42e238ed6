"""A project's history as the reports read it. It holds hardware and chosen labels, never a host name."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from abreast.model import DEFAULT_THRESHOLD, Benchmark, Case, Comparison, Hotspot, Machine
from abreast.summary.causes import Scope

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Commit:
    hash: str
    date: datetime | None = None
    subject: str = ""
    """Empty for plain asv results read without their repository."""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Series:
    """One case along a line. Each array has one entry for each of the line's commits, NaN where unknown."""

    case: Case
    benchmark: Benchmark
    """Unit, direction, source and parameter values, as last seen."""
    values: Floats
    """As measured, on whichever runner the commit drew."""
    level: Floats
    """With the runner taken out, in the same unit: two entries' ratio is the change between them."""
    low: Floats
    high: Floats
    """The band around `level`."""
    noise: float | None = None
    """The standard deviation of one entry of `level`, as a fraction of it."""
    breaks: tuple[int, ...] = ()
    """Indices at which a new workload starts. Entries on the two sides of one cannot be compared."""
    flops: float | None = None
    bytes: float | None = None
    """Work and memory traffic of one call of the latest workload."""


class Kind(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    CREEP = "creep"


class Status(StrEnum):
    """An improvement is `open` for as long as it holds, and `recovered` once it is lost again."""

    OPEN = "open"
    ACCEPTED = "accepted"
    RECOVERED = "recovered"


@dataclass(frozen=True)
class Event:
    """One cause: a commit or a range, with the cases that it moved."""

    kind: Kind
    status: Status
    commit: str
    """The first commit measured after the change. For creep, the end of the range."""
    previous: str
    """The last commit measured before it."""
    cases: list[Comparison]
    """Largest change first. Each has `ratio`, `low`, `high`, `base`, `head` and `unit`.

    `ratio` is absent only for values that can be zero or negative. `words.change` words both.
    """
    scope: Scope
    line: str = ""
    """The label of its line."""
    span: int = 1
    """How many commits lie after `previous`, up to and including `commit`."""
    recovered: str | None = None
    """The commit at which the last of its cases was back."""
    lasted: int | None = None
    """How many commits it lasted, once recovered."""
    reason: str | None = None
    """Why it is accepted."""
    hotspots: list[Hotspot] = field(default_factory=list)
    suspects: tuple[str, str] | None = None
    """Where noise blurs the place: a commit surely before the change, and one surely after it."""
    also: tuple[str, ...] = ()
    """The labels of other lines that saw it. Only in `History.events`."""

    @property
    def typical(self) -> Comparison:
        """The median case: its ratio and interval stand for the event."""
        return self.cases[(len(self.cases) - 1) // 2]

    @property
    def extreme(self) -> Comparison | None:
        """The largest change, where the typical case's interval does not cover it."""
        largest, typical = self.cases[0], self.typical
        low, high = typical.low or typical.ratio, typical.high or typical.ratio
        if largest.ratio and low and high:
            return None if low <= largest.ratio <= high else largest
        return None if (largest.base, largest.head) == (typical.base, typical.head) else largest

    @property
    def bounds(self) -> tuple[str, str]:
        """A commit that is surely before the change, and one that is surely after it."""
        return self.suspects or (self.previous, self.commit)

    @property
    def needs_bisecting(self) -> bool:
        return self.kind is Kind.REGRESSION and (self.span > 1 or self.suspects is not None)

    @property
    def needs_attention(self) -> bool:
        return self.status is Status.OPEN and self.kind is not Kind.IMPROVEMENT


class MarkerKind(StrEnum):
    RUNNER = "runner"
    """The hardware, its label or the environment changed."""
    EVERYTHING = "everything"
    """Nearly every case moved for good, and unpaired results cannot say whether machine or code did it."""
    WORKLOAD = "workload"
    UNBUILT = "unbuilt"
    """The commit does not build."""


@dataclass(frozen=True)
class Marker:
    """Something that a chart must show, and that is not blamed on the code."""

    kind: MarkerKind
    commit: str
    text: str
    """One whole line, such as "EPYC 7763 -> Xeon 8370C: everything +18%; not the code"."""
    ratio: float | None = None
    """How far the typical absolute value moved."""
    benchmarks: tuple[str, ...] = ()
    """Those that it concerns. Empty means all."""


@dataclass(frozen=True)
class Latest:
    """How the newest commit of a line fared."""

    commit: str
    measured: datetime | None
    ran: int
    total: int
    """Cases that gave a value, out of those that were tried."""
    problems: list[Comparison] = field(default_factory=list)
    """Cases that are `wrong`, `failed`, `inconclusive` or `skipped`, in that order, with a `reason`."""
    error: str | None = None
    """Why the commit does not build."""


@dataclass(frozen=True, eq=False)
class Line:
    """What one pool of runners measured. Pools that measure the same commits are separate lines."""

    label: str
    """Distinct within a history, and never empty."""
    paired: bool
    """Its newest results come from `abreast record`, not from plain asv."""
    machine: Machine
    """The latest one."""
    commits: list[Commit]
    """Those with a run, oldest first. Never empty."""
    series: list[Series]
    events: list[Event]
    """Newest first."""
    markers: list[Marker]
    """Oldest first."""
    latest: Latest


@dataclass(frozen=True)
class PassedOver:
    file: str
    """Relative to the results folder. It can hold a host name: for the terminal, not for the site."""
    reason: str
    """Holds no path."""


@dataclass(frozen=True, eq=False)
class History:
    lines: list[Line]
    """The one with the newest commit first. Never empty."""
    commits: list[Commit]
    """Those of all lines, oldest first."""
    events: list[Event]
    """Those that need attention, then the rest, each newest first. What several lines saw is one event."""
    threshold: float = DEFAULT_THRESHOLD
    project: str = ""
    branch: str = ""
    """Both are empty without a project."""
    commit_url: str = ""
    """asv's `show_commit_url`: append a hash."""
    passed_over: list[PassedOver] = field(default_factory=list)
    off_branch: int = 0
    """How many measured commits are not on the branch. Their files are kept, and left out here."""
    notes: list[str] = field(default_factory=list)
    """What else a reader should know, such as cases with too few runs to judge."""
