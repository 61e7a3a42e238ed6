"""The cases that one side has."""

import itertools
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abreast import case_names
from abreast.measure.process_pool import IMPORT_TIMEOUT, Entry, Lab, Side
from abreast.measure.processes import WorkerError
from abreast.model import Benchmark, Case
from abreast.stats.case_state import Fault, FaultKind


@dataclass
class Catalog:
    entries: dict[str, Entry] = field(default_factory=dict)
    broken: dict[str, Fault] = field(default_factory=dict)
    """The modules that do not import, named as their benchmarks' names begin."""
    packages: list[str] = field(default_factory=list)
    environ: dict[str, str] = field(default_factory=dict)

    def find(self, case: Case) -> Entry | Fault:
        """The case, or why this side does not have it."""
        if entry := self.entries.get(case.name):
            return entry
        faults = (fault for module, fault in self.broken.items() if belongs(case, module))
        return next(faults, Fault(FaultKind.ABSENT, "it has no such case"))


def belongs(case: Case, module: str) -> bool:
    return module == "__init__" or f"{case.benchmark}.".startswith(f"{module}.")


def discover(lab: Lab, side: Side, default_timeout: float) -> Catalog:
    catalog = Catalog()
    worker = None
    try:
        for module in _modules(side.suite, side.suite.name):
            short = module.partition(".")[2] or "__init__"
            if any(belongs(Case(benchmark=short), package) for package in catalog.broken):
                continue
            if worker is None or not worker.alive:
                worker = lab.fresh(side)
                worker.call("discovery.watch_environ")
            try:
                found = worker.call("discovery.describe", IMPORT_TIMEOUT, module=module)
            except WorkerError as error:
                catalog.broken[short] = error.fault
                continue
            total = len(catalog.entries)
            for facts in found:
                total += case_names.count_cases(facts["name"], facts["params"], total)
            for facts in found:
                catalog.entries.update(
                    (entry.case.name, entry) for entry in _entries(side, facts, default_timeout)
                )
        if worker and worker.alive:
            shareable = worker.call("discovery.shareable")
            catalog.packages, catalog.environ = shareable["packages"], shareable["environ"]
    finally:
        if worker:
            worker.close()
    return catalog


def _modules(folder: Path, package: str) -> Iterator[str]:
    yield package
    for module in pkgutil.iter_modules([str(folder)]):
        name = f"{package}.{module.name}"
        yield from _modules(folder / module.name, name) if module.ispkg else [name]


def _entries(side: Side, facts: dict[str, Any], default_timeout: float) -> Iterator[Entry]:
    params = dict(
        zip(
            case_names.stable_values(facts["param_names"]),
            map(case_names.stable_values, facts["params"]),
            strict=True,
        )
    )
    upward = facts["higher_is_better"]
    benchmark = Benchmark(
        higher_is_better=case_names.is_rate(facts["name"], facts["unit"]) if upward is None else upward,
        params=params,
        **{key: facts[key] for key in ("unit", "type", "version", "workload", "source")},
    )
    timeout = facts["timeout"] or default_timeout
    for index, values in enumerate(itertools.product(*params.values())):
        case = Case(benchmark=facts["name"], params=dict(zip(params, values, strict=True)))
        address = tuple(facts["address"])
        yield Entry(
            side,
            case,
            benchmark,
            address,
            index,
            timeout,
            facts["cache_key"],
            facts["cache_timeout"] or timeout,
        )
