"""The errors that reach users, and the faults of single cases, which end up in a report."""

from dataclasses import dataclass
from enum import Enum

INTERRUPTED = "interrupted. Run the same command again to carry on from here."


def crash_message(error: Exception) -> str:
    return f"abreast itself failed, with {type(error).__name__}: {error}. Please report this, with the traceback."


class AbreastError(Exception):
    """Says what happened, why, and what to do. The command line prints it and exits with status 2."""


class NoProjectError(AbreastError):
    """There is no asv config in or above the current folder."""


class BuildError(AbreastError):
    """A revision does not build, or none of its benchmarks can be imported."""


class FaultKind(Enum):
    SKIP = "skips"
    ERROR = "fails"
    HANG = "hangs"
    ABSENT = "is absent"


@dataclass(frozen=True)
class Fault:
    """Why one side gave no value for a case."""

    kind: FaultKind
    reason: str
    detail: str = ""


class WorkerError(AbreastError):
    """A request to a worker process failed."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.reason)
        self.fault = fault
