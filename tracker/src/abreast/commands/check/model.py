"""What `abreast check` found. The fields are its JSON format."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from abreast.model import Case, Machine, Record, Revision


class FindingKind(StrEnum):
    ERROR = "error"
    LAZY = "unconsumed"
    CACHED = "cached"
    FLOOR = "clock-floor"
    MUTATED = "mutated"
    UNSEEDED = "unseeded"
    SETUP = "setup-dominates"
    CUDA = "unsynchronised"
    THREADS = "oversubscribed"


class Finding(Record):
    kind: FindingKind
    message: str
    remedy: str
    detail: str = ""


class Checked(Case):
    findings: list[Finding] = Field(default_factory=list)
    skipped: str | None = None
    """Why it did not run."""
    detectable: float | None = None
    """The smallest slowdown that a comparison is likely to confirm on this machine: 0.02 is 2%."""
    pairs: int = 0
    """How many pairs of processes `detectable` rests on."""
    pooled: bool = False
    """This case had too few pairs of its own, so those of the benchmark's other cases were used too."""


class CheckResult(Record):
    format: Literal[1] = 1
    revision: Revision
    machine: Machine
    threshold: float
    seconds: float
    cases: list[Checked]

    @property
    def exit_status(self) -> int:
        if any(case.findings for case in self.cases):
            return 1
        return 2 if all(case.skipped for case in self.cases) else 0
