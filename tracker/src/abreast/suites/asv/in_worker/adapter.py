"""Sets up and calls an asv benchmark, with asv's meaning of each hook. This module is a `subject.Adapter`."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....worker.subject import Skip, Subject
from . import discovery, runner

_CACHE = Path("cache.pickle")


def preload() -> None:
    """Importing this module has imported asv_runner."""


def add_suite(folder: str) -> None:
    runner.update_sys_path(folder)


def load(addresses: list[Any]) -> None:
    for address in addresses:
        discovery.find(*address)


def prepare(address: Any) -> None:
    _CACHE.write_bytes(pickle.dumps(discovery.find(*address).do_setup_cache()))


def run(address: Any, index: int, serve: Callable[[Subject], None]) -> None:
    serve(AsvSubject(discovery.find(*address), index))


class AsvSubject(Subject):
    def __init__(self, benchmark: Any, index: int) -> None:
        values = runner.choose_case(benchmark, index)
        if values is None:
            raise Skip("the benchmark skips these parameters")
        cache = pickle.loads(_CACHE.read_bytes()) if benchmark.setup_cache_key else None
        self._benchmark, self.function = benchmark, benchmark.func
        self.arguments = values if cache is None else (cache, *values)
        self._setups, self._teardowns = runner.hooks(benchmark)
        self.has_setup, self.has_teardown = bool(self._setups), bool(self._teardowns)
        kinds = [
            (runner.TimerawBenchmark, "self-timed"),
            (runner.TimeBenchmark, "time"),
            (runner.PeakMemBenchmark, "peak"),
        ]
        self.kind = next((name for kind, name in kinds if isinstance(benchmark, kind)), "value")
        self._attributes_read = False

    def set_up(self) -> None:
        try:
            for setup in self._setups:
                setup(*self.arguments)
        except NotImplementedError as error:
            # asv calls teardown after a skip too, since the setup may have got far enough to need it.
            with contextlib.suppress(Exception):
                self.tear_down()
            raise Skip(str(error) or "setup raised NotImplementedError") from None
        if not self._attributes_read:
            self._attributes_read = True
            self._read_attributes()

    def tear_down(self) -> None:
        for teardown in self._teardowns:
            teardown(*self.arguments)

    def value(self) -> Any:
        if self.kind == "self-timed":
            return runner.time_in_new_process(self._benchmark, self.arguments)
        value = self._benchmark.run(*self.arguments)
        if isinstance(value, dict) and "samples" in value:
            return sorted(value["samples"])[len(value["samples"]) // 2]
        return value

    def work(self) -> tuple[Any, Any]:
        return runner.attribute(self._benchmark, "flops"), runner.attribute(self._benchmark, "bytes")

    def _read_attributes(self) -> None:
        """As in asv, this follows the first setup, which may set them."""
        benchmark = self._benchmark
        self.setup_once = bool(runner.attribute(benchmark, "setup_once"))
        self.check_result = bool(runner.attribute(benchmark, "check_result", True))
        if self.kind not in ("time", "self-timed"):
            return
        runner.reload_timing_attributes(benchmark)
        self.warm_up_time = max(0.0, benchmark.warmup_time)
        if self.kind == "time":
            self.timer = benchmark.timer
        repeat = benchmark.repeat[1] if isinstance(benchmark.repeat, (tuple, list)) else benchmark.repeat
        if benchmark.warmup_time == 0 and benchmark.number > 0 and repeat > 0:
            # With no warm-up and both counts given, asv makes exactly this many calls in a process.
            self.most_calls = int(repeat) * (benchmark.number if self.kind == "time" else 1)
