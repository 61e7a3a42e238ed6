"""What `abreast bisect` found. The fields are its JSON format."""

from typing import Literal

from pydantic import Field

from abreast.bisect.search import Probe, Step
from abreast.model import Case, Machine, Record, Revision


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
    steps: list[Step] = Field(default_factory=list)
    comparisons: list[Probe] = Field(default_factory=list)
    """In the order that they were made. The first is of the two ends."""
    subjects: dict[str, str] = Field(default_factory=dict)
    """Of the suspects and merges that `steps` names."""
    machine: Machine | None = None
    seconds: float = 0.0

    @property
    def exit_status(self) -> int:
        return {"found": 0, "error": 2}.get(self.result, 1)
