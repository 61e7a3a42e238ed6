"""A workload, its contenders, and what came of their race."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from peers.timing import Call


@dataclass(frozen=True)
class Field:
    """Calls that compute the same thing. A peer's name starts with its library's."""

    ours: Call
    peers: Mapping[str, Call]
    flops: int = 0
    bytes: int = 0
    algorithm: str = ""
    rounds: int = 3
    """The fewest to time."""
    alike: str = "torch"
    """The peer that is torch with the layout that we have."""
    comparable: Callable[[Any], Any] | None = lambda result: result
    """Turns our result into the peers' layout. None if they compute something else."""


@dataclass(frozen=True)
class Workload:
    family: str
    parameters: Mapping[str, Any]
    build: Callable[..., Field]

    @property
    def name(self) -> str:
        return " ".join([self.family, *(f"{key}={value}" for key, value in self.parameters.items())])


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    algorithm: str
    seconds: float
    speedups: Mapping[str, float]
    """By library: its time, in the better of its forms, over ours."""
    alike: float
    """The same for torch in our layout."""
    share: float
    """Of the machine's matmul rate if the workload counts flops, else of its memory bandwidth."""
