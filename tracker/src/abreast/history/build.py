"""From a results folder to a history."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from abreast.errors import AbreastError
from abreast.history.events import Triage, across_lines
from abreast.history.line import analyse
from abreast.history.model import Commit, History, Line, PassedOver
from abreast.history.results import arrange
from abreast.history.results.files import CaseColumns, ResultFile
from abreast.history.results.read_asv import read_asv
from abreast.history.results.read_runs import read_runs
from abreast.history.series.steps import SHORTEST
from abreast.history.table import Table
from abreast.model import DEFAULT_THRESHOLD


def build_history(
    results: Path,
    branch: Sequence[Commit] = (),
    threshold: float = DEFAULT_THRESHOLD,
    triage: Triage | None = None,
    shallow: bool = False,
) -> History:
    """`branch` is its first-parent line, oldest first. Without it, commits are in date order."""
    if not results.is_dir():
        raise AbreastError(
            f"there is no folder {results}.\nRun `abreast record`, or name one with --results."
        )
    case_columns, notes = CaseColumns(), []
    passed_over: list[PassedOver] = []
    samples = read_runs(results, case_columns, passed_over)
    samples += read_asv(results, case_columns, passed_over, {sample.commit for sample in samples})
    if not samples:
        problems = "".join(f"\n{file.file} was passed over: {file.reason}" for file in passed_over[:5])
        raise AbreastError(
            f"{results} holds no results.{problems}\nRun `abreast record` or `asv run`, or name another "
            "folder with --results."
        )
    measured = {sample.commit for sample in samples}
    order = list(branch)
    if measured.isdisjoint(commit.hash for commit in branch):
        order = arrange.by_date(samples)
        if branch:
            notes.append("None of these commits is on the project's branch, so they are in date order.")
    elif shallow:
        order = _before(arrange.by_date(samples), branch) + order
        notes.append(
            "This clone is shallow, so older commits are in date order. Run `git fetch --unshallow`."
        )
    position = {commit.hash: index for index, commit in enumerate(order)}
    groups = arrange.into_lines([sample for sample in samples if sample.commit in position], position)
    lines = []
    for group, label in zip(groups, arrange.labels(groups), strict=True):
        table = Table(group, [order[index] for index in _places(group, position)], case_columns)
        lines.append(analyse(table, label, threshold, position, triage, case_columns.retired))
    if case_columns.retired:
        notes.append(f"Benchmarks that the suite no longer has get no events: {len(case_columns.retired):,}.")
    events = across_lines([event for line in lines for event in line.events], position, case_columns.cases)
    return History(
        lines=lines,
        events=sorted(events, key=lambda event: (not event.needs_attention, -position[event.commit])),
        threshold=threshold,
        commits=sorted({commit for line in lines for commit in line.commits}, key=lambda c: position[c.hash]),
        passed_over=passed_over,
        off_branch=len(measured - position.keys()),
        notes=notes + [note for line in lines for note in _too_short(line)],
    )


def _before(dated: list[Commit], branch: Sequence[Commit]) -> list[Commit]:
    known = {commit.hash for commit in branch}
    return dated[: next(index for index, commit in enumerate(dated) if commit.hash in known)]


def _places(group: Sequence[ResultFile], position: dict[str, int]) -> list[int]:
    """A commit that was only ever the base of a pair has been measured too."""
    bases = {sample.previous for sample in group if sample.error is None}
    return sorted(position[c] for c in bases | {sample.commit for sample in group} if c in position)


def _too_short(line: Line) -> list[str]:
    if line.paired:
        return [] if len(line.commits) > 1 else [f"{line.label}: one commit is too few to show a change."]
    count = sum(0 < np.isfinite(series.values).sum() < 2 * SHORTEST for series in line.series)
    note = f"{line.label}: cases with under {2 * SHORTEST} results, too few to judge: {count:,}."
    return [note] if count else []
