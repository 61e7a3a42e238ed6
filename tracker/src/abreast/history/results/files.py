"""What one results file holds, reduced to arrays so that thousands of files fit in memory."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abreast.history.model import Floats
from abreast.model import Benchmark, Case, Machine, Verdict

Indices = NDArray[np.intp]
CODE = {verdict: float(code) for code, verdict in enumerate(Verdict)}
"""The number that stands for each verdict in an outcome table."""
HEAD, VERDICT, BASE, RATIO, LOW, HIGH, ERROR = range(7)
"""The columns of an outcome table. `ERROR` is the standard error of the logarithm of the ratio."""


class CaseColumns:
    """Gives each case one column, whichever file names it and in whatever order."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.suite: dict[str, dict[str, list[str]] | None] = {}
        """The benchmarks that benchmarks.json lists, each with its parameters' values where it gives them."""
        self.full_values: dict[str, str] = {}
        """The whole repr of each parameter value that a case's name holds in shortened form."""
        self._columns: dict[tuple[str, frozenset[tuple[str, str]]], int] = {}
        self._shared: dict[tuple[str, str], list[Benchmark]] = {}

    def column(self, benchmark: str, params: dict[str, str]) -> int:
        column = self._columns.setdefault((benchmark, frozenset(params.items())), len(self.cases))
        if column == len(self.cases):
            self.cases.append(Case(benchmark=benchmark, params=params))
        return column

    def share(self, name: str, benchmark: Benchmark) -> Benchmark:
        """Returns an equal object if one was seen before, so that each source text is held in memory once."""
        known = self._shared.setdefault((name, benchmark.version), [])
        if benchmark not in known:
            known.append(benchmark)
        return known[known.index(benchmark)]


@dataclass(frozen=True, eq=False)
class ResultFile:
    """A run of `abreast record`, or a plain asv result."""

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
    """For each row of `outcomes`, its case's index in `CaseColumns.cases`."""
    outcomes: Floats
    """One row for each case. A plain asv result has only the `HEAD` and `VERDICT` columns."""
    subject: str = ""
    previous: str | None = None
    anchor: str | None = None
    anchored: Floats | None = None
    """The outcomes against the anchor."""
    work: Floats | None = None
    """Each case's flops and bytes."""
    error: str | None = None
    explained: frozenset[str] = frozenset()
    """The names of the cases that have hotspots, a first call or changed functions."""
    date_in_seconds: bool = False
    """The file gave its date in seconds, where asv writes milliseconds."""

    @property
    def runner(self) -> tuple[object, ...]:
        """Everything but the code that is known to move absolute values."""
        machine = self.machine
        libraries = frozenset(machine.libraries.items())
        return (self.pool, self.environment, machine.cpu, machine.cores, machine.python, libraries)

    @property
    def age_order(self) -> tuple[float, float]:
        """Sorts files by their commit's date, and then by when they were measured."""
        started = self.started.timestamp() if self.started else 0.0
        return self.date.timestamp() if self.date else started, started
