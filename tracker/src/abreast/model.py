"""The values that flow from measurement to the reports. Their fields are the JSON formats."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, computed_field

DEFAULT_THRESHOLD = 0.03
FEWEST_PAIRS = 4
"""The fewest that give an interval. Three values are too often close together by chance."""
_FEW_UNDECIDED = 5

_WORD = re.compile(r"'(?!(?:None|True|False|inf|nan)')([A-Za-z_][\w.+-]*)'")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Verdict(StrEnum):
    """In the order that reports list them. `slower` means worse, whatever the metric."""

    WRONG = "wrong"
    FAILED = "failed"
    SLOWER = "slower"
    INCONCLUSIVE = "inconclusive"
    FASTER = "faster"
    NEW = "new"
    REMOVED = "removed"
    SKIPPED = "skipped"
    UNCHANGED = "unchanged"


def plain(value: str) -> str:
    """A parameter's repr as people type it: without its quotes, where it stays unambiguous."""
    word = _WORD.fullmatch(value)
    return word[1] if word else value


class Case(Record):
    """One benchmark at one value of each parameter. Build the values with `case_names.stable_values`."""

    benchmark: str
    params: dict[str, str] = {}

    @property
    def name(self) -> str:
        """What reports print and `-b` accepts. It identifies the case."""
        values = ", ".join(f"{key}={plain(value)}" for key, value in self.params.items())
        return f"{self.benchmark}({values})" if values else self.benchmark


class Benchmark(Record):
    """What all the cases of one benchmark share."""

    unit: str = "seconds"
    type: str = "time"
    higher_is_better: bool = False
    version: str = ""
    """asv's version: explicit, or a hash of the source."""
    workload: str = ""
    """Like `version`, but it ignores comments and layout."""
    source: str = ""
    params: dict[str, list[str]] = {}
    pretty_name: str = ""
    full_values: dict[str, str] = {}
    """The whole repr of each parameter value that is cut short in `params`."""


class Hotspot(Record):
    """A place where the head spends more time in one call than the base does."""

    what: str
    where: str = ""
    seconds: float
    touched: bool = False
    """The diff changes this line."""


class FirstCall(Record):
    """The time of the first call in a process, given only where it changed differently from the later calls."""

    base: float
    head: float
    slower: bool = False
    """It takes much longer on the head, by more than the later calls explain."""
    cached: bool = False
    """The head's later calls are far faster and its first is not, so the later ones only hit a cache."""


class Outcome(Record):
    """The judgement of one case between two revisions.

    `ratio` is head over base, inside the interval `low` to `high`. All three are absent where nothing was
    compared, and for values that can be zero or negative, which are judged by their difference.
    """

    verdict: Verdict
    ratio: float | None = Field(default=None, gt=0)
    low: float | None = Field(default=None, ge=0)
    high: float | None = Field(default=None, gt=0)
    base: float | None = None
    head: float | None = None
    pairs: int = 0
    reason: str = ""
    """One line: why it failed, was skipped, or could not be decided."""
    detail: str = ""
    """The traceback, or the end of the output."""
    hotspots: list[Hotspot] = Field(default_factory=list)
    standard_error: float | None = Field(default=None, ge=0)
    """The standard error of the logarithm of `ratio`. Older files lack it."""
    level: float | None = Field(default=None, gt=0, le=1)
    """The share of such intervals that hold the true ratio: 0.9, or more for a change that is not confirmed."""
    probably_slower: bool = False
    """It is `inconclusive` only because the time ran out before a clear slowdown could be confirmed."""
    calls: int = 0
    """The most timed calls that one process made. A cost that comes less often than this can be missed."""
    first_call: FirstCall | None = None
    changed_functions: list[str] | None = None
    """The changed functions and extension modules that the case runs. None where that was not traced."""

    @property
    def unmeasured(self) -> bool:
        """The run ended before it had one sample of this case."""
        return self.verdict is Verdict.INCONCLUSIVE and self.pairs == 0


def is_incomplete(outcomes: Sequence[Outcome]) -> bool:
    """Whether a paired run leaves too much open to count as a check. A few undecided cases are allowed."""
    undecided = [outcome for outcome in outcomes if outcome.verdict is Verdict.INCONCLUSIVE]
    # With too few pairs for an interval, no slowdown is ruled out, so the case is as good as unmeasured.
    if any(
        o.probably_slower or o.unmeasured or (o.pairs < FEWEST_PAIRS and o.low is None) for o in undecided
    ):
        return True
    settled = sum(o.verdict in (Verdict.UNCHANGED, Verdict.FASTER, Verdict.SLOWER) for o in outcomes)
    return len(undecided) > (max(_FEW_UNDECIDED, settled) if settled else 0)


class Comparison(Outcome, Case):
    unit: str = "seconds"
    higher_is_better: bool = False
    flops: float | None = None
    bytes: float | None = None
    accepted: str | None = None
    """The reason given for an intended slowdown."""
    seconds: float = 0.0
    """This case's share of the time spent measuring."""
    seconds_needed: float = 0.0
    """An estimate of how much more it would take to decide it."""

    @property
    def severity(self) -> float:
        """The ratio, turned so that above 1 is worse."""
        ratio = self.ratio or 1.0
        return 1 / ratio if self.higher_is_better else ratio


def _as_accepted(case: Comparison) -> Outcome:
    """A probable slowdown that is intended needs no confirming, so it counts as settled."""
    return case if case.accepted is None else Outcome(verdict=Verdict.SLOWER)


class Revision(Record):
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
    subject: str = ""
    date: AwareDatetime | None = None
    label: str = ""
    """How it was chosen: what the user typed, "merge-base with main" or "working tree"."""
    tree: str = ""
    """Git's hash of the content, uncommitted edits included."""
    dirty: bool = False

    @property
    def short(self) -> str:
        return self.commit[:7] + ("+edits" if self.dirty else "")


class Machine(Record):
    """Hardware and software. It never holds a host name."""

    label: str = ""
    cpu: str = ""
    cores: int = 0
    os: str = ""
    python: str = ""
    libraries: dict[str, str] = {}


class Shard(Record):
    index: int = Field(ge=1)
    count: int = Field(ge=1, le=10_000)
    suite: str
    """A digest of the names of the cases in all shards together."""


class Report(Record):
    """What `abreast compare` found."""

    format: Literal[1] = 1
    base: Revision | None = None
    head: Revision | None = None
    started: AwareDatetime
    seconds: float = 0.0
    threshold: float = DEFAULT_THRESHOLD
    machines: list[Machine] = []
    """There can be several after shards are merged."""
    shard: Shard | None = None
    cases: list[Comparison] = []
    notes: list[str] = []
    unaffected: bool = False
    """The change touches nothing measurable, so nothing was run."""
    error: str | None = None
    """Why the comparison did not run to its end."""
    strict: bool = False
    """`inconclusive` fails the comparison too."""
    budget: float | None = None
    options: list[str] = []
    """What a command needs to measure in the same way again, such as `--python same`."""

    def having(self, *verdicts: Verdict) -> Sequence[Comparison]:
        return [case for case in self.cases if case.verdict in verdicts]

    def checked(self) -> "Report":
        """This report, with an error added if it is a whole comparison in which no case gave a value."""
        if self.error or self.unaffected or self.shard or self.having(Verdict.FAILED):
            return self
        if any(case.head is not None or case.unmeasured for case in self.cases):
            return self
        return self.model_copy(update={"error": "nothing was measured: no case ran on the head."})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def incomplete(self) -> bool:
        """It ended with an error, or left too much undecided to say that nothing got worse."""
        return self.error is not None or is_incomplete(list(map(_as_accepted, self.cases)))

    @property
    def exit_status(self) -> int:
        if self.having(Verdict.FAILED, Verdict.WRONG):
            return 3
        if any(case.accepted is None for case in self.having(Verdict.SLOWER)):
            return 1
        if self.error is not None:
            return 2
        if self.strict and self.having(Verdict.INCONCLUSIVE):
            return 1
        return 2 if self.incomplete else 0


class Recorded(Case):
    """One case in a stored run. Its absolute value is `previous.head`."""

    flops: float | None = None
    bytes: float | None = None
    previous: Outcome
    anchor: Outcome | None = None


class Run(Record):
    """One commit as `abreast record` measured it: one file, never rewritten."""

    format: Literal[1] = 1
    revision: Revision
    previous: str | None = None
    """The commit that it was paired with. The first run of a history has none."""
    anchor: str | None = None
    """The anchor commit. Cases have no `anchor` outcome where this is also the previous commit."""
    started: AwareDatetime
    threshold: float = DEFAULT_THRESHOLD
    machine: Machine
    environment: str = ""
    error: str | None = None
    """Why the commit does not build. Such a run has no cases, and the next commit is paired with the one before it."""
    benchmarks: dict[str, Benchmark] = {}
    cases: list[Recorded] = []
