"""Changes from paired runs: those that one run saw, and those that only add up over many."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from abreast.history.markers import runner_changes
from abreast.history.model import Floats
from abreast.history.paired.chain import Chain
from abreast.history.results.files import BASE, HEAD, HIGH, LOW, RATIO, Indices, ResultFile
from abreast.history.series.ramp import best_ramp
from abreast.history.table import Change, Findings, Table
from abreast.model import Verdict

_FALSE_CREEP = 0.01
"""The allowed chance of any false creep in a whole history."""
_FEWEST_FOR_SCALE, _MOST_FOR_SCALE = 5, 30
"""How many of the newest runs give a case its absolute value."""


@dataclass(frozen=True)
class _CaseLevels:
    """One case, at the rows where it has a level."""

    table: Table
    column: int
    rows: Indices
    level: Floats
    variance: Floats
    links: Floats
    """The change that each row's run saw against the row before it, or NaN."""
    link_variance: Floats

    def error(self, i: int, j: int) -> float:
        """The standard error of the change between two indices, by the anchor or the chain, whichever is less."""
        chain = np.nan_to_num(self.link_variance[i + 1 : j + 1], nan=np.inf).sum()
        return math.sqrt(min(self.variance[i] + self.variance[j], chain))

    def change(self, i: int, j: int, size: float, error: float = math.inf) -> Change:
        """`error` is that of a wider stretch, where that is what showed the change."""
        before, after, column = int(self.rows[i]), int(self.rows[j]), self.column
        # Both values are given as on the later commit's runner.
        head = self.table.scaled(self.table.values[after])[column]
        comparison = self.table.estimate(
            column, float(np.nan_to_num(head)) - size, size, min(error, self.error(i, j))
        )
        return Change(
            column,
            before,
            after,
            size * self.table.worse[column],
            comparison,
            (before, after),
            j > i + 1,
            paired=True,
        )


def analyse_paired(table: Table, files: Sequence[ResultFile], smallest_by_case: Floats) -> Findings:
    chain = Chain(table, files)
    found = Findings(chain.level, np.sqrt(chain.variance), table.empty())
    newest_runner = max((table.row[new.commit] for _, new in runner_changes(files)), default=0)
    start, size, variance, source = table.empty(), table.empty(), table.empty(), table.empty()
    for row, link in chain.links.items():
        start[row], size[row], variance[row], source[row] = (
            link.start,
            link.size,
            link.variance,
            link.source,
        )
    for row, columns in chain.edits.items():
        for column in columns:
            found.breaks[column].add(row)
    # Any stretch of any case could pass for creep, so more of them call for more standard errors.
    errors_needed = math.sqrt(
        2 * math.log(max(1, len(table.cases)) * len(table.commits) ** 1.5 / _FALSE_CREEP)
    )
    for column, smallest in enumerate(smallest_by_case.tolist()):
        rows = np.flatnonzero(~np.isnan(chain.level[:, column]))
        if not len(rows):
            continue
        direct = start[rows, column] == np.append(-1, rows[:-1])
        links, link_variance = (np.where(direct, part[rows, column], np.nan) for part in (size, variance))
        levels = _CaseLevels(
            table, column, rows, chain.level[rows, column], chain.variance[rows, column], links, link_variance
        )
        changes = {}
        for j in np.flatnonzero(~np.isnan(source[rows, column])).tolist():
            seen = _measured_change(
                levels, j, files[int(source[rows[j], column])], float(size[rows[j], column]), smallest
            )
            if seen:
                before, after = levels.level[j - 1 : j + 1] * table.worse[column] if j else seen.levels
                changes[j] = replace(seen, levels=(before, after))
        if not table.linear[column]:
            changes |= _undone_by_anchor(levels, changes)
            for i, j, drift, error in list(_drifts(levels, changes, smallest, errors_needed)):
                # A few of a creep's small steps pass the threshold by chance.
                sign = math.copysign(1, drift * table.worse[column])
                small = [k for k in changes if i < k <= j and 0 < changes[k].size * sign < 2 * smallest]
                drift += sum(changes.pop(k).size for k in small) * table.worse[column]
                found.changes.append(levels.change(i, j, drift, error))
        found.changes += changes.values()
        _to_units(levels, found, newest_runner)
    return found


def _measured_change(
    levels: _CaseLevels, j: int, file: ResultFile, size: float, smallest: float
) -> Change | None:
    """What a run's `slower` or `faster` says of the step into index j."""
    table, column = levels.table, levels.column
    if np.isnan(levels.links[j]):
        # This run spans commits that other runs measured, so only the part that those do not explain is new.
        size = float(levels.level[j] - levels.level[j - 1])
        return (
            levels.change(j - 1, j, size) if abs(size) > max(smallest, 3 * levels.error(j - 1, j)) else None
        )
    outcome = file.outcomes[table.columns(file) == column][0]
    fields = {"base": BASE, "head": HEAD, "ratio": RATIO, "low": LOW, "high": HIGH}
    measured = {name: float(outcome[index]) for name, index in fields.items() if not np.isnan(outcome[index])}
    if "ratio" in measured and not table.linear[column] and size / math.log(measured["ratio"] + 1e-15) < 0.6:
        return None  # A second run of the same pair did not see it.
    worse = size * table.worse[column]
    comparison = table.comparison(column, Verdict.SLOWER if worse > 0 else Verdict.FASTER, **measured)
    before, after = int(levels.rows[j - 1]), int(levels.rows[j])
    return Change(column, before, after, worse, comparison, (before, after), paired=True, source=file)


def _undone_by_anchor(levels: _CaseLevels, changes: dict[int, Change]) -> dict[int, Change]:
    """Where the anchor shows that a change is gone, though no single run saw it go."""
    back = {}
    for j, end in zip(changes, [*list(changes)[1:], len(levels.rows)], strict=False):
        size = changes[j].size * levels.table.worse[levels.column]
        left = (levels.level[j + 1 : end] - levels.level[j - 1]) / size
        if len(left) >= 3 and np.median(left[-9:]) < 0.25 and levels.error(j - 1, end - 1) < abs(size) / 3:
            k = j + 1 + int(np.argmax(left < 0.25))
            back[k] = levels.change(k - 1, k, -size, levels.error(j - 1, end - 1))
    return back


def _drifts(
    levels: _CaseLevels, changes: dict[int, Change], smallest: float, errors_needed: float
) -> Iterator[tuple[int, int, float, float]]:
    """The rises and falls of the level that no known change explains: two indices, a size and its error."""
    known = np.zeros(len(levels.rows))
    for j, change in changes.items():
        known[j] = change.size * levels.table.worse[levels.column]
    unexplained = levels.level - np.cumsum(known)
    if np.ptp(unexplained) < smallest:
        return
    smoothed = ndimage.median_filter(unexplained, 5, mode="nearest")
    links = levels.links - known
    scores = (links / np.sqrt(levels.link_variance))[np.isfinite(links) & (known == 0)]
    if len(scores) >= 20:  # The runs' own intervals may be wider or narrower than their real scatter.
        errors_needed *= float(np.clip(np.quantile(np.abs(scores - np.median(scores)), 0.9) / 1.645, 0.5, 3))
    for i, j in _swings(levels, smoothed, smallest, errors_needed):
        ramp = best_ramp(unexplained[i : j + 1], 0, j - i)  # This trims the flat ends off the swing.
        if abs(ramp.size) < smallest:
            continue
        error, start, end = levels.error(i, j), i, j + 1
        i, j, drift = i + ramp.first, i + ramp.last, ramp.size
        jumps = np.diff(unexplained[i : j + 1]) / drift
        k = i + 1 + int(jumps.argmax())
        if jumps.max() > 0.7:  # It is one step, across a gap or in a run that could not decide.
            i, j, drift = k - 1, k, float(np.median(unexplained[k:end]) - np.median(unexplained[start:k]))
        # Where every commit has a link, their sum must show the drift too, since it does not depend on the anchor.
        if not links[i + 1 : j + 1].sum() / drift < 0.3:
            yield i, j, drift, error


def _swings(
    levels: _CaseLevels, series: Floats, smallest: float, errors_needed: float
) -> Iterator[tuple[int, int]]:
    """From each lowest point to the next highest and back, ignoring reversals that noise explains."""
    values = series.tolist()

    def real(i: int, j: int) -> bool:
        size: float = abs(values[j] - values[i])
        return size >= smallest and size > errors_needed * levels.error(i, j)

    low = high = direction = 0
    for k, value in enumerate(values):
        if direction <= 0 and value <= values[low] and (direction == 0 or value < values[low]):
            low = k
        if direction >= 0 and value >= values[high] and (direction == 0 or value > values[high]):
            high = k
        if direction <= 0 and real(low, k):
            if direction:
                yield high, low
            direction, high = 1, k
        elif direction >= 0 and real(high, k):
            if direction:
                yield low, high
            direction, low = -1, k
    if direction:
        yield min(low, high), max(low, high)


def _to_units(levels: _CaseLevels, found: Findings, newest_runner: int) -> None:
    """Scales each workload's stretch of the level to the typical absolute value of its newest runs."""
    table, column = levels.table, levels.column
    assert found.scale_margin is not None
    for rows in np.split(levels.rows, np.searchsorted(levels.rows, sorted(found.breaks.get(column, ())))):
        values = table.scaled(table.values[rows, column][:, None], np.array([column]))[:, 0]
        if table.linear[column]:
            found.level[rows, column], found.error[rows, column] = values, np.nan
            continue
        known = ~np.isnan(values)
        count = min(max(int((rows[known] >= newest_runner).sum()), _FEWEST_FOR_SCALE), _MOST_FOR_SCALE)
        offsets = (values - found.level[rows, column])[known][-count:]
        if len(offsets):
            found.level[rows, column] += np.median(offsets)
        if len(offsets) > 1:
            error = 1.25 * offsets.std(ddof=1) / math.sqrt(len(offsets))  # That of a median.
            found.scale_margin[rows, column] = error * special.stdtrit(len(offsets) - 1, 0.975)
