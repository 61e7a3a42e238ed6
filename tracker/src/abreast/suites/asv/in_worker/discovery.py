"""Finds benchmarks as asv does, but one module at a time, so that a broken module spoils no other."""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ....worker import imports
from . import runner


@functools.cache
def find(module: str, owner: str | None, name: str, listed: str = "", listed_at: float = 0.0) -> Any:
    """The benchmark at an address, with its parameters as they were when its cases were listed."""
    holder = importlib.import_module(module)
    klass = getattr(holder, owner) if owner else None
    benchmark = runner.make_benchmark(name, holder, klass, getattr(klass or holder, name))
    if listed_at and _listing(benchmark) != listed:
        _restore(benchmark, listed, _edited(module.partition(".")[0], listed_at))
    return benchmark


def _listing(benchmark: Any) -> str:
    return "".join(" ".join(map(_digest, values)) + "\n" for values in benchmark.params)


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()[:12]


def _restore(benchmark: Any, listed: str, edited: bool) -> None:
    """Put the parameter values back in the order in which they were listed.

    A case is chosen by its position. An edit during the run can move it, and so can the hash seed, where the
    values come from a set.
    """
    rows, restored = [row.split() for row in listed.splitlines()], []
    if len(rows) == len(benchmark.params):
        for axis, row in enumerate(rows):
            values = runner.param_values(benchmark)[axis]
            place = {_digest(text): index for index, text in enumerate(benchmark.params[axis])}
            if place.keys() >= set(row):
                restored.append([values[place[key]] for key in row])
            elif len(values) == len(row) and not edited:
                # Nothing was edited, so the reprs just differ between processes, as a temporary path's do.
                restored.append(values)
    if not len(restored) == len(rows) == len(benchmark.params):
        raise RuntimeError("its params changed after this run listed its cases. Run the command again.")
    runner.param_values(benchmark)[:] = restored


def _edited(suite: str, since: float) -> bool:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == suite]
    files = filter(None, (getattr(module, "__file__", None) for module in modules))
    return any(since < Path(file).stat().st_ctime <= time.time() for file in files)


def describe(module: str) -> list[dict[str, Any]]:
    found, now = [], time.time()
    for owner, name in _functions(importlib.import_module(module)):
        if (benchmark := find(module, owner, name)) is not None:
            direction = runner.attribute(benchmark, "higher_is_better")
            timeout, cache_timeout = benchmark.timeout, benchmark.setup_cache_timeout
            found.append(
                {
                    "name": benchmark.name,
                    "address": [module, owner, name, _listing(benchmark), now],
                    "type": str(benchmark.type),
                    "unit": str(benchmark.unit),
                    "higher_is_better": None if direction is None else bool(direction),
                    "version": benchmark.version,
                    "workload": (getattr(benchmark, "version_alts", ()) or [benchmark.version])[0],
                    "source": benchmark.code,
                    "param_names": benchmark.param_names,
                    "params": benchmark.params,
                    "timeout": timeout and float(timeout),
                    "cache_key": runner.cache_key(benchmark),
                    "self_timed": isinstance(benchmark, runner.TimerawBenchmark),
                    "has_teardown": bool(runner.hooks(benchmark)[1]),
                    "pretty_name": str(benchmark.pretty_name or ""),
                    "asv": runner.description(benchmark),
                    "cache_timeout": cache_timeout and float(cache_timeout),
                }
            )
    imports.verify()
    return found


def _functions(module: ModuleType) -> Iterator[tuple[str | None, str]]:
    for key, value in list(vars(module).items()):
        if key.startswith("_"):
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            for name, member in inspect.getmembers(value):
                if inspect.isfunction(member) or inspect.ismethod(member):
                    yield key, name
        elif inspect.isfunction(value):
            yield None, key
