"""A project's history as the reports read it. It holds hardware and chosen labels, never a host name."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from abreast.history.long_values import ValueLabels
from abreast.model import DEFAULT_THRESHOLD, Benchmark, Case, Comparison, Hotspot, Machine, Verdict
from abreast.summary import causes

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Commit:
    hash: str
    date: datetime | None = None
    subject: str = ""
    """Empty for plain asv results read without their repository."""
    tags: tuple[str, ...] = ()
    merged_by: str | None = None
    """For a commit off the branch's first-parent line, the merge that brought it in."""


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
    margin: Floats
    """Half the width of the 95% band around `level`, for comparing it with other commits of this case.

    It applies to the logarithm of the level or, if the case is `linear`, to the level itself.
    """
    absolute_margin: Floats
    """The same for the value by itself. Paired runs fix ratios far better than they fix absolute values."""
    linear: bool
    """The case reaches zero or less, so it is judged by differences."""
    threshold: float
    retired: bool = False
    """The suite no longer has this case."""
    noise: float | None = None
    """The standard deviation of one entry of `level`, as a fraction of it."""
    breaks: tuple[int, ...] = ()
    """Indices at which a new workload starts. Entries on the two sides of one cannot be compared."""
    flops: float | None = None
    bytes: float | None = None
    """Work and memory traffic of one call of the latest workload."""

    @property
    def band(self) -> tuple[Floats, Floats]:
        if self.linear:
            return self.level - self.margin, self.level + self.margin
        return self.level * np.exp(-self.margin), self.level * np.exp(self.margin)


class Kind(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    CREEP = "creep"


class Status(StrEnum):
    """An improvement is `open` for as long as it holds, and `recovered` once it is lost again."""

    OPEN = "open"
    ACCEPTED = "accepted"
    RECOVERED = "recovered"


class CaseChange(Comparison):
    """What an event did to one case, as one line saw it.

    `ratio` is absent only for values that can be zero or negative. `words.change` words both kinds.
    """

    line: str
    previous: str
    commit: str
    """The measured commits on the two sides of the change, which noise can place apart from the event's."""
    size: float
    """The logarithm of the ratio, or the difference as a share of the case's largest value, without the sign."""
    left: float
    """How much of `size` no later change has undone."""
    recovered: str | None
    """The commit at which the case was back at its old level."""
    last_measured: str
    """The newest commit at which its line has a value for the case."""
    paired: bool
    doubtful: bool
    """It is small enough to be a drift of the runner, and no paired run confirms it."""

    @property
    def status(self) -> Status:
        return (
            Status.RECOVERED if self.recovered else Status.OPEN if self.accepted is None else Status.ACCEPTED
        )

    @property
    def remaining(self) -> float | None:
        """The ratio that still holds, where later changes undid a part of the change."""
        if self.ratio is None or self.recovered or self.size - self.left < 0.01:
            return None
        return math.exp(math.copysign(self.left, self.ratio - 1))

    @property
    def rank(self) -> tuple[object, ...]:
        severity = math.exp(min(self.left or self.size, 700) * (1 if self.verdict is Verdict.SLOWER else -1))
        return causes.rank(self, severity, self.recovered is not None, self.doubtful)


@dataclass(frozen=True)
class Event:
    """One cause: a commit or a range, with the cases that it moved."""

    kind: Kind
    commit: str
    """The first commit measured after the change. For creep, the end of the range."""
    previous: str
    """The last commit measured before it."""
    cases: list[CaseChange]
    """Each case once, from the line on which it is worst. The worst open case is first."""
    seen: list[CaseChange]
    """Each case once for every line that saw it move."""
    scope: causes.Scope
    """That of the `leading` cases."""
    lines: tuple[str, ...]
    """The labels of the lines that saw it. The first one placed it most exactly, and gives its commits."""
    first_parent_bounds: tuple[str, str]
    """`bounds`, widened where one of them is a merged commit, so that the first is an ancestor of the second."""
    span: int = 1
    """How many commits lie after `previous`, up to and including `commit`."""
    recovered: str | None = None
    """The commit at which the last of its cases was back."""
    lasted: int | None = None
    """How many commits it lasted, once recovered."""
    suspects: tuple[str, str] | None = None
    """Where noise blurs the place: a commit surely before the change, and one surely after it."""

    @property
    def worst(self) -> CaseChange:
        """The case that titles and ranks the event. For an improvement, that is the best."""
        return self.cases[0]

    @property
    def status(self) -> Status:
        return self.worst.status

    @property
    def leading(self) -> list[CaseChange]:
        """The cases that give the event its status. For an open event, those that are still open."""
        return [case for case in self.cases if case.status is self.status]

    @property
    def reason(self) -> str | None:
        """Why it is accepted."""
        reasons = dict.fromkeys(case.accepted or "" for case in self.cases if case.status is Status.ACCEPTED)
        return "; ".join(reasons) if self.status is Status.ACCEPTED else None

    @property
    def hotspots(self) -> list[Hotspot]:
        return next((case.hotspots for case in self.cases if case.hotspots), [])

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
    compared: int
    """Cases that could be compared with earlier commits."""
    incomplete: bool = False
    """A paired run left too much undecided to count as a check."""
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
    """Those of `History.events` that this line saw."""
    markers: list[Marker]
    """Oldest first."""
    latest: Latest


@dataclass(frozen=True)
class PassedOver:
    file: str
    """Relative to the results folder. It can hold a host name: for the terminal, not for the site."""
    reason: str
    """It holds no path, so it can be published."""


@dataclass(frozen=True, eq=False)
class History:
    lines: list[Line]
    """The one with the newest commit first. Never empty."""
    commits: list[Commit]
    """Those of all lines, oldest first."""
    events: list[Event]
    """Those that need attention, worst first, and then the rest, newest first."""
    timeline: list[Commit]
    """`commits`, with the branch's unmeasured commits between them."""
    labels: ValueLabels
    pretty_names: dict[str, str]
    """The `pretty_name` of each benchmark that has one."""
    selected: int | None = None
    """How many cases `-b` picked. None without `-b`."""
    threshold: float = DEFAULT_THRESHOLD
    project: str = ""
    branch: str = ""
    """Empty without a config."""
    commit_url: str = ""
    """asv's `show_commit_url`: append a hash."""
    passed_over: list[PassedOver] = field(default_factory=list)
    off_branch: int = 0
    """How many measured commits are not on the branch. Their files are kept, and left out here."""
    other_branches: tuple["History", ...] = ()
    notes: list[str] = field(default_factory=list)
    """What else a reader should know, such as cases with too few runs to judge."""
