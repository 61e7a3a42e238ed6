"""All that the worker takes from asv_runner. Its private names are used here and nowhere else."""

from __future__ import annotations

import dis
import importlib
import importlib.util
import inspect
import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def _import_without_pympler() -> None:
    """asv_runner imports pympler, which imports numpy. That must wait for the build, which may bring its own."""
    if "pympler" in sys.modules or importlib.util.find_spec("pympler") is None:
        return
    stand_in: Any = ModuleType("pympler.asizeof")
    stand_in.asizeof = lambda *values: importlib.import_module("pympler.asizeof").asizeof(*values)
    sys.modules["pympler"] = sys.modules["pympler.asizeof"] = stand_in
    try:
        importlib.import_module("asv_runner.benchmarks")
    finally:
        del sys.modules["pympler"], sys.modules["pympler.asizeof"]


_import_without_pympler()

from asv_runner._aux import update_sys_path  # noqa: E402
from asv_runner.benchmarks.peakmem import PeakMemBenchmark  # noqa: E402
from asv_runner.benchmarks.time import TimeBenchmark  # noqa: E402
from asv_runner.benchmarks.timeraw import TimerawBenchmark  # noqa: E402
from asv_runner.discovery import _get_benchmark as make_benchmark  # noqa: E402

__all__ = ["PeakMemBenchmark", "TimeBenchmark", "TimerawBenchmark", "make_benchmark", "update_sys_path"]


def attribute(benchmark: Any, name: str, default: Any = None) -> Any:
    """Looked up as asv does: on the function, then its instance, then its module."""
    values = (getattr(source, name, None) for source in benchmark._attr_sources)
    return next((value for value in values if value is not None), default)


def param_values(benchmark: Any) -> list[Any]:
    """The benchmark's own list of each parameter's values. `benchmark.params` has only their reprs."""
    values: list[Any] = benchmark._params
    return values


def choose_case(benchmark: Any, index: int) -> tuple[Any, ...] | None:
    """That case's parameter values, or None if the benchmark skips them."""
    benchmark.set_param_idx(index)
    values = tuple(benchmark._current_params)
    return None if values in benchmark._skip_tuples else values


def hooks(benchmark: Any) -> tuple[list[Callable[..., Any]], list[Callable[..., Any]]]:
    """Its setups and its teardowns, each in the order in which asv calls them."""
    return benchmark._setups, benchmark._teardowns


def reload_timing_attributes(benchmark: Any) -> None:
    """asv reads `number`, `timer` and the like again after `setup`, which may set them."""
    benchmark._load_vars()


def time_in_new_process(benchmark: Any, arguments: tuple[Any, ...]) -> float:
    """One sample of a `timeraw_` benchmark."""
    loops = benchmark.number or 1
    return float(benchmark._get_timer(*arguments).timeit(loops) / loops)


def cache_key(benchmark: Any) -> str | None:
    """Benchmarks with the same key share one run of `setup_cache`.

    asv's key is the place of its source, so subclasses that inherit it all get the first class's value. Where
    it reads `self`, each class needs its own.
    """
    method = benchmark._setup_cache
    if inspect.ismethod(method) and method.__code__.co_argcount:
        own = method.__code__.co_varnames[0]
        names = [step.argval for step in dis.get_instructions(method)]
        if (
            any(name == own or (isinstance(name, tuple) and own in name) for name in names)
            or "super" in names
        ):
            return f"{benchmark.setup_cache_key} {benchmark.name.rpartition('.')[0]}"
    return benchmark.setup_cache_key and str(benchmark.setup_cache_key)


def description(benchmark: Any) -> dict[str, Any]:
    """What asv keeps about it in benchmarks.json."""
    kept = (str, int, float, list, dict, bool)
    public = {k: v for k, v in vars(benchmark).items() if isinstance(v, kept) and not k.startswith("_")}
    return dict(json.loads(json.dumps(public, skipkeys=True, default=repr)))
