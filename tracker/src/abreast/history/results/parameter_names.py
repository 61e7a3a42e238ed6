"""Joins old results whose parameters have no names to the cases that the benchmark has now.

An asv result file holds the values of the parameters, and only benchmarks.json holds their names. Once a
parameter is added, those names no longer fit the older files, whose parameters are read as `param1`, `param2`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abreast.history.results.files import CaseColumns, ResultFile
from abreast.model import plain

Grid = dict[str, list[str]]
"""The values of each parameter."""


def positional_names(count: int) -> list[str]:
    return [f"param{index + 1}" for index in range(count)]


def name_parameters(files: list[ResultFile], case_columns: CaseColumns) -> tuple[list[ResultFile], list[str]]:
    """The files with their unnamed cases moved to the named ones, and a note on what had to be assumed."""
    layouts: dict[str, dict[tuple[str, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, case in enumerate(case_columns.cases):
        layouts[case.benchmark][tuple(case.params)].append(column)
    mixed = {name: own for name, own in layouts.items() if len(own) > 1}
    if not mixed:
        return files, []
    newest_first = sorted(files, key=lambda file: file.age_order, reverse=True)
    paired = {column for file in files if file.paired for column in file.columns.tolist()}
    moved_to = np.arange(len(case_columns.cases))
    assumed: dict[str, None] = {}
    for name, own in mixed.items():
        grid = _current_grid(name, newest_first, case_columns)
        for keys, columns in own.items():
            # A paired run stores its names, so one with fewer parameters really had other cases.
            fits = len(keys) == len(grid) or (len(keys) < len(grid) and paired.isdisjoint(columns))
            if not fits or list(keys) == list(grid) or list(keys) != positional_names(len(keys)):
                continue
            cases = [case_columns.cases[column].params for column in columns]
            names = _match({key: [old[key] for old in cases] for key in keys}, grid)
            added = {key: values[0] for key, values in grid.items() if key not in names}
            assumed |= dict.fromkeys(f"{key}={plain(value)}" for key, value in added.items())
            for column, old in zip(columns, cases, strict=True):
                params = {key: added[key] if key in added else old[names[key]] for key in grid}
                moved_to[column] = case_columns.column(name, params)
    note = f"Results from before a parameter was added are shown under its first value: {', '.join(assumed)}."
    return [replace(file, columns=moved_to[file.columns]) for file in files], [note] if assumed else []


def _current_grid(name: str, newest_first: Sequence[ResultFile], case_columns: CaseColumns) -> Grid:
    """The parameters of the newest file that names them, or else those of the newest file."""
    files = [file for file in newest_first if name in file.benchmarks]
    named = (f for f in files if (keys := list(f.benchmarks[name].params)) != positional_names(len(keys)))
    grid: Grid = defaultdict(list)
    for file in [next(named, None) or files[0]] if files else []:
        for case in map(case_columns.cases.__getitem__, file.columns.tolist()):
            for key, value in case.params.items() if case.benchmark == name else ():
                grid[key].append(value)
    return dict(grid)


def _match(old: Grid, new: Grid) -> dict[str, str]:
    """The old name of each new parameter that has one. Shared values decide, and then the position."""
    candidates = sorted(
        (-len(set(old[before]) & set(new[after])), abs(i - j), j, before, after)
        for i, before in enumerate(old)
        for j, after in enumerate(new)
    )
    names: dict[str, str] = {}
    for *_, before, after in candidates:
        if after not in names and before not in names.values():
            names[after] = before
    return names
