"""Levels and changes from plain asv results, where each commit was measured alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from abreast.history.markers import runner_changes, workload_changes
from abreast.history.model import Floats, Marker, MarkerKind
from abreast.history.results.files import HEAD, Indices, ResultFile
from abreast.history.series.cuts import SHORTEST
from abreast.history.series.robust import median, spread
from abreast.history.series.steps import Step, find_steps, fit
from abreast.history.table import Change, Findings, Table, Z
from abreast.history.unpaired.peers import steps_by_case
from abreast.history.unpaired.runner_effect import runner_effect
from abreast.model import Verdict

_FEWEST_FOR_EVERYTHING = 3
_LONGEST_DIP, _DEEPEST_DIP = 10, 0.12


def analyse_unpaired(
    table: Table, files: Sequence[ResultFile], usual: float, smallest_by_case: Floats
) -> Findings:
    """`usual` is the logarithm of the project's threshold, and `smallest_by_case` that of each case's own."""
    values = table.empty()
    for file in files:
        table.put(values, table.row[file.commit], file, HEAD)
    found = Findings(table.scaled(values), table.empty())
    found.level[np.isnan(values)] = np.nan
    new_runners = [table.row[new.commit] for _, new in runner_changes(files)]
    edits = defaultdict(list)
    for file, name in workload_changes(files):
        edits[name].append(table.row[file.commit])
    shared = table.timed & ~table.linear & (np.isfinite(values).sum(axis=0) >= 2 * SHORTEST)
    shifts = _take_out_runner(table, found, np.flatnonzero(shared), new_runners, usual)
    by_name = sorted(range(len(table.cases)), key=lambda column: table.cases[column].benchmark)
    all_steps = steps_by_case(found.level[:, by_name], smallest_by_case[by_name].tolist())
    breaks: dict[str, set[int]] = defaultdict(set)
    for column, steps in zip(by_name, all_steps, strict=True):
        case, smallest = table.cases[column], float(smallest_by_case[column])
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        if not len(rows):
            continue
        series = found.level[rows, column]
        residuals = series - fit(steps, len(rows))
        found.error[rows, column] = spread(residuals) if len(rows) > SHORTEST else np.nan
        offset = 0.0  # What later changes of runner add to the levels before them.
        for step in reversed(_without_dips(steps, table.worse[column], smallest)):
            common_steps = [row for row, size in shifts if shared[column] and abs(step.size) < 3 * abs(size)]
            if (place := _boundary_at(step, rows, edits[case.benchmark])) is not None:
                breaks[case.benchmark].update(
                    row for row in edits[case.benchmark] if rows[place - 1] < row <= rows[place]
                )
            elif (place := _boundary_at(step, rows, new_runners + common_steps)) is not None:
                series[:place] += step.size  # The runner did this, so it is taken out of the level.
                offset += step.size
            else:
                window = int(rows[step.window[0] - 1]), int(rows[step.window[1]])
                before, after = int(rows[step.before]), int(rows[step.after])
                found.changes.append(
                    Change(
                        column,
                        before,
                        after,
                        step.size * table.worse[column],
                        table.estimate(column, step.old + offset, step.size, step.error),
                        (before, after) if step.gradual else window,
                        step.gradual,
                    )
                )
        found.level[rows, column] = series
        breaks[case.benchmark].update(
            row for row in edits[case.benchmark] if _jumps_at(row, rows, series, smallest)
        )
        recent = rows[-min(SHORTEST, len(rows))]
        if rows[-1] == len(values) - 1 and all(row <= recent for row in new_runners + edits[case.benchmark]):
            _note_recent_jump(table, found, column, float(series[-1]), residuals, smallest)
    for (
        name,
        rows_with_break,
    ) in breaks.items():  # An edit that moves one case may change the work of them all.
        for column in table.members[name] if rows_with_break else ():
            found.breaks[column] |= rows_with_break
    return found


def _jumps_at(row: int, rows: Indices, series: Floats, smallest: float) -> bool:
    """Whether the values move at this row, even if too few lie on one side of it to make a step."""
    place = int(rows.searchsorted(row))
    if not 0 < place < len(rows):
        return False
    before, after = series[:place], series[place:]
    noise = spread(max(before, after, key=len))
    return abs(median(after[:SHORTEST]) - median(before[-SHORTEST:])) > max(smallest, 2 * Z * noise)


def _without_dips(steps: list[Step], worse: float, smallest: float) -> list[Step]:
    """Drops brief, shallow improvements. They are a lucky draw of runners, so their end is no regression."""
    dips: set[Step] = set()
    for down, up in pairwise(steps):
        brief = up.after - down.after <= _LONGEST_DIP and -_DEEPEST_DIP < down.size * worse < 0
        if brief and abs(down.size + up.size) < smallest and down not in dips:
            dips |= {down, up}
    return [step for step in steps if step not in dips]


def _boundary_at(step: Step, rows: Indices, boundaries: list[int]) -> int | None:
    """The index of the boundary that could be the place of this step."""
    places = rows.searchsorted(boundaries).tolist() if boundaries else []
    slack = 0 if step.window[0] == step.window[1] else 1
    inside = [
        p for p in places if step.window[0] - slack <= p <= step.window[1] + slack and 0 < p < len(rows)
    ]
    return None if step.gradual else min(inside, key=lambda place: abs(place - step.after), default=None)


def _take_out_runner(
    table: Table, found: Findings, columns: Indices, new_runners: list[int], smallest: float
) -> list[tuple[int, float]]:
    """Corrects the levels, marks where everything moved, and returns those rows with the sizes."""
    names = [table.cases[column].benchmark for column in columns]
    sizes = Counter(names)
    if len(sizes) < _FEWEST_FOR_EVERYTHING:
        return []
    votes = np.array([1 / sizes[name] for name in names])
    rows = np.flatnonzero(np.isfinite(found.level[:, columns]).any(axis=1))
    logs = found.level[np.ix_(rows, columns)] * table.worse[columns]
    effect = runner_effect(logs, names, smallest)
    common = (
        np.median(effect, axis=1) if effect.any() else np.nanmean(logs - np.nanmedian(logs, axis=0), axis=1)
    )
    effect -= np.median(effect[-50:], axis=0)  # Levels are those of a typical recent runner.
    found.level[np.ix_(rows, columns)] = (logs - effect) * table.worse[columns]
    shifts = []
    for step in find_steps(common, smallest):
        if _boundary_at(step, rows, new_runners) is None and _share_moved(logs, votes, step) >= 0.75:
            row, ratio = int(rows[step.after]), math.exp(step.size)
            how = f" over {rows[step.after] - rows[step.before]} runs" if step.gradual else ""
            text = f"most benchmarks moved {ratio - 1:+.0%}{how}; the cause may be the machine or the code"
            found.markers.append(Marker(MarkerKind.EVERYTHING, table.commits[row].hash, text, ratio))
            shifts.append((row, step.size))
    return shifts


def _share_moved(logs: Floats, votes: Floats, step: Step) -> float:
    """The share of the benchmarks that moved with this step, or 0 if too few were there to tell."""
    sides = logs[max(step.before - 30, 0) : step.before + 1], logs[step.after : step.after + 30]
    old, new = (np.ma.masked_invalid(side).mean(axis=0) for side in sides)
    moved = ((new - old) / step.size).filled(np.nan)
    present = float(votes[~np.isnan(moved)].sum())
    return float(votes[moved > 0.2].sum()) / present if round(present) >= _FEWEST_FOR_EVERYTHING else 0.0


def _note_recent_jump(
    table: Table, found: Findings, column: int, newest: float, residuals: Floats, smallest: float
) -> None:
    """Lists a case as undecided if its newest value is far worse than usual."""
    past = residuals[: 1 - SHORTEST][-100:]
    if len(past) < SHORTEST:
        return
    size, noise = float(residuals[-1] - np.median(past)), spread(past)
    if size * table.worse[column] > max(smallest, 3 * Z * noise, 1.5 * np.abs(past - np.median(past)).max()):
        reason = (
            f"the newest result is far from its usual value; it takes {SHORTEST} asv results in a row to "
            "confirm a change"
        )
        jump = table.estimate(column, newest - size, size, noise)
        jump = jump.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "reason": reason})
        last = len(table.commits) - 1
        found.recent_jumps.append(Change(column, last - 1, last, abs(size), jump, (last - 1, last)))
