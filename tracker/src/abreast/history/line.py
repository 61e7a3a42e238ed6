"""Analyses one line: its plain asv results, its paired runs, or the one followed by the other."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from abreast.history.latest import latest
from abreast.history.markers import runner_changes, runner_marker
from abreast.history.model import Floats, Line, Marker, MarkerKind, Series
from abreast.history.paired.changes import analyse_paired
from abreast.history.results.files import ResultFile
from abreast.history.rules import CaseRule
from abreast.history.series.robust import column_medians
from abreast.history.sightings import Sighting, find_sightings
from abreast.history.table import Findings, Table, Z
from abreast.history.unpaired.changes import analyse_unpaired


def analyse(
    table: Table,
    label: str,
    threshold: float,
    rules: Sequence[CaseRule],
    position: Mapping[str, int],
    selected: Collection[str],
    retired: Collection[str],
) -> tuple[Line, list[Sighting]]:
    """The line, still without its events, and what it saw of them. `rules` has one entry for each case."""
    smallest = np.array([rule.search_for for rule in rules])
    built = [file for file in table.files if file.error is None]
    paired, plain = [file for file in built if file.paired], [file for file in built if not file.paired]
    found = Findings(table.empty(), table.empty())
    if plain:
        found = analyse_unpaired(table, plain, math.log1p(threshold), smallest)
    if paired:
        found = _join(found, analyse_paired(table, paired, smallest))
    jumps = [
        jump.comparison
        for jump in found.recent_jumps
        if rules[jump.column].first < math.inf and jump.size >= rules[jump.column].report_from
    ]
    markers = [*_runner_markers(table, found, built), *found.markers, *_other_markers(table, found, built)]
    work = np.full((len(table.cases), 2), np.nan)
    for file in paired:
        columns = table.columns(file)
        if file.work is not None:
            work[columns] = np.where(np.isnan(file.work), work[columns], file.work)
    line = Line(
        label=label,
        paired=table.files[-1].paired,
        machine=table.files[-1].machine,
        commits=table.commits,
        series=[
            _series(table, found, column, work[column], rules[column], case.name in retired)
            for column, case in enumerate(table.cases)
        ],
        events=[],
        markers=sorted(markers, key=lambda marker: table.row[marker.commit]),
        latest=latest(table, jumps, selected),
    )
    return line, find_sightings(table, found.changes, rules, label, position)


def _join(plain: Findings, paired: Findings) -> Findings:
    """Paired runs decide for the commits that they cover. Plain results are scaled to continue their level."""
    covered = ~np.isnan(paired.level)
    for column in np.flatnonzero(~np.isnan(plain.level).all(axis=0)).tolist():
        level, own = plain.level[:, column], np.flatnonzero(covered[:, column])
        rows = np.flatnonzero(~np.isnan(level))
        if len(own):
            nearest = rows[np.argsort(np.abs(rows - own[0]))[:3]]
            level += paired.level[own[0], column] - np.median(level[nearest])
        if paired.scale_margin is not None:
            paired.scale_margin[~covered[:, column], column] = (
                paired.scale_margin[own[0], column] if len(own) else 0
            )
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
    paired.recent_jumps = plain.recent_jumps if not covered[-1].any() else []
    return paired


def _runner_markers(table: Table, found: Findings, built: Sequence[ResultFile]) -> list[Marker]:
    markers = {}
    timed = table.timed & ~table.linear
    for old, new in runner_changes(built):
        row = table.row[new.commit]
        near = (slice(max(row - 5, 0), row), slice(row, row + 5))
        sides = [column_medians(table.scaled(table.values[rows]) - found.level[rows]) for rows in near]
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
        text = f"the code or version of {names[0] if len(names) == 1 else f'{len(names)} benchmarks'} changed"
        markers.append(Marker(MarkerKind.WORKLOAD, table.commits[row].hash, text, benchmarks=names))
    unbuilt = {file.commit for file in table.files} - {file.commit for file in built}
    return markers + [Marker(MarkerKind.UNBUILT, commit, "does not build") for commit in unbuilt]


def _series(
    table: Table, found: Findings, column: int, work: Floats, rule: CaseRule, retired: bool
) -> Series:
    level, error = found.level[:, column], found.error[:, column]
    errors = error[error > 0]
    margin = Z * error * (table.scale[column] if table.linear[column] else 1)
    flops, traffic = (None if np.isnan(amount) else float(amount) for amount in work)
    return Series(
        case=table.cases[column],
        benchmark=table.benchmarks[column],
        values=table.values[:, column],
        level=table.unscaled(level, column),
        margin=margin,
        absolute_margin=margin
        if found.scale_margin is None
        else np.hypot(margin, found.scale_margin[:, column]),
        linear=bool(table.linear[column]),
        threshold=rule.threshold,
        retired=retired,
        noise=float(np.median(errors[-50:])) if len(errors) else None,
        breaks=tuple(sorted(found.breaks.get(column, ()))),
        flops=flops,
        bytes=traffic,
    )
