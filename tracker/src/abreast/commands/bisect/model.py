"""What `abreast bisect` found. The fields are its JSON format."""

import math
from typing import Literal

from pydantic import Field

from abreast.model import Case, Machine, Outcome, Record, Revision, Verdict


class Probe(Outcome):
    """One comparison of two commits."""

    older: str
    newer: str
    worsening: float = 0.0
    """The log of the ratio, turned so that above 0 is worse."""
    unusable: str | None = None
    """The commit, if any, that does not build, import or run."""

    @property
    def slower(self) -> bool:
        return self.verdict is Verdict.SLOWER

    @property
    def margin(self) -> float:
        return math.log(self.high / self.low) / 2 if self.low and self.high else 0.0


class Culprit(Probe):
    """A confirmed part of the slowdown."""

    suspects: list[str]
    """The commits after `older`, up to `newer`. If there is just one, it caused this slowdown."""
    hidden: bool = False
    """The suspects could not be narrowed down, because those before `newer` do not build or run."""
    merged_by: str | None = None


class Bisection(Record):
    format: Literal[1] = 1
    commit: str | None = None
    """The first commit that is confirmed, against its parent, to make the case worse."""
    result: Literal["found", "spread", "hidden", "error"] = "error"
    error: str | None = None
    good: Revision | None = None
    bad: Revision | None = None
    case: Case | None = None
    matched: int = 0
    """How many cases the patterns picked. `case` is the worst of them."""
    unit: str = "seconds"
    steps: list[Culprit] = Field(default_factory=list)
    comparisons: list[Probe] = Field(default_factory=list)
    """In the order in which they were made. The first compares the good commit with the bad one."""
    subjects: dict[str, str] = Field(default_factory=dict)
    """The subject line of each commit that `steps` names."""
    machine: Machine | None = None
    seconds: float = 0.0

    @property
    def exit_status(self) -> int:
        return {"found": 0, "error": 2}.get(self.result, 1)
