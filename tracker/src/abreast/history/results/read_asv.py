"""Reads plain asv results, formats 1 and 2."""

import itertools
import math
import re
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, StringConstraints, ValidationError
from pydantic_core import from_json

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.history.model import PassedOver
from abreast.history.results.files import CODE, HEAD, VERDICT, CaseColumns, Indices, ResultFile
from abreast.history.results.parameter_names import positional_names
from abreast.history.results.read_runs import pass_over
from abreast.model import Benchmark, Machine, Verdict

FORMAT = 2
EXPORTED = "abreast"
"""The key that marks a result file as a copy of a recorded run."""
_EXPORT_NAME = re.compile(rf"([0-9a-f]{{8}})-.*-{EXPORTED}-[0-9a-f]{{8}}\.json")
_MOST_SERIES = 1_000_000
_SECONDS = (1e8, 1e11)
"""A date in this range is in seconds. As milliseconds it would lie in the early 1970s."""
_NUMBERS = {float, int, bool, type(None)}
_KINDS = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes", "track": "unit"}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, OSError)


class _SuiteEntry(BaseModel):
    """One benchmark of benchmarks.json."""

    param_names: list[str] | None = None
    params: Any = None
    pretty_name: Any = None
    unit: str | None = None
    type: str | None = None
    code: str | None = None
    higher_is_better: bool | None = None


class _Result(BaseModel):
    """The fields of a result file that are checked before its table is read."""

    commit_hash: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{7,64}$", to_lower=True)]
    date: float | None
    params: dict[str, Any]
    results: dict[str, Any]
    requirements: dict[str, Any] | None = None
    env_vars: dict[str, Any] | None = None


def load_json(path: Path) -> dict[str, Any]:
    try:
        data = from_json(store.read_text(path))
    except ValueError as error:
        why = str(error).replace("recursion limit exceeded", "nested too deeply")
        raise AbreastError(f"{path} is not valid JSON: {why}") from None
    if not isinstance(data, dict):
        raise AbreastError(f"{path} is not an asv file.")
    return data


def read_asv(
    results: Path, case_columns: CaseColumns, passed_over: list[PassedOver], recorded: Collection[str]
) -> list[ResultFile]:
    """The results under a folder. Files that `abreast record` exported for `recorded` commits are left out."""
    reader, files = _Reader(case_columns, _read_suite(results, passed_over)), []
    copied = {commit[:8] for commit in recorded}
    for path in sorted(results.rglob("*.json")):
        export = _EXPORT_NAME.fullmatch(path.name)
        if path.name in ("benchmarks.json", "machine.json") or (export and export[1] in copied):
            continue
        try:
            data = load_json(path)
            if "commit_hash" in data and float(data.get("version", 1)) > FORMAT:
                raise store.NewerFormatError(
                    f"{path} has asv's format {data['version']}, and this abreast reads up to format "
                    f"{FORMAT}. Upgrade abreast."
                )
            if not (EXPORTED in data and data["commit_hash"] in recorded):
                files.append(reader.read(path, data))
        except store.NewerFormatError:
            raise
        except AbreastError as error:
            passed_over.append(pass_over(path, results, str(error)))
        except ValidationError as error:
            why = store.first_problem(error)
            passed_over.append(pass_over(path, results, f"it is not an asv result: {why}."))
        except _MALFORMED as error:
            why = (
                f"it has no {error}"
                if isinstance(error, KeyError)
                else "its content does not have the structure that asv writes"
            )
            passed_over.append(pass_over(path, results, f"it is not an asv result: {why}."))
    return files


def _read_suite(results: Path, passed_over: list[PassedOver]) -> dict[str, _SuiteEntry]:
    index, suite = results / "benchmarks.json", {}
    try:
        entries = load_json(index) if index.exists() else {}
    except AbreastError as error:
        passed_over.append(pass_over(index, results, str(error)))
        return {}
    for name, entry in entries.items():
        if isinstance(entry, dict):
            try:
                suite[name] = _SuiteEntry.model_validate(entry)
            except ValidationError as error:
                suite[name], field = _SuiteEntry(), error.errors()[0]["loc"][0]
                passed_over.append(
                    pass_over(index, results, f"its entry for {name} has a malformed {field}.")
                )
    return suite


def rows(data: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each benchmark's `result`, `params`, `version` and `started_at`, where it has them."""
    if "result_columns" in data:
        columns = data["result_columns"]
        return {name: dict(zip(columns, row, strict=False)) for name, row in data["results"].items()}
    return {
        name: {
            **(row if isinstance(row, dict) else {"result": row}),
            "version": data.get("benchmark_version", {}).get(name),
            "started_at": data.get("started_at", {}).get(name),
        }
        for name, row in data["results"].items()
    }


def _kind(benchmark: str) -> str:
    prefix = re.match("timeraw|time|mem|peakmem|track", benchmark.rpartition(".")[2].lower())
    return prefix[0] if prefix else "track"


def _moment(milliseconds: float | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)


class _Layout(NamedTuple):
    """One benchmark's row in a result file, without its values. Most files repeat the one before."""

    version: object
    params: object
    benchmark: Benchmark
    columns: list[int]


class _Reader:
    def __init__(self, case_columns: CaseColumns, suite: dict[str, _SuiteEntry]) -> None:
        self._case_columns, self._suite = case_columns, suite
        self._layouts: dict[str, list[_Layout]] = {}
        self._last_columns: Indices = np.zeros(0, np.intp)
        for name, entry in suite.items():
            is_grid = isinstance(entry.params, list) and all(isinstance(row, list) for row in entry.params)
            case_columns.suite[name] = self._grid(entry, entry.params) if is_grid else None

    def read(self, path: Path, data: dict[str, Any]) -> ResultFile:
        file = _Result.model_validate(data)
        benchmarks: dict[str, Benchmark] = {}
        columns: list[int] = []
        values: list[Any] = []
        table, total = rows(data), 0
        for (
            name,
            row,
        ) in table.items():  # First, so that a file past the limit is refused before its cases are listed.
            total += case_names.count_cases(name, row.get("params") or (), total)
        for name, row in table.items():
            *_, benchmarks[name], own = self._layout(name, row.get("version"), row.get("params"))
            result = row.get("result")
            result = [None] * len(own) if result is None else result if isinstance(result, list) else [result]
            if len(result) != len(own):
                raise AbreastError(f"{path} has {len(result)} values for the {len(own)} cases of {name}.")
            if not _NUMBERS.issuperset(map(type, result)):
                if _kind(name) != "track" and str in map(type, result):
                    raise AbreastError(
                        f"{path} has text among the values of {name}. Remove the quotes around the numbers."
                    )
                # A track_ benchmark can return anything that JSON holds.
                result = [value if type(value) in _NUMBERS else math.nan for value in result]
            columns += own
            values += result
        outcomes = np.empty((len(values), 2))
        outcomes[:, HEAD] = np.array(values, float)
        missing = np.flatnonzero(~np.isfinite(outcomes[:, HEAD]))
        outcomes[:, VERDICT] = CODE[Verdict.NEW]
        outcomes[missing, HEAD], outcomes[missing, VERDICT] = np.nan, CODE[Verdict.SKIPPED]
        outcomes[[index for index in missing.tolist() if values[index] is None], VERDICT] = CODE[
            Verdict.FAILED
        ]
        if not np.array_equal(indices := np.array(columns, np.intp), self._last_columns):
            self._last_columns = indices  # Files with the same cases share one array.
        in_seconds = _SECONDS[0] < (file.date or 0) < _SECONDS[1]
        params = {key: str(value or "") for key, value in file.params.items()}
        libraries = {key: str(value or "") for key, value in (file.requirements or {}).items()}
        settings = {**libraries, **(file.env_vars or {})}
        python = str(data.get("python", ""))
        return ResultFile(
            path=path,
            paired=False,
            commit=file.commit_hash,
            date=_moment(file.date and file.date * (1000 if in_seconds else 1)),
            date_in_seconds=in_seconds,
            started=_moment(
                max(filter(None, (row.get("started_at") for row in table.values())), default=None)
            ),
            pool=params.get("machine", path.parent.name),
            environment=str(data.get("env_name") or (python, sorted(settings.items()))),
            machine=Machine(
                cpu=params.get("cpu", ""),
                cores=int(params["num_cpu"]) if params.get("num_cpu", "").isdecimal() else 0,
                os=params.get("os", ""),
                python="" if re.search(r"[/\\]", python) else python,
                libraries=libraries,
            ),
            benchmarks=benchmarks,
            columns=self._last_columns,
            outcomes=outcomes,
        )

    def _layout(self, name: str, version: object, params: Any) -> _Layout:
        known = self._layouts.setdefault(name, [])
        for layout in known:
            if layout.version == version and layout.params == params:
                return layout
        known.append(_Layout(version, params, *self._describe(name, str(version or ""), params or [])))
        return known[-1]

    def _grid(self, entry: _SuiteEntry, params: list[list[object]]) -> dict[str, list[str]]:
        keys = case_names.stable_values(entry.param_names or [])
        grid = {}
        for key, row in zip(
            keys if len(keys) == len(params) else positional_names(len(params)), params, strict=True
        ):
            grid[key] = case_names.stable_values(reprs := list(map(str, row)))
            self._case_columns.full_values |= case_names.full_values(reprs)
        return grid

    def _describe(self, name: str, version: str, params: list[list[object]]) -> tuple[Benchmark, list[int]]:
        if len(self._case_columns.cases) + math.prod(map(len, params)) > _MOST_SERIES:
            raise AbreastError(f"{name} takes the history past the limit of {_MOST_SERIES:,} cases.")
        entry = self._suite.get(name, _SuiteEntry())
        values = self._grid(entry, params)
        kind = _kind(name)
        unit = entry.unit or _KINDS[kind]
        benchmark = Benchmark(
            unit=unit,
            type=entry.type or kind,
            higher_is_better=case_names.is_rate(name, unit)
            if entry.higher_is_better is None
            else entry.higher_is_better,
            version=version,
            pretty_name=entry.pretty_name if isinstance(entry.pretty_name, str) else "",
            source=entry.code or "",
            params=values,
        )
        cases = (dict(zip(values, row, strict=True)) for row in itertools.product(*values.values()))
        return benchmark, [self._case_columns.column(name, case) for case in cases]
