"""What one results file holds, cut down to arrays so that thousands of files fit in memory."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abreast.history.model import Floats
from abreast.model import Benchmark, Case, Machine, Verdict

Indices = NDArray[np.intp]
CODE = {verdict: float(code) for code, verdict in enumerate(Verdict)}
BASE, HEAD, RATIO, LOW, HIGH, VERDICT = range(6)
"""The columns of an outcome table."""


class CaseColumns:
    """Gives each case one column, whichever file names it and in whatever order."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.retired: set[str] = set()
        """Benchmarks with plain asv results that the suite no longer has."""
        self._columns: dict[tuple[str, frozenset[tuple[str, str]]], int] = {}
        self._shared: dict[tuple[str, str], list[Benchmark]] = {}

    def column(self, benchmark: str, params: dict[str, str]) -> int:
        column = self._columns.setdefault((benchmark, frozenset(params.items())), len(self.cases))
        if column == len(self.cases):
            self.cases.append(Case(benchmark=benchmark, params=params))
        return column

    def share(self, name: str, benchmark: Benchmark) -> Benchmark:
        """An equal object that was seen before, so that each source text is held once."""
        known = self._shared.setdefault((name, benchmark.version), [])
        if benchmark not in known:
            known.append(benchmark)
        return known[known.index(benchmark)]


@dataclass(frozen=True, eq=False)
class ResultFile:
    """One file. A plain asv result is an outcome table with only heads and verdicts."""

    path: Path
    paired: bool
    commit: str
    date: datetime | None
    started: datetime | None
    pool: str
    """The label of a run, or asv's machine name. That can be a host name, so it is never shown."""
    environment: str
    machine: Machine
    benchmarks: dict[str, Benchmark]
    columns: Indices
    outcomes: Floats
    subject: str = ""
    previous: str | None = None
    anchor: str | None = None
    anchored: Floats | None = None
    """The outcomes against the anchor."""
    work: Floats | None = None
    """Flops and bytes."""
    error: str | None = None
    explained: frozenset[str] = frozenset()
    """The names of the cases that have hotspots."""

    @property
    def runner(self) -> tuple[object, ...]:
        """Everything but the code that is known to move absolute values."""
        machine = self.machine
        libraries = frozenset(machine.libraries.items())
        return (self.pool, self.environment, machine.cpu, machine.cores, machine.python, libraries)
