"""Reads a whole results folder, and settles which cases its files hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast.errors import AbreastError
from abreast.history.model import PassedOver
from abreast.history.results.files import CaseColumns, ResultFile
from abreast.history.results.parameter_names import name_parameters
from abreast.history.results.read_asv import read_asv
from abreast.history.results.read_runs import read_runs


@dataclass(frozen=True)
class Results:
    files: list[ResultFile]
    """Never empty."""
    case_columns: CaseColumns
    passed_over: list[PassedOver]
    notes: list[str]


def read_results(folder: Path) -> Results:
    if not folder.is_dir():
        raise AbreastError(f"there is no folder {folder}.\nRun `abreast record`, or name one with --results.")
    case_columns = CaseColumns()
    passed_over: list[PassedOver] = []
    files = read_runs(folder, case_columns, passed_over)
    files += read_asv(folder, case_columns, passed_over, {file.commit for file in files})
    if not files:
        problems = "".join(f"\n{passed.file} was skipped: {passed.reason}" for passed in passed_over[:5])
        raise AbreastError(
            f"{folder} holds no results.{problems}\nRun `abreast record` or `asv run`, or name another "
            "folder with --results."
        )
    files, notes = name_parameters(files, case_columns)
    return Results(files, case_columns, passed_over, notes)


def retired_cases(files: Sequence[ResultFile], case_columns: CaseColumns) -> set[str]:
    """The names of the cases that the suite no longer has. `files` are in the order of their commits.

    A paired run may cover only some of the suite, so a case that one has measured never counts as retired.
    """
    newest = {name: file for file in files if not file.paired for name in file.benchmarks}
    columns = {file: set(file.columns.tolist()) for file in set(newest.values())}
    paired = {column for file in files if file.paired for column in file.columns.tolist()}
    suite, retired = case_columns.suite, set()
    for column, case in enumerate(case_columns.cases):
        if column in paired or case.benchmark not in newest:
            continue
        grid = suite.get(case.benchmark)
        listed = grid is not None and grid.keys() == case.params.keys()
        listed = listed and all(case.params[key] in values for key, values in (grid or {}).items())
        if (suite and case.benchmark not in suite) or not (
            listed or column in columns[newest[case.benchmark]]
        ):
            retired.add(case.name)
    return retired
