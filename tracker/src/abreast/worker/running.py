"""Calls and times the case that this process was started for. Each public function answers one request."""

from __future__ import annotations

import gc
import itertools
import math
import numbers
import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

from . import imports, layout, memory, reuse, server, tracing, usage
from .fingerprint import fingerprint
from .subject import Skip, Subject

_WARM_UP = 0.002
_SLOW_CALL = 0.02

subject: Subject
_calls = 0
_first_call: dict[str, float] = {}


class Timing(NamedTuple):
    """The total time of some calls."""

    wall: float
    running: float | None
    """The same without the time that the machine gave to other processes. None if a call ever waited."""


def prepare(address: Any, cwd: str) -> None:
    os.chdir(cwd)
    imports.adapter().prepare(address)


def open_case(address: Any, index: int, cwd: str, seed: int) -> None:
    """Answered twice: when the case is ready, and again after `finish`, when the suite has ended the case."""

    def serve(found: Subject) -> None:
        global subject
        subject = found
        layout.fix_thresholds(keep=found.kind != "peak")
        layout.shift(seed)
        server.current.serve_until("finish")
        subject.release()

    os.chdir(cwd)
    if not imports.loaded:
        imports.load([address])
    imports.adapter().run(address, index, serve)


def first_call(answer: bool, trace: bool, reuse_setup: bool) -> dict[str, Any]:
    """For a case that is not timed, this is the only call, as it is in asv."""
    facts: dict[str, Any] = {}
    began, elsewhere = time.perf_counter(), usage.time_elsewhere()
    subject.make_ready()
    subject.setup_once |= reuse_setup
    facts["setup"] = time.perf_counter() - began
    if subject.kind in ("peak", "value"):
        facts["value"] = value()
    elif subject.most_calls == 1:
        facts["timing"] = _time(1)
    elif subject.kind == "time":
        with subject.prepared():
            if trace:
                result, counts = tracing.traced(subject.call)
                facts["trace"] = tracing.own_code(counts)
            else:
                facts["first"], result = _time_calls(1, keep=True)
            _count(1)
            if answer and subject.check_result:
                with suppress(Exception):  # A value that cannot be read is not the benchmark's failure.
                    facts["answer"] = fingerprint(result, imports.own_folder())
    facts["call"] = time.perf_counter() - began - subject.setup_seconds
    _first_call.update(seconds=time.perf_counter() - began, elsewhere=usage.time_elsewhere() - elsewhere)
    imports.verify()
    for name, work in zip(("flops", "bytes"), subject.work()):
        facts[name] = float(work) if isinstance(work, numbers.Real) and 0 < float(work) < math.inf else None
    facts["repeats_setup"] = subject.kind == "time" and subject.has_setup and not subject.setup_once
    facts["may_call_more"] = subject.may_call_more
    return facts


def setup_is_reusable() -> bool:
    return not subject.has_teardown and subject.most_calls is None and reuse.is_safe(subject)


def warm_up(reuse_setup: bool, known_pace: float, more_calls: bool = False) -> dict[str, Any]:
    """Says how to time the calls that follow. `known_pace` is what earlier processes took for one call."""
    if reuse_setup:
        subject.setup_once = True
        subject.make_ready()  # Otherwise the setup would count in the pace.
    subject.most_calls = None if more_calls else subject.most_calls
    pace, seconds, elsewhere = _first_call["seconds"], _first_call["seconds"], _first_call["elsewhere"]
    warmed_by_first_call = min(known_pace, seconds) >= max(_SLOW_CALL, subject.warm_up_time)
    if subject.kind in ("time", "self-timed") and subject.most_calls is None and not warmed_by_first_call:
        before, start, pace = usage.time_elsewhere(), time.perf_counter(), math.inf
        while True:
            began, number = time.perf_counter(), max(1, _calls // 2)
            _time(number)
            now = time.perf_counter()
            pace, seconds = min(pace, (now - began) / number), now - start
            if seconds >= max(_WARM_UP, subject.warm_up_time):
                break
        elsewhere = usage.time_elsewhere() - before
    threads = usage.thread_count()
    parallel = elsewhere > 0.05 * seconds + 1e-4
    by_the_wall = subject.kind == "time" and subject.timer is time.perf_counter
    return {
        "pace": pace,
        "calls": _calls,
        "calls_left": subject.most_calls and subject.most_calls - _calls,
        "threads": threads,
        "parallel": parallel,
        "gpu": threads > 1 and usage.gpu_is_open(),
        "memory": usage.peak_bytes(),
        "core": usage.current_core(),
        # A lone thread that never waits is off its core only because the machine runs something else.
        "cpu_clock": by_the_wall and threads == 1 and not parallel and usage.cpu_clock_is_fine(),
        "setup_seconds": subject.setup_seconds,
    }


def block(number: int, lead_in: bool) -> list[Any]:
    """The timings of an optional lead-in call, which refills the caches, and of `number` calls."""
    before = subject.setup_seconds
    lead = _time(1) if lead_in else Timing(0.0, 0.0)
    return [lead, _time(number), subject.setup_seconds - before]


def value() -> float:
    """What a case that the worker does not time reports."""
    with subject.prepared():
        found = memory.growth(subject.call) if subject.kind == "peak" else subject.value()
    if found is None or not math.isfinite(found):
        raise Skip(f"its value is {found}")
    return float(found)


def _count(number: int) -> None:
    global _calls
    _calls += number


def _time(number: int) -> Timing:
    _count(number)
    if subject.kind == "self-timed":
        return Timing(sum(value() for _ in range(number)), None)
    looped = subject.setup_once or not (subject.has_setup or subject.has_teardown)
    timings = []
    for calls in [number] if looped else [1] * number:
        with subject.prepared():
            timings.append(_time_calls(calls)[0])
    running = [timing.running for timing in timings if timing.running is not None]
    return Timing(sum(t.wall for t in timings), sum(running) if len(running) == len(timings) else None)


def _time_calls(number: int, keep: bool = False) -> tuple[Timing, Any]:
    """With `keep`, also the last call's result."""
    function, arguments, timer = subject.function, subject.arguments, subject.timer
    loop, collecting, result = itertools.repeat(None, number - keep), gc.isenabled(), None
    gc.disable()
    waits, cpu = usage.waits(), time.thread_time()
    start = timer()
    for _ in loop:
        function(*arguments)
    if keep:
        result = function(*arguments)
    taken = timer() - start
    running = min(taken, time.thread_time() - cpu) if usage.waits() == waits else None
    if collecting:
        gc.enable()
    subject.call_seconds = taken / number
    return Timing(taken, running), result
