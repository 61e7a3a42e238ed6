"""Which algorithm solves a problem."""

import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opkernels._arguments import bad, integer
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.spec import Problem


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


def parse_request(algorithm: object, workspace_limit: object) -> Request:
    names = ("auto", "fastest", *ALGORITHMS)
    if not isinstance(algorithm, str) or algorithm.lower() not in names:
        raise bad("algorithm", reprlib.repr(algorithm), "one of " + ", ".join(names))
    limit = None if workspace_limit is None else integer("workspace_limit", workspace_limit, 0, 2**63 - 1)
    return Request(algorithm.lower(), limit)


def refusal(name: str, problem: Problem, limit: int | None) -> str | None:
    algorithm = ALGORITHMS[name]
    reason = algorithm.refusal(problem)
    if reason is None and limit is not None and (needed := algorithm.workspace(problem)) > limit:
        return f"needs a workspace_limit of {needed} bytes"
    return reason


def candidates(problem: Problem, limit: int | None) -> list[str]:
    """The algorithms that apply and fit. The list is never empty."""
    names = [name for name in ALGORITHMS if refusal(name, problem, limit) is None]
    if not names:
        least = min(ALGORITHMS[name].workspace(problem) for name in candidates(problem, None))
        raise bad(
            "workspace_limit", limit, f"at least {least} bytes, the least that any algorithm needs here"
        )
    return names


def _preferences(problem: Problem, prepared: bool) -> Iterator[str]:
    yield "cudnn"
    yield "direct"


def automatic(problem: Problem, limit: int | None, prepared: bool) -> str:
    for name in _preferences(problem, prepared):
        if refusal(name, problem, limit) is None:
            return name
    return candidates(problem, limit)[0]


def choose(problem: Problem, request: Request, prepared: bool) -> str:
    """Answer any request but "fastest"."""
    name, limit = request
    # "tensor_ops" is a permission, so where there are no tensor cores to use it changes nothing.
    if name == "auto" or (name == "tensor_ops" and refusal(name, problem, limit)):
        return automatic(problem, limit, prepared)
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
