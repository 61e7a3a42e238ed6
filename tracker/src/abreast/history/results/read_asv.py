"""Reads plain asv results, formats 1 and 2."""

import itertools
import math
import re
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.history.model import PassedOver
from abreast.history.results.files import CODE, HEAD, VERDICT, CaseColumns, ResultFile
from abreast.history.results.read_runs import pass_over
from abreast.model import Benchmark, Machine, Verdict

FORMAT = 2
EXPORTED = "abreast"
"""The key that marks a result file as a copy of a recorded run."""
_EXPORT_NAME = re.compile(rf"([0-9a-f]{{8}})-.*-{EXPORTED}-[0-9a-f]{{8}}\.json")
_MOST_SERIES = 1_000_000
_OBJECT = TypeAdapter(dict[str, Any])
_KINDS = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes", "track": "unit"}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, OSError)


class _Entry(BaseModel):
    """One benchmark of benchmarks.json."""

    param_names: list[str] | None = None
    unit: str | None = None
    type: str | None = None
    code: str | None = None
    higher_is_better: bool | None = None


class _Result(BaseModel):
    """One result file, but for its table."""

    commit_hash: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{7,64}$", to_lower=True)]
    date: float | None
    params: dict[str, Any]
    results: dict[str, Any]
    requirements: dict[str, Any] | None = None
    env_vars: dict[str, Any] | None = None


def load_json(path: Path) -> dict[str, Any]:
    try:
        return _OBJECT.validate_json(store.read_text(path))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
    if problem["type"] != "json_invalid":
        raise AbreastError(f"{path} is not an asv file.")
    why = problem["ctx"]["error"].replace("recursion limit exceeded", "nested too deeply")
    raise AbreastError(f"{path} is not valid JSON: {why}")


def read_asv(
    results: Path, case_columns: CaseColumns, passed_over: list[PassedOver], recorded: Collection[str]
) -> list[ResultFile]:
    """The results under a folder, but for the copies of the runs of `recorded` commits."""
    reader, samples = _Reader(case_columns, _read_suite(results, passed_over)), []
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
                samples.append(reader.sample(path, data))
        except store.NewerFormatError:
            raise
        except AbreastError as error:
            passed_over.append(pass_over(path, results, str(error)))
        except ValidationError as error:
            why = store.first_problem(error)
            passed_over.append(pass_over(path, results, f"it is not an asv result: {why}."))
        except _MALFORMED as error:
            why = f"it has no {error}" if isinstance(error, KeyError) else "its content has another shape"
            passed_over.append(pass_over(path, results, f"it is not an asv result: {why}."))
    return samples


def _read_suite(results: Path, passed_over: list[PassedOver]) -> dict[str, _Entry]:
    index, suite = results / "benchmarks.json", {}
    try:
        entries = load_json(index) if index.exists() else {}
    except AbreastError as error:
        passed_over.append(pass_over(index, results, str(error)))
        return {}
    for name, entry in entries.items():
        if isinstance(entry, dict):
            try:
                suite[name] = _Entry.model_validate(entry)
            except ValidationError as error:
                suite[name], field = _Entry(), error.errors()[0]["loc"][0]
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


class _Reader:
    def __init__(self, case_columns: CaseColumns, suite: dict[str, _Entry]) -> None:
        self._catalog, self._suite = case_columns, suite
        self._layouts: dict[object, tuple[Benchmark, list[int]]] = {}

    def sample(self, path: Path, data: dict[str, Any]) -> ResultFile:
        file = _Result.model_validate(data)
        benchmarks: dict[str, Benchmark] = {}
        columns: list[int] = []
        values: list[float | None] = []
        table, total = rows(data), 0
        for name, row in table.items():
            total += case_names.count_cases(name, row.get("params") or (), total)
        for name, row in table.items():
            key = (name, row.get("version") or "", tuple(map(tuple, row.get("params") or ())))
            if key not in self._layouts:
                self._layouts[key] = self._layout(*key)
            benchmarks[name], own = self._layouts[key]
            result = row.get("result")
            result = [None] * len(own) if result is None else result if isinstance(result, list) else [result]
            if len(result) != len(own):
                raise AbreastError(f"{path} has {len(result)} values for the {len(own)} cases of {name}.")
            if _kind(name) != "track" and str in map(type, result):
                raise AbreastError(f"{path} has text among the values of {name}. Take off the quotes.")
            columns += own
            values += result
        outcomes = np.full((len(values), 6), np.nan)
        # A track_ benchmark can return anything that JSON holds.
        outcomes[:, HEAD] = [value if isinstance(value, int | float) else math.nan for value in values]
        outcomes[np.isinf(outcomes)] = np.nan
        outcomes[:, VERDICT] = np.where(np.isnan(outcomes[:, HEAD]), CODE[Verdict.SKIPPED], CODE[Verdict.NEW])
        outcomes[[value is None for value in values], VERDICT] = CODE[Verdict.FAILED]
        params = {key: str(value or "") for key, value in file.params.items()}
        libraries = {key: str(value or "") for key, value in (file.requirements or {}).items()}
        settings = {**libraries, **(file.env_vars or {})}
        python = str(data.get("python", ""))
        return ResultFile(
            path=path,
            paired=False,
            commit=file.commit_hash,
            date=_moment(file.date),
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
            columns=np.array(columns, np.intp),
            outcomes=outcomes,
        )

    def _layout(
        self, name: str, version: str, params: tuple[tuple[str, ...], ...]
    ) -> tuple[Benchmark, list[int]]:
        if len(self._catalog.cases) + math.prod(map(len, params)) > _MOST_SERIES:
            raise AbreastError(f"{name} takes the history past the limit of {_MOST_SERIES:,} cases.")
        entry = self._suite.get(name, _Entry())
        if self._suite and name not in self._suite:
            self._catalog.retired.add(name)
        keys = case_names.stable_values(entry.param_names or [])
        if len(keys) != len(params):
            keys = [f"param{index + 1}" for index in range(len(params))]
        values = {key: case_names.stable_values(map(str, row)) for key, row in zip(keys, params, strict=True)}
        kind = _kind(name)
        unit = entry.unit or _KINDS[kind]
        benchmark = Benchmark(
            unit=unit,
            type=entry.type or kind,
            higher_is_better=case_names.is_rate(name, unit)
            if entry.higher_is_better is None
            else entry.higher_is_better,
            version=str(version),
            source=entry.code or "",
            params=values,
        )
        cases = (dict(zip(values, row, strict=True)) for row in itertools.product(*values.values()))
        return benchmark, [self._catalog.column(name, case) for case in cases]
