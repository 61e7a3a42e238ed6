"""Turns what pytest collects into cases: the node id names the benchmark, and the parameters tell its cases apart."""

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from abreast import case_names
from abreast.errors import Fault, FaultKind, WorkerError
from abreast.model import Benchmark, Case
from abreast.suites.interfaces import IMPORT_TIMEOUT, WHOLE_SUITE, CaseSpec, Listing

_LARGEST_SPARSE_GRID = 10_000


def list_cases(paths: Sequence[str], ask: Callable[..., Any], timeout: float, remedy: str) -> Listing:
    """`remedy` says how to add a test dependency."""
    listing = Listing()

    def note(place: str, fault: Fault) -> None:
        fault = replace(fault, reason=" ".join(fault.reason[:300].split()), detail=fault.detail[-4000:])
        if fault.kind is FaultKind.ERROR and fault.reason.startswith("ModuleNotFoundError"):
            fault = replace(fault, reason=f"{fault.reason}. {remedy}")
        listing.broken[WHOLE_SUITE if place in ("", ".") else place] = fault

    try:
        found = ask(".suites.pytest.in_worker.adapter.describe", IMPORT_TIMEOUT)
    except WorkerError as error:
        for path in paths:
            note(path, error.fault)
        return listing
    for place, facts in found["broken"].items():
        note(
            place,
            Fault(FaultKind.SKIP if facts["skips"] else FaultKind.ERROR, facts["reason"], facts["detail"]),
        )
    benchmarks = defaultdict(list)
    for test in found["tests"]:
        benchmarks[test["benchmark"]].append(test)
    for name, tests in benchmarks.items():
        case_names.count_cases(name, [tests], len(listing.specs))
        listing.specs.update((spec.case.name, spec) for spec in _specs(name, tests, timeout))
    return listing


def _specs(name: str, tests: Sequence[dict[str, Any]], timeout: float) -> Iterator[CaseSpec]:
    rows = _parameters(tests)
    printed = {}
    for key in rows[0]:
        values = list(dict.fromkeys(row[key] for row in rows))
        printed[key] = dict(zip(values, case_names.stable_values(values), strict=True))
    source = tests[0]["source"]
    benchmark = Benchmark(
        version=case_names.digest([source]),
        workload=case_names.digest([_syntax(source)]),
        source=source,
        full_values={k: v for reprs in printed.values() for k, v in case_names.full_values([*reprs]).items()},
        params={key: list(values.values()) for key, values in printed.items()},
    )
    for index, (test, row) in enumerate(zip(tests, rows, strict=True)):
        case = Case(benchmark=name, params={key: printed[key][value] for key, value in row.items()})
        yield CaseSpec(
            case, benchmark, (test["nodeid"],), index, timeout, holds_resources=test["has_teardown"]
        )


def _parameters(tests: Sequence[dict[str, Any]]) -> list[dict[str, str]]:
    """Each test's parameters. Where they do not tell the tests apart, or make no usable grid, its id stands for them."""
    rows: list[dict[str, str]] = [test["params"] for test in tests]
    if all(row.keys() == rows[0].keys() for row in rows):
        distinct = len({tuple(row[key] for key in rows[0]) for row in rows}) == len(rows)
        # Result files and heat maps have a cell for every combination of values.
        cells = math.prod(len({row[key] for row in rows}) for key in rows[0])
        if distinct and cells <= max(len(rows), _LARGEST_SPARSE_GRID):
            return rows
    return [{"id": repr(test["id"])} for test in tests]


def _syntax(source: str) -> str:
    try:
        return ast.unparse(ast.parse(source))
    except (SyntaxError, ValueError):  # The project's Python may be newer than this one.
        return source
