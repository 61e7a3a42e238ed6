"""From a results folder to the history of one branch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from abreast import case_names
from abreast.errors import AbreastError
from abreast.history.events import make_events
from abreast.history.line import analyse
from abreast.history.long_values import ValueLabels
from abreast.history.model import Commit, History, Line
from abreast.history.results import arrange
from abreast.history.results.files import ResultFile
from abreast.history.results.folder import Results, read_results, retired_cases
from abreast.history.rules import CaseRule, HistoryRules
from abreast.history.series.cuts import SHORTEST
from abreast.history.table import Table
from abreast.model import Case


def build_history(
    source: Path | Results,
    branch: Sequence[Commit] = (),
    rules: HistoryRules | None = None,
    shallow: bool = False,
) -> History:
    """`branch` holds its commits, oldest first. Without it, commits are in date order."""
    results = read_results(source) if isinstance(source, Path) else source
    rules, case_columns = rules or HistoryRules(), results.case_columns
    order, notes = _order(results.files, branch, shallow)
    position = {commit.hash: index for index, commit in enumerate(order)}
    files = sorted((f for f in results.files if f.commit in position), key=lambda f: position[f.commit])
    groups = arrange.into_lines(files, position)
    tables = [Table(group, [order[i] for i in _positions(group, position)], case_columns) for group in groups]
    cases = list({case.name: case for table in tables for case in table.cases}.values())
    retired = retired_cases(files, case_columns).intersection(case.name for case in cases)
    pretty_names = {
        case.benchmark: benchmark.pretty_name
        for table in reversed(tables)
        for case, benchmark in zip(table.cases, table.benchmarks, strict=True)
        if benchmark.pretty_name
    }
    selected = _selected(cases, pretty_names, rules.patterns)

    def rule(case: Case) -> CaseRule:
        own = rules.for_case(case, case_columns.full_values, position)
        return own if case.name in selected and case.name not in retired else replace(own, first=math.inf)

    analysed = [
        analyse(table, label, rules.threshold, list(map(rule, table.cases)), position, selected, retired)
        for table, label in zip(tables, arrange.labels(groups), strict=True)
    ]
    events = make_events([seen for _, own in analysed for seen in own], order, cases, rules.triage)
    lines = [replace(line, events=[e for e in events if line.label in e.lines]) for line, _ in analysed]
    if retired:
        notes.append(f"Changes are not reported for cases that the suite no longer has ({len(retired):,}).")
    labels = ValueLabels(cases, case_columns.full_values)
    measured = sorted({position[commit.hash] for line in lines for commit in line.commits})
    return History(
        lines=lines,
        events=events,
        threshold=rules.threshold,
        commits=[order[index] for index in measured],
        timeline=order[measured[0] : measured[-1] + 1],
        labels=labels,
        pretty_names=pretty_names,
        selected=len(selected) if rules.patterns else None,
        passed_over=results.passed_over,
        off_branch=len({file.commit for file in results.files} - position.keys()),
        notes=[
            *notes,
            *map(labels.apply, results.notes),
            *(note for line in lines for note in _too_short(line)),
        ],
    )


def _order(
    files: Sequence[ResultFile], branch: Sequence[Commit], shallow: bool
) -> tuple[list[Commit], list[str]]:
    """The commits in order, with notes on how that order was found."""
    measured = {commit for file in files for commit in (file.commit, file.previous)}
    known = {commit.hash for commit in branch}
    if known.isdisjoint(file.commit for file in files):
        notes = ["None of these commits is on the project's branch, so they are in date order."] * bool(
            branch
        )
        return arrange.by_date(files), notes + arrange.odd_dates(files)
    order = [commit for commit in branch if commit.merged_by is None or commit.hash in measured]
    if not shallow:
        return order, []
    dated = arrange.by_date(files)
    older = dated[: next(index for index, commit in enumerate(dated) if commit.hash in known)]
    note = "This clone is shallow, so older commits are in date order. Run `git fetch --unshallow`."
    return older + order, [note, *arrange.odd_dates(files)]


def _positions(group: Sequence[ResultFile], position: dict[str, int]) -> list[int]:
    """Those of a line's commits. A commit that was only ever the base of a pair has been measured too."""
    bases = {file.previous for file in group if file.error is None}
    return sorted(position[c] for c in bases | {file.commit for file in group} if c in position)


def _selected(cases: Sequence[Case], pretty_names: dict[str, str], patterns: Sequence[str]) -> set[str]:
    """The names of the cases that `-b` picks, by their own names or by their benchmark's `pretty_name`."""
    if not patterns:
        return {case.name for case in cases}
    aliases = [
        Case(benchmark=pretty_names.get(case.benchmark, case.benchmark), params=case.params) for case in cases
    ]
    selected: set[str] = set()
    for pattern in patterns:
        hit = {case.name for case in case_names.select([*cases, *aliases], [pattern])}
        if not hit:
            raise AbreastError(f"no case in the results matches {pattern!r}. Check the pattern given to -b.")
        selected.update(c.name for c, alias in zip(cases, aliases, strict=True) if {c.name, alias.name} & hit)
    return selected


def _too_short(line: Line) -> list[str]:
    if line.paired:
        return (
            []
            if len(line.commits) > 1
            else [f"{line.label}: one commit is too few to show a change. Record another."]
        )
    count = sum(0 < np.isfinite(series.values).sum() < 2 * SHORTEST for series in line.series)
    note = f"{line.label}: some cases ({count:,}) have too few results to detect a change. Each needs {2 * SHORTEST}."
    return [note] if count else []
