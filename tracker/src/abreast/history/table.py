"""One line's files as a table of commits by cases, and what an analysis finds in it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from abreast.history.model import Commit, Floats, Marker
from abreast.history.results.files import BASE, HEAD, CaseColumns, Indices, ResultFile
from abreast.model import Benchmark, Comparison, Verdict

Z = 1.96
"""Bands and the intervals that history works out itself are for 95%."""


class Table:
    def __init__(self, files: Sequence[ResultFile], commits: list[Commit], case_columns: CaseColumns) -> None:
        """`files` are in the order of `commits`, and then of time."""
        self.files, self.commits = files, commits
        self.row = {commit.hash: row for row, commit in enumerate(commits)}
        used = np.zeros(len(case_columns.cases), bool)
        newest: dict[str, Benchmark] = {}
        for file in files:
            used[file.columns] = True
            newest.update(file.benchmarks)
        self._local = np.cumsum(used) - 1
        self.cases = [case_columns.cases[column] for column in np.flatnonzero(used)]
        self.benchmarks = [newest[case.benchmark] for case in self.cases]
        self.members: dict[str, list[int]] = defaultdict(list)
        for column, case in enumerate(self.cases):
            self.members[case.benchmark].append(column)
        self.timed = np.array([b.unit == "seconds" or b.higher_is_better for b in self.benchmarks], bool)
        """Cases that depend on the speed of the runner."""
        self.worse = np.array([-1.0 if b.higher_is_better else 1.0 for b in self.benchmarks])
        """For each case, the sign of a change for the worse."""
        self.values = self.empty()
        for file in sorted(files, key=lambda file: file.paired):
            if file.previous in self.row:
                self.put(self.values, self.row[file.previous], file, BASE, replace=False)
            self.put(self.values, self.row[file.commit], file, HEAD)
        self.linear = np.zeros(len(self.cases), bool)
        """Cases that reach zero or less, and so have no logarithm."""
        for file in files:
            sides = file.outcomes[:, [BASE, HEAD] if file.paired else [HEAD]]
            self.linear[self.columns(file)] |= (sides <= 0).any(axis=1)
        self.scale = np.fmax.reduce(np.abs(self.values), axis=0, initial=1e-300)
        """Each case's largest value."""

    def empty(self) -> Floats:
        return np.full((len(self.commits), len(self.cases)), np.nan)

    def columns(self, file: ResultFile) -> Indices:
        return np.asarray(self._local[file.columns])

    def put(self, table: Floats, row: int, file: ResultFile, side: int, replace: bool = True) -> None:
        columns, values = self.columns(file), file.outcomes[:, side]
        keep = ~np.isnan(values) & (replace | np.isnan(table[row, columns]))
        table[row, columns[keep]] = values[keep]

    def scaled(self, values: Floats, columns: Indices | slice = slice(None)) -> Floats:
        """On the scale where changes add up: the logarithm, or a fraction of the largest value."""
        linear = self.linear[columns]
        return np.where(linear, values / self.scale[columns], np.log(np.where(linear, 1.0, values)))

    def unscaled(self, values: Floats, column: int) -> Floats:
        return np.asarray(values * self.scale[column] if self.linear[column] else np.exp(values))

    def comparison(self, column: int, verdict: Verdict, **outcome: object) -> Comparison:
        benchmark = self.benchmarks[column]
        about = {"unit": benchmark.unit, "higher_is_better": benchmark.higher_is_better, "verdict": verdict}
        return Comparison.model_validate({**self.cases[column].__dict__, **about, **outcome})

    def estimate(self, column: int, old: float, size: float, error: float) -> Comparison:
        """A change, given on the additive scale."""
        base, head = self.unscaled(np.array([old, old + size]), column).tolist()
        bounds = np.exp(np.clip([size, size - Z * error, size + Z * error], -700, 700)).tolist()
        ratios = {} if self.linear[column] else dict(zip(("ratio", "low", "high"), bounds, strict=True))
        verdict = Verdict.SLOWER if size * self.worse[column] > 0 else Verdict.FASTER
        return self.comparison(column, verdict, base=base, head=head, **ratios)


@dataclass(frozen=True)
class Change:
    """One case moved between two rows."""

    column: int
    before: int
    after: int
    size: float
    """On the additive scale, with worse above zero."""
    comparison: Comparison
    window: tuple[int, int]
    """The change lies after the first of these rows, and no later than the second."""
    gradual: bool = False
    paired: bool = False
    source: ResultFile | None = None
    """The paired run that measured it directly."""
    levels: tuple[float, float] = (-math.inf, math.inf)
    """The case's level before and after the change, where paired runs give it. Higher is worse."""


@dataclass
class Findings:
    level: Floats
    error: Floats
    """`level` and its standard `error` are tables of commits by cases, on the additive scale."""
    scale_margin: Floats | None = None
    """For paired runs, half the width of the 95% interval of the factor that turns ratios into absolute values."""
    changes: list[Change] = field(default_factory=list)
    breaks: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each column, the rows at which a new workload starts."""
    markers: list[Marker] = field(default_factory=list)
    recent_jumps: list[Change] = field(default_factory=list)
    """Cases whose newest value is far out, too recently to call it a step."""
