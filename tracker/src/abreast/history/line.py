"""Analyses one line: its plain asv results, its paired runs, or the one followed by the other."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from abreast.history.events import Triage, find_events
from abreast.history.latest import latest
from abreast.history.markers import runner_changes, runner_marker
from abreast.history.model import Floats, Line, Marker, MarkerKind, Series
from abreast.history.paired.changes import analyse_paired
from abreast.history.results.files import ResultFile
from abreast.history.series.robust import column_medians
from abreast.history.table import Findings, Table, Z
from abreast.history.unpaired.changes import analyse_unpaired


def analyse(
    table: Table,
    label: str,
    threshold: float,
    position: dict[str, int],
    triage: Triage | None,
    retired: Collection[str],
) -> Line:
    built = [sample for sample in table.samples if sample.error is None]
    paired, plain = [s for s in built if s.paired], [s for s in built if not s.paired]
    found = analyse_unpaired(table, plain, threshold) if plain else Findings(table.empty(), table.empty())
    found.changes = [c for c in found.changes if table.cases[c.column].benchmark not in retired]
    if paired:
        found = _join(found, analyse_paired(table, paired, threshold))
    markers = [*_runner_markers(table, found, built), *found.markers, *_other_markers(table, found, built)]
    work = np.full((len(table.cases), 2), np.nan)
    for sample in paired:
        columns = table.columns(sample)
        if sample.work is not None:
            work[columns] = np.where(np.isnan(sample.work), work[columns], sample.work)
    return Line(
        label=label,
        paired=table.samples[-1].paired,
        machine=table.samples[-1].machine,
        commits=table.commits,
        series=[_series(table, found, column, work[column]) for column in range(len(table.cases))],
        events=find_events(table, found.changes, threshold, label, position, triage),
        markers=sorted(markers, key=lambda marker: table.row[marker.commit]),
        latest=latest(table, found.doubts),
    )


def _join(plain: Findings, paired: Findings) -> Findings:
    """Paired runs speak for the commits that they cover. Plain results are scaled to meet them."""
    covered = ~np.isnan(paired.level)
    for column in np.flatnonzero(~np.isnan(plain.level).all(axis=0)).tolist():
        level, own = plain.level[:, column], np.flatnonzero(covered[:, column])
        rows = np.flatnonzero(~np.isnan(level))
        if len(own):
            nearest = rows[np.argsort(np.abs(rows - own[0]))[:3]]
            level += paired.level[own[0], column] - np.median(level[nearest])
        paired.breaks[column] |= plain.breaks.get(column, set())
    seen = {(change.column, change.after) for change in paired.changes}
    paired.changes += [
        change
        for change in plain.changes
        if not covered[[change.before, change.after], change.column].all()
        and (change.column, change.after) not in seen
    ]
    np.copyto(paired.level, plain.level, where=~covered)
    np.copyto(paired.error, plain.error, where=~covered)
    paired.markers += plain.markers
    paired.doubts = plain.doubts if not covered[-1].any() else []
    return paired


def _runner_markers(table: Table, found: Findings, built: Sequence[ResultFile]) -> list[Marker]:
    markers = {}
    timed = table.timed & ~table.linear
    for old, new in runner_changes(built):
        row = table.row[new.commit]
        sides = []
        for rows in (slice(max(row - 5, 0), row), slice(row, row + 5)):
            sides.append(column_medians(table.scaled(table.values[rows]) - found.level[rows]))
        moved = ((sides[1] - sides[0]) * table.worse)[timed]
        moved = moved[~np.isnan(moved)]
        markers[row] = runner_marker(old, new, float(np.exp(np.median(moved))) if len(moved) else None)
    return list(markers.values())


def _other_markers(table: Table, found: Findings, built: Sequence[ResultFile]) -> list[Marker]:
    edited = defaultdict(set)
    for column, rows in found.breaks.items():
        for row in rows:
            edited[row].add(table.cases[column].benchmark)
    markers = []
    for row, benchmarks in edited.items():
        names = tuple(sorted(benchmarks))
        text = f"the workload of {names[0] if len(names) == 1 else f'{len(names)} benchmarks'} changed"
        markers.append(Marker(MarkerKind.WORKLOAD, table.commits[row].hash, text, benchmarks=names))
    unbuilt = {sample.commit for sample in table.samples} - {sample.commit for sample in built}
    return markers + [Marker(MarkerKind.UNBUILT, commit, "does not build") for commit in unbuilt]


def _series(table: Table, found: Findings, column: int, work: Floats) -> Series:
    level, error = found.level[:, column], found.error[:, column]
    errors = error[error > 0]
    flops, traffic = (None if np.isnan(amount) else float(amount) for amount in work)
    return Series(
        case=table.cases[column],
        benchmark=table.benchmarks[column],
        values=table.values[:, column],
        level=table.unscaled(level, column),
        low=table.unscaled(level - Z * error, column),
        high=table.unscaled(level + Z * error, column),
        noise=float(np.median(errors[-50:])) if len(errors) else None,
        breaks=tuple(sorted(found.breaks.get(column, ()))),
        flops=flops,
        bytes=traffic,
    )
