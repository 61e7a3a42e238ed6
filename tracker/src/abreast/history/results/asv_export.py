"""Copies a run into asv's own result files, so that `asv publish` and `asv compare` work on it.

Jobs that record at once must merge without conflict. So a result file has a name of its own, machine.json
never changes, and benchmarks.json has one line for each benchmark, which git's union merge keeps valid.
"""

import itertools
import json
import math
import re
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

from abreast import store
from abreast.errors import AbreastError
from abreast.history.results.read_asv import EXPORTED, FORMAT, load_json, rows
from abreast.model import Benchmark, Recorded, Run, Verdict

_COLUMNS = ["result", "params", "version", "started_at"]
_UNION = "/benchmarks.json merge=union"


def export(run: Run, results: Path) -> None:
    cases = defaultdict(list)
    for case in run.cases:
        if case.previous.verdict is not Verdict.REMOVED:
            cases[case.benchmark].append(case)
    if not cases:
        return
    label = run.machine.label or "default"
    environment = re.sub(r"[^\w.+-]", "_", run.environment or "abreast")[-100:]
    folder, stem = results / label, f"{run.revision.commit[:8]}-{environment}-{EXPORTED}"
    path = min(folder.glob(f"{stem}-*.json"), default=folder / f"{stem}-{uuid.uuid4().hex[:8]}.json")
    table = _existing(path)
    table = rows(table) if "results" in table else {}
    suite = _existing(results / "benchmarks.json")
    for name, own in cases.items():
        benchmark = run.benchmarks.get(name, Benchmark())
        old = table.get(name, {})
        if old.get("version") != (benchmark.version or None) or len(old.get("params", ())) != len(
            own[0].params
        ):
            old = {}
        params = {}
        for index, key in enumerate(own[0].params):
            values = [*benchmark.params.get(key, []), *(old["params"][index] if old else [])]
            params[key] = list(dict.fromkeys(values + [case.params[key] for case in own]))
        table[name] = _row(run, own, params, benchmark.version or None, old)
        suite[name] = {
            **suite.get(name, {}),
            "name": name,
            "code": benchmark.source,
            "param_names": list(params),
            "params": list(params.values()),
            "type": benchmark.type,
            "unit": benchmark.unit,
            "version": benchmark.version or None,
            **({"pretty_name": benchmark.pretty_name} if benchmark.pretty_name else {}),
        }
    _write_suite(suite, results)
    if not (folder / "machine.json").exists():
        store.write_text(folder / "machine.json", json.dumps({"machine": label, "version": 1}) + "\n")
    content = {
        "commit_hash": run.revision.commit,
        "env_name": environment,
        "date": round((run.revision.date or run.started).timestamp() * 1000),
        # No hardware here: asv would split the graphs each time that the pool drew another CPU.
        "params": {"machine": label, "python": ".".join(run.machine.python.split(".")[:2])},
        "python": ".".join(run.machine.python.split(".")[:2]),
        "requirements": {},
        "env_vars": {},
        "result_columns": _COLUMNS,
        "results": {name: [row.get(column) for column in _COLUMNS] for name, row in table.items()},
        "durations": {},
        EXPORTED: store.FORMAT,
        "version": FORMAT,
    }
    store.write_text(path, json.dumps(content) + "\n")


def _existing(path: Path) -> dict[str, Any]:
    """What a file holds, or nothing if it is damaged. It is only a copy of the runs, so it can be rewritten."""
    try:
        data = load_json(path)
    except AbreastError:
        return {}
    if isinstance(version := data.pop("version", FORMAT), int) and version > FORMAT:
        raise store.NewerFormatError(f"{path} has asv's format {version}. Upgrade abreast.")
    return data


def _row(
    run: Run, cases: list[Recorded], params: dict[str, list[str]], version: str | None, old: dict[str, Any]
) -> dict[str, Any]:
    """To asv, null is a failure and NaN a skip. Cases that only an earlier run measured keep their values."""
    values = {}
    if old.get("result"):
        values = dict(zip(itertools.product(*old["params"]), old["result"], strict=False))
    for case in cases:
        missing = None if case.previous.verdict is Verdict.FAILED else math.nan
        head = case.previous.head
        values[tuple(case.params[key] for key in params)] = missing if head is None else head
    return {
        "result": [values.get(key, math.nan) for key in itertools.product(*params.values())],
        "params": list(params.values()),
        "version": version,
        "started_at": round(run.started.timestamp() * 1000),
    }


def _write_suite(suite: dict[str, Any], results: Path) -> None:
    lines = [f"{json.dumps(name)}: {json.dumps(suite[name], sort_keys=True)}," for name in sorted(suite)]
    store.write_text(results / "benchmarks.json", "\n".join(["{", *lines, f'"version": {FORMAT}}}\n']))
    attributes = results / ".gitattributes"
    rules = store.read_text(attributes).splitlines() if attributes.exists() else []
    if _UNION not in rules:
        store.write_text(attributes, "\n".join([*rules, _UNION, ""]))
