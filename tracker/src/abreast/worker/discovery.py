"""Finds benchmarks as asv does, but one module at a time, so that a broken module spoils no other."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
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
def find(module: str, owner: str | None, name: str) -> Any:
    holder = importlib.import_module(module)
    klass = getattr(holder, owner) if owner else None
    return _get_benchmark(name, holder, klass, getattr(klass or holder, name))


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
    found = []
    for owner, name in _functions(importlib.import_module(module)):
        if (benchmark := find(module, owner, name)) is not None:
            direction = attribute(benchmark, "higher_is_better")
            timeout, cache_timeout = benchmark.timeout, benchmark.setup_cache_timeout
            found.append(
                {
                    "name": benchmark.name,
                    "address": [module, owner, name],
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
