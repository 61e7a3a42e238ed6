"""Levels from paired runs: the chain of ratios, held in place by the anchor."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abreast.history.markers import workload_changes
from abreast.history.model import Floats
from abreast.history.results.files import BASE, CODE, ERROR, HEAD, RATIO, VERDICT, ResultFile
from abreast.history.series.robust import LEAST_NOISE
from abreast.history.table import Table
from abreast.model import Verdict

_NO_INTERVAL = 0.05
"""The least standard error of a ratio that came from too few pairs to have an interval."""
_UNKNOWN = 1e6
"""The variance across commits that no run links."""


@dataclass
class Links:
    """For each case at one commit, the narrowest comparison that ends there."""

    start: Floats
    """The row that it was paired with, or NaN."""
    size: Floats
    variance: Floats
    source: Floats
    """The index of a file whose verdict was `slower` or `faster`, or NaN."""


class Chain:
    """Multiplies the ratios of consecutive runs into levels. Tables are commits x cases, on the additive scale."""

    def __init__(self, table: Table, files: Sequence[ResultFile]) -> None:
        self.table, self.files = table, files
        self.level, self.variance = table.empty(), table.empty()
        self.links: dict[int, Links] = {}
        self.edits: dict[int, set[int]] = defaultdict(set)
        """For each row, the columns whose workload changes there."""
        for file, name in workload_changes(files):
            self.edits[table.row[file.commit]].update(table.members[name])
        at = defaultdict(list)
        for index, file in enumerate(files):
            at[table.row[file.commit]].append(index)
        self._last, self._last_variance = np.full((2, len(table.cases)), np.nan)
        self._anchors: dict[object, Floats] = {}
        for row, indices in sorted(at.items()):
            self.links[row] = self._link(row, indices)
            self._advance(row, [files[index] for index in indices])

    def _measure(self, file: ResultFile, outcomes: Floats) -> tuple[Floats, Floats]:
        """The change of every column, and its variance."""
        columns = self.table.columns(file)
        size, variance = np.full((2, len(self.table.cases)), np.nan)
        ratio, error = np.log(outcomes[:, RATIO]), outcomes[:, ERROR]
        difference = np.subtract(*(self.table.scaled(outcomes[:, side], columns) for side in (HEAD, BASE)))
        change = np.where(self.table.linear[columns], difference, ratio)
        size[columns] = np.where(outcomes[:, VERDICT] == CODE[Verdict.WRONG], np.nan, change)
        # A ratio from too few pairs for an interval may be all noise, however large it is.
        error = np.where(np.isnan(error), np.fmax(_NO_INTERVAL, np.abs(ratio)), error)
        variance[columns] = np.maximum(error, LEAST_NOISE) ** 2
        return size, variance

    def _link(self, row: int, indices: list[int]) -> Links:
        links = Links(*np.full((4, len(self.table.cases)), np.nan))
        starts = {index: self.table.row.get(self.files[index].previous or "", row) for index in indices}
        for index in sorted(indices, key=lambda index: -starts[index]):
            file, start = self.files[index], starts[index]
            if start >= row:
                continue
            size, variance = self._measure(file, file.outcomes)
            again = (links.start == start) & ~np.isnan(size)  # Two jobs recorded the same pair.
            gain = (links.variance / (links.variance + variance))[again]
            links.size[again] += gain * (size - links.size)[again]
            links.variance[again] *= 1 - gain
            new = np.isnan(links.start) & ~np.isnan(size)
            links.start[new], links.size[new], links.variance[new] = start, size[new], variance[new]
            changed = np.isin(file.outcomes[:, VERDICT], [CODE[Verdict.SLOWER], CODE[Verdict.FASTER]])
            columns = self.table.columns(file)[changed]
            links.source[columns[(again | new)[columns]]] = index
        return links

    def _advance(self, row: int, files: list[ResultFile]) -> None:
        """Works out the levels of one commit from its links and its anchor."""
        links = self.links[row]
        linked = np.flatnonzero(~np.isnan(links.start))
        starts = links.start[linked].astype(int)
        level, variance = self._last.copy(), np.full_like(self._last, _UNKNOWN)
        placed = ~np.isnan(self.level[starts, linked])
        level[linked] = np.where(placed, self.level[starts, linked], level[linked]) + links.size[linked]
        variance[linked] = np.where(placed, self.variance[starts, linked] + links.variance[linked], _UNKNOWN)
        measured = np.zeros(len(level), bool)
        for file in files:
            measured[self.table.columns(file)] |= ~np.isnan(file.outcomes[:, HEAD])
        first = measured & np.isnan(level)
        level[first], variance[first] = 0.0, np.where(np.isnan(links.start), 0.0, links.variance)[first]
        for anchor in self._anchors.values():
            anchor[1, list(self.edits.get(row, ()))] = np.nan
        for file in files:
            if file.anchor not in (None, file.commit) and file.anchored is not None:
                self._pull_to_anchor(file, self._measure(file, file.anchored), level, variance)
        carried = variance >= _UNKNOWN
        variance[carried] = (self._last_variance + np.nan_to_num(links.variance))[carried]
        measured[linked] = True
        self.level[row, measured], self.variance[row, measured] = level[measured], variance[measured]
        self._last[measured], self._last_variance[measured] = level[measured], variance[measured]
        # A commit that was only ever the base of a pair gets its level backwards from this one.
        loose = linked[~placed]
        self.level[starts[~placed], loose] = level[loose] - links.size[loose]
        self.variance[starts[~placed], loose] = variance[loose]

    def _pull_to_anchor(
        self, file: ResultFile, change: tuple[Floats, Floats], level: Floats, variance: Floats
    ) -> None:
        """Pulls `level` towards the anchor's level plus the change since the anchor."""
        size, noise = change
        # `known` is the anchor's level as first seen. `here` is its level on this runner and workload.
        blank = np.full((2, len(level)), np.nan)
        known = self._anchors.setdefault(file.anchor, blank.copy())[0]
        here = self._anchors.setdefault((file.anchor, file.runner), blank)[1]
        if file.anchor in self.table.row:
            np.copyto(known, self.level[self.table.row[file.anchor]], where=np.isnan(known))
        np.copyto(known, level - size, where=np.isnan(known))
        # An old change can be larger on one CPU than on another, so the ratio to the anchor can jump when the
        # runner changes. Where it disagrees with the chain, the anchor's level is reset to fit the chain.
        agrees = np.abs(known + size - level) <= 3 * np.sqrt(variance + noise)
        np.copyto(here, np.where(agrees, known, level - size), where=np.isnan(here))
        held = ~np.isnan(here + size + level)
        gain = (variance / (variance + noise))[held]
        level[held] += gain * (here + size - level)[held]
        variance[held] = gain * noise[held]
