"""Lists an asv suite's cases, one module at a time, so that a module that does not import spoils no other."""

import itertools
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from abreast import case_names
from abreast.errors import AbreastError, WorkerError
from abreast.model import Benchmark, Case
from abreast.suites.interfaces import IMPORT_TIMEOUT, CaseSpec, Listing, is_in_module


def list_cases(
    folder: Path, ask: Callable[..., Any], default_timeout: float, timeout: float | None
) -> Listing:
    """`timeout` overrides every benchmark's own."""
    if not folder.is_dir():
        raise AbreastError(f"{folder} does not exist. Check benchmark_dir, which is relative to the config.")
    if not (folder / "__init__.py").is_file():
        raise AbreastError(
            f"{folder.name}/ is not a package of benchmarks: it has no __init__.py. Check benchmark_dir."
        )
    listing = Listing()
    for module in _modules(folder, folder.name):
        short = module.partition(".")[2] or "__init__"
        if any(is_in_module(Case(benchmark=short), package) for package in listing.broken):
            continue
        try:
            found = ask(".suites.asv.in_worker.discovery.describe", IMPORT_TIMEOUT, module=module)
        except WorkerError as error:
            listing.broken[short] = error.fault
            continue
        total = len(listing.specs)
        for facts in found:
            total += case_names.count_cases(facts["name"], facts["params"], total)
        for facts in found:
            specs = _specs(facts, timeout or facts["timeout"] or default_timeout)
            listing.specs.update((spec.case.name, spec) for spec in specs)
    return listing


def _modules(folder: Path, package: str) -> Iterator[str]:
    yield package
    for module in pkgutil.iter_modules([str(folder)]):
        name = f"{package}.{module.name}"
        yield from _modules(folder / module.name, name) if module.ispkg else [name]


def _specs(facts: dict[str, Any], timeout: float) -> Iterator[CaseSpec]:
    names, values = (
        case_names.stable_values(facts["param_names"]),
        map(case_names.stable_values, facts["params"]),
    )
    params = dict(zip(names, values, strict=True))
    upward = facts["higher_is_better"]
    benchmark = Benchmark(
        higher_is_better=case_names.is_rate(facts["name"], facts["unit"]) if upward is None else upward,
        params=params,
        full_values={k: v for reprs in facts["params"] for k, v in case_names.full_values(reprs).items()},
        **{key: facts[key] for key in ("unit", "type", "version", "workload", "source", "pretty_name")},
    )
    for index, chosen in enumerate(itertools.product(*params.values())):
        yield CaseSpec(
            case=Case(benchmark=facts["name"], params=dict(zip(params, chosen, strict=True))),
            benchmark=benchmark,
            address=tuple(facts["address"]),
            index=index,
            timeout=timeout,
            profilable=benchmark.type == "time" and not facts["self_timed"],
            holds_resources=facts["has_teardown"],
            prepare_key=facts["cache_key"],
            prepare_timeout=facts["cache_timeout"] or timeout,
            native=facts["asv"],
        )
