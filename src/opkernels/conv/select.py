"""Which algorithm solves a problem."""

import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opkernels._arguments import bad, integer, remembered
from opkernels._arrays import LONG_SUM
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.rules import Case, preferences
from opkernels.conv.spec import Problem
from opkernels.conv.tuning import TUNINGS, Tuning, kind

_MODEST = 64 * 2**20


class Request(NamedTuple):
    algorithm: str
    workspace_limit: int | None


@dataclass(frozen=True)
class Selection:
    """What "auto" does for one input shape on this machine, and what else could run."""

    prepared: str
    """The algorithm that a prepared or pinned operator takes."""
    function: str
    """The algorithm that the function takes, which must also pay for transforming the filters."""
    candidates: Mapping[str, int]
    """Every algorithm that applies, with its workspace in bytes."""
    refused: Mapping[str, str]
    """Every other algorithm, with what it needs."""


@remembered
def parse_request(algorithm: object, workspace_limit: object) -> Request:
    names = ("auto", "fastest", *ALGORITHMS)
    if not isinstance(algorithm, str) or algorithm.lower() not in names:
        raise bad("algorithm", reprlib.repr(algorithm), "one of " + ", ".join(names))
    limit = None if workspace_limit is None else integer("workspace_limit", workspace_limit, 0, 2**63 - 1)
    return Request(algorithm.lower(), limit)


def refusal(name: str, problem: Problem, limit: int | None) -> str | None:
    algorithm = ALGORITHMS[name]
    reason = algorithm.refusal(problem)
    if reason or limit is None or name == "direct":  # The fallback must run whatever the limit.
        return reason
    needed = algorithm.workspace(problem)
    return f"needs a workspace_limit of {needed} bytes" if needed > limit else None


def candidates(problem: Problem, limit: int | None) -> list[str]:
    return [name for name in ALGORITHMS if refusal(name, problem, limit) is None]


def automatic(problem: Problem, limit: int | None, prepared: bool, tuning: Tuning | None = None) -> str:
    """The first choice whose scratch is modest, or else within the limit. `direct` runs even if it is neither."""
    if problem.spec.taps > LONG_SUM:
        for name in ("im2col", "shifted"):  # These two add so long a sum in float64.
            if refusal(name, problem, limit) is None:
                return name
    case = Case(problem, prepared, tuning or TUNINGS[kind(problem.cpu)])
    names = [*preferences(case), "direct", "packed", "subpixel", "im2col"]
    applying = [name for name in names if ALGORITHMS[name].refusal(problem) is None]
    allowed = math.inf if limit is None else limit
    for most in (min(allowed, _MODEST), allowed):
        for name in applying:
            if ALGORITHMS[name].workspace(problem) <= most:
                return name
    return "direct"


def choose(problem: Problem, request: Request, prepared: bool) -> str:
    """Answer any request but "fastest"."""
    name, limit = request
    # "tensor_ops" is a permission, so where there are no tensor cores to use it changes nothing.
    if name == "auto" or (name == "tensor_ops" and refusal(name, problem, limit)):
        return automatic(problem, limit, prepared)
    if problem.is_empty:  # No algorithm has anything to compute.
        return "direct"
    if reason := refusal(name, problem, limit):
        others = ", ".join(["auto", "fastest", *candidates(problem, limit)])
        raise bad("algorithm", f"{name!r}, which {reason}", f"one of {others}")
    return name


def explain(problem: Problem, limit: int | None) -> Selection:
    return Selection(
        prepared=automatic(problem, limit, prepared=True),
        function=automatic(problem, limit, prepared=False),
        candidates={name: ALGORITHMS[name].workspace(problem) for name in candidates(problem, limit)},
        refused={name: reason for name in ALGORITHMS if (reason := refusal(name, problem, limit))},
    )
