"""Runs one case in this process, with asv's meaning of each hook."""

from __future__ import annotations

import gc
import itertools
import math
import numbers
import os
import pickle
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.peakmem import PeakMemBenchmark
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark

from . import discovery, imports, memory, steady
from .fingerprint import fingerprint

_CACHE = Path("cache.pickle")
_WARM_UP = 0.002


class Subject:
    """The case that this process was started for."""

    def __init__(self, address: list[Any], index: int) -> None:
        self.benchmark = benchmark = discovery.find(*address)
        benchmark.set_param_idx(index)
        self.arguments = tuple(benchmark._current_params)
        if self.arguments in benchmark._skip_tuples:
            raise SkipNotImplemented("the benchmark skips these parameters")
        cache = pickle.loads(_CACHE.read_bytes()) if benchmark.setup_cache_key else None
        if cache is not None:
            self.arguments = (cache, *self.arguments)
        self.timed = isinstance(benchmark, TimeBenchmark)
        self.raw = isinstance(benchmark, TimerawBenchmark)
        self.setup_once = bool(discovery.attribute(benchmark, "setup_once"))
        # asv then times the first call of each process, and no other.
        self.one_shot = self.timed and (benchmark.number, benchmark.repeat, benchmark.warmup_time) == (
            1,
            1,
            0,
        )
        self.ready = self.alone = False

    def set_up(self) -> None:
        if self.ready:
            return
        try:
            for setup in self.benchmark._setups:
                setup(*self.arguments)
        except NotImplementedError as error:
            raise SkipNotImplemented(str(error) or "setup raised NotImplementedError") from None
        self.ready = True

    def tear_down(self) -> None:
        if self.ready:
            self.ready = False
            for teardown in self.benchmark._teardowns:
                teardown(*self.arguments)

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Teardown follows each call at once, so no file or port is held while the other side has its turn."""
        self.set_up()
        try:
            yield
        finally:
            if not self.setup_once:
                self.tear_down()

    def call(self) -> Any:
        return self.benchmark.func(*self.arguments)

    def time(self, number: int) -> float:
        """The mean time of `number` calls."""
        function, arguments = self.benchmark.func, self.arguments
        if self.raw:
            with self.prepared():
                self.benchmark._load_vars()
                loops = self.benchmark.number or 1
                return float(self.benchmark._get_timer(*arguments).timeit(loops) / loops)
        waits, timer = steady.waits(), self.benchmark.timer
        looped = self.setup_once or not (self.benchmark._setups or self.benchmark._teardowns)
        elapsed = running = 0.0
        for calls in [number] if looped else [1] * number:
            with self.prepared():
                loop, collecting = itertools.repeat(None, calls), gc.isenabled()
                gc.disable()
                cpu = time.thread_time()
                start = timer()
                for _ in loop:
                    function(*arguments)
                taken = timer() - start
                running += min(taken, time.thread_time() - cpu)
                elapsed += taken
                if collecting:
                    gc.enable()
        # A lone thread that never waited was off its core only because the machine ran something else.
        return (running if self.alone and steady.waits() == waits else elapsed) / number

    def value(self) -> float:
        """What a benchmark that is not timed reports."""
        with self.prepared():
            if isinstance(self.benchmark, PeakMemBenchmark):
                return memory.growth(self.call)
            value = self.benchmark.run(*self.arguments)
        if isinstance(value, dict) and "samples" in value:
            value = sorted(value["samples"])[len(value["samples"]) // 2]
        if value is None or not math.isfinite(value):
            raise SkipNotImplemented(f"its value is {value}")
        return float(value)


subject: Subject


def setup_cache(address: list[Any], cwd: str) -> None:
    os.chdir(cwd)
    _CACHE.write_bytes(pickle.dumps(discovery.find(*address).do_setup_cache()))


def choose(address: list[Any], index: int, cwd: str, seed: int) -> None:
    global subject
    os.chdir(cwd)
    steady.shift_heap(seed)
    subject = Subject(address, index)
    steady.fix_allocator(keep=not isinstance(subject.benchmark, PeakMemBenchmark))


def first_call(answer: bool) -> dict[str, Any]:
    """For a case that is not timed, this is the only call, as it is in asv."""
    benchmark = subject.benchmark
    facts: dict[str, Any] = {"holds_resources": bool(benchmark._teardowns)}
    if not subject.timed:
        facts["value"] = subject.value()
    elif subject.one_shot:
        facts["value"] = subject.time(1)
    elif not subject.raw:
        with subject.prepared():
            result = subject.call()
            benchmark._load_vars()
            if answer and discovery.attribute(benchmark, "check_result", True):
                with suppress(Exception):  # A value that cannot be read is not the benchmark's failure.
                    facts["answer"] = fingerprint(result, imports.own_folder())
    imports.verify()
    for name in ("flops", "bytes"):
        work = discovery.attribute(benchmark, name)
        facts[name] = float(work) if isinstance(work, numbers.Real) and 0 < float(work) < math.inf else None
    return facts


def warm_up() -> dict[str, Any]:
    """Says how to time the calls that follow."""
    if not subject.timed or subject.one_shot:
        return {"threads": imports.thread_count()}
    before, calls, pace, start = _time_elsewhere(), 0, math.inf, time.perf_counter()
    while True:
        began = time.perf_counter()
        number = max(1, calls // 2)
        subject.time(number)
        calls += number
        now = time.perf_counter()
        pace = min(pace, (now - began) / number)
        if now - start >= max(_WARM_UP, subject.benchmark.warmup_time):
            break
    parallel = _time_elsewhere() - before > 0.05 * (now - start)
    threads = imports.thread_count()
    by_the_wall = not subject.raw and subject.benchmark.timer is time.perf_counter
    subject.alone = by_the_wall and threads == 1 and not parallel and steady.cpu_clock_is_fine()
    return {"pace": pace, "parallel": parallel, "threads": threads, "core": _current_core()}


def block(number: int, lead_in: bool) -> float:
    if lead_in:
        subject.time(1)  # The other side's turn has emptied the caches.
    return subject.time(number)


def finish() -> None:
    subject.tear_down()


def _time_elsewhere() -> float:
    """The CPU time of other threads and of child processes."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() - time.thread_time() + children.ru_utime + children.ru_stime


def _current_core() -> int | None:
    stat = Path("/proc/thread-self/stat")
    return int(stat.read_bytes().rpartition(b")")[2].split()[36]) if stat.exists() else None
