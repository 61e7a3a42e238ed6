"""Finds benchmarks as asv does, but one module at a time, so that a broken module spoils no other."""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from asv_runner.discovery import _get_benchmark

from . import imports

_environ: dict[str, str] = {}


def attribute(benchmark: Any, name: str, default: Any = None) -> Any:
    """Looked up as asv does: on the function, then its instance, then its module."""
    values = (getattr(source, name, None) for source in benchmark._attr_sources)
    return next((value for value in values if value is not None), default)


@functools.cache
def find(module: str, owner: str | None, name: str, listed: str = "", listed_at: float = 0.0) -> Any:
    """The benchmark at an address, with its parameters as they were when its cases were listed."""
    holder = importlib.import_module(module)
    klass = getattr(holder, owner) if owner else None
    benchmark = _get_benchmark(name, holder, klass, getattr(klass or holder, name))
    if listed_at and _listing(benchmark) != listed:
        _restore(benchmark, listed, _edited(module.partition(".")[0], listed_at))
    return benchmark


def _listing(benchmark: Any) -> str:
    return "".join(" ".join(map(_digest, values)) + "\n" for values in benchmark.params)


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()[:12]


def _restore(benchmark: Any, listed: str, edited: bool) -> None:
    """Cases are chosen by position, which an edit shifts, and so does the hash seed in a set of values."""
    rows, restored = [row.split() for row in listed.splitlines()], []
    if len(rows) == len(benchmark.params):
        for axis, row in enumerate(rows):
            values = benchmark._params[axis]
            place = {_digest(text): index for index, text in enumerate(benchmark.params[axis])}
            if place.keys() >= set(row):
                restored.append([values[place[key]] for key in row])
            elif len(values) == len(row) and not edited:
                restored.append(
                    values
                )  # Its reprs differ from one process to the next, as a temporary path's do.
    if not len(restored) == len(rows) == len(benchmark.params):
        raise RuntimeError("its params changed after this run listed its cases. Run the command again.")
    benchmark._params = restored


def _edited(suite: str, since: float) -> bool:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == suite]
    files = filter(None, (getattr(module, "__file__", None) for module in modules))
    return any(since < Path(file).stat().st_ctime <= time.time() for file in files)


def load(addresses: list[list[Any]]) -> bool:
    """Import these benchmarks ahead of the workers. Returns whether forking is still safe."""
    for address in addresses:
        find(*address)
    imports.verify()
    return imports.thread_count() == 1


def watch_environ() -> None:
    """Note the variables that the suite or the project sets on import."""
    putenv = os.putenv

    def noting(key: Any, value: Any) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            frame = frame.f_back
        if frame and not _is_shared(frame.f_code.co_filename):
            _environ[os.fsdecode(key)] = os.fsdecode(value)
        putenv(key, value)

    os.putenv = noting


def shareable() -> dict[str, Any]:
    """The third-party packages imported so far, and the variables to set before importing them."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    public = [name for name in files if "." not in name and not name.startswith("_")]
    return {"packages": [name for name in public if _is_shared(str(files[name]))], "environ": _environ}


def _is_shared(file: str) -> bool:
    return "-packages/" in file and not file.startswith(imports.own_folder())


def describe(module: str) -> list[dict[str, Any]]:
    found, now = [], time.time()
    for owner, name in _functions(importlib.import_module(module)):
        if (benchmark := find(module, owner, name)) is not None:
            direction = attribute(benchmark, "higher_is_better")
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
                    "cache_key": benchmark.setup_cache_key,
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
