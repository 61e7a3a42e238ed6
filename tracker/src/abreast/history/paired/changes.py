"""Changes from paired runs: those that one run saw, and those that only add up over many."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from abreast.history.model import Floats
from abreast.history.paired.chain import Chain
from abreast.history.results.files import BASE, HEAD, HIGH, LOW, RATIO, Indices, ResultFile
from abreast.history.series.ramp import best_ramp
from abreast.history.table import Change, Findings, Table
from abreast.model import Verdict

_FALSE_CREEP = 0.01
"""The chance of one in a whole history."""


@dataclass(frozen=True)
class _Track:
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
        """Of the change between two indices: by the anchor or along the chain, whichever is surer."""
        chain = np.nan_to_num(self.link_variance[i + 1 : j + 1], nan=np.inf).sum()
        return math.sqrt(min(self.variance[i] + self.variance[j], chain))

    def change(self, i: int, j: int, size: float) -> Change:
        before, after, column = int(self.rows[i]), int(self.rows[j]), self.column
        # Both values are given as on the later commit's runner.
        head = self.table.scaled(self.table.values[after])[column]
        comparison = self.table.estimate(column, float(np.nan_to_num(head)) - size, size, self.error(i, j))
        return Change(
            column, before, after, size * self.table.worse[column], comparison, (before, after), j > i + 1
        )


def analyse_paired(table: Table, samples: Sequence[ResultFile], threshold: float) -> Findings:
    chain, smallest = Chain(table, samples), math.log1p(threshold)
    found = Findings(chain.level, np.sqrt(chain.variance))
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
    # Any stretch of any case could pass for creep, so the bar rises with their number.
    bar = math.sqrt(2 * math.log(max(1, len(table.cases)) * len(table.commits) ** 1.5 / _FALSE_CREEP))
    for column in range(len(table.cases)):
        rows = np.flatnonzero(~np.isnan(chain.level[:, column]))
        if not len(rows):
            continue
        direct = start[rows, column] == np.append(-1, rows[:-1])
        links, link_variance = (np.where(direct, part[rows, column], np.nan) for part in (size, variance))
        track = _Track(
            table, column, rows, chain.level[rows, column], chain.variance[rows, column], links, link_variance
        )
        changes = {}
        for j in np.flatnonzero(~np.isnan(source[rows, column])).tolist():
            seen = _seen(
                track, j, samples[int(source[rows[j], column])], float(size[rows[j], column]), smallest
            )
            if seen:
                before, after = track.level[j - 1 : j + 1] * table.worse[column] if j else seen.levels
                changes[j] = replace(seen, levels=(before, after))
        if not table.linear[column]:
            changes |= _taken_back(track, changes)
            for i, j, drift in list(_drifts(track, changes, smallest, bar)):
                # A few of a creep's small steps pass the threshold by chance.
                sign = math.copysign(1, drift * table.worse[column])
                small = [k for k in changes if i < k <= j and 0 < changes[k].size * sign < 2 * smallest]
                drift += sum(changes.pop(k).size for k in small) * table.worse[column]
                found.changes.append(track.change(i, j, drift))
        found.changes += changes.values()
        _to_units(track, found)
    return found


def _seen(track: _Track, j: int, sample: ResultFile, size: float, smallest: float) -> Change | None:
    """What a run's `slower` or `faster` says of the step into index j."""
    table, column = track.table, track.column
    if np.isnan(track.links[j]):  # It spans commits that other runs measured: take what they leave over.
        size = float(track.level[j] - track.level[j - 1])
        return track.change(j - 1, j, size) if abs(size) > max(smallest, 3 * track.error(j - 1, j)) else None
    outcome = sample.outcomes[table.columns(sample) == column][0]
    fields = {"base": BASE, "head": HEAD, "ratio": RATIO, "low": LOW, "high": HIGH}
    measured = {name: float(outcome[index]) for name, index in fields.items() if not np.isnan(outcome[index])}
    if "ratio" in measured and not table.linear[column] and size / math.log(measured["ratio"] + 1e-15) < 0.6:
        return None  # A second run of the same pair did not see it.
    worse = size * table.worse[column]
    comparison = table.comparison(column, Verdict.SLOWER if worse > 0 else Verdict.FASTER, **measured)
    before, after = int(track.rows[j - 1]), int(track.rows[j])
    return Change(column, before, after, worse, comparison, (before, after), source=sample)


def _taken_back(track: _Track, changes: dict[int, Change]) -> dict[int, Change]:
    """Where the anchor shows that a change is gone, though no single run saw it go."""
    back = {}
    for j, end in zip(changes, [*list(changes)[1:], len(track.rows)], strict=False):
        size = changes[j].size * track.table.worse[track.column]
        left = (track.level[j + 1 : end] - track.level[j - 1]) / size
        if len(left) >= 3 and np.median(left[-9:]) < 0.25 and track.error(j - 1, end - 1) < abs(size) / 3:
            k = j + 1 + int(np.argmax(left < 0.25))
            back[k] = track.change(k - 1, k, -size)
    return back


def _drifts(
    track: _Track, changes: dict[int, Change], smallest: float, bar: float
) -> Iterator[tuple[int, int, float]]:
    """The rises and falls of the level that no known change explains."""
    known = np.zeros(len(track.rows))
    for j, change in changes.items():
        known[j] = change.size * track.table.worse[track.column]
    rest = track.level - np.cumsum(known)
    if np.ptp(rest) < smallest:
        return
    calm = ndimage.median_filter(rest, 5, mode="nearest")
    links = track.links - known
    scores = (links / np.sqrt(track.link_variance))[np.isfinite(links) & (known == 0)]
    if len(scores) >= 20:  # The runs' own intervals may be wider or narrower than their real scatter.
        bar *= float(np.clip(np.quantile(np.abs(scores - np.median(scores)), 0.9) / 1.645, 0.5, 3))
    for i, j in _swings(track, calm, smallest, bar):
        ramp = best_ramp(rest[i : j + 1], 0, j - i)  # Without the swing's flat ends.
        if abs(ramp.size) < smallest:
            continue
        i, j, drift = i + ramp.first, i + ramp.last, ramp.size
        jumps = np.diff(rest[i : j + 1]) / drift
        k = i + 1 + int(jumps.argmax())
        if jumps.max() > 0.7:  # One step after all: across a gap, or in a run that could not decide.
            i, j = k - 1, k
        # The chain does not depend on the anchor, so it is a second witness wherever it is whole.
        if not links[i + 1 : j + 1].sum() / drift < 0.3:
            yield i, j, drift


def _swings(track: _Track, series: Floats, smallest: float, bar: float) -> Iterator[tuple[int, int]]:
    """From each lowest point to the next highest and back, ignoring reversals that noise explains."""
    values = series.tolist()

    def real(i: int, j: int) -> bool:
        size: float = abs(values[j] - values[i])
        return size >= smallest and size > bar * track.error(i, j)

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


def _to_units(track: _Track, found: Findings) -> None:
    """Scales each workload's stretch of the level to its own latest absolute values."""
    table, column = track.table, track.column
    for rows in np.split(track.rows, np.searchsorted(track.rows, sorted(found.breaks.get(column, ())))):
        values = table.scaled(table.values[rows, column][:, None], np.array([column]))[:, 0]
        if table.linear[column]:
            found.level[rows, column], found.error[rows, column] = values, np.nan
        elif len(offsets := (values - found.level[rows, column])[~np.isnan(values)]):
            found.level[rows, column] += np.median(offsets[-5:])
