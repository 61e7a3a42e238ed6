"""Watches one case as it runs, for `abreast check`. It reports what it saw, and the tracker judges that."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import math
import pickle
import random
import sys
import time
from typing import Any

from . import imports, inputs, running, threads
from .fingerprint import fingerprint
from .subject import Subject

_MOST_CALLS = 200
_ENOUGH_TIME = 0.01
_SLOW_CALL = 0.5

_watch: _Watch


def first_call() -> dict[str, Any]:
    """This and `later_calls` give the fields of an `Observation`."""
    global _watch
    subject, seen = running.subject, dict[str, Any]()
    generators = _random_states()
    with threads.counting() as started:
        if subject.kind == "self-timed":
            running.value()
        elif subject.kind in ("time", "peak"):
            _watch = _Watch(subject)
            seen = _watch.first_call()
        else:
            subject.make_ready()
            seen["inputs"] = _comparable(inputs.reachable(subject.function, subject.arguments), {})
            running.value()
    imports.verify()
    seen["draws"] = {
        name: state for name, state in _random_states().items() if generators.get(name, state) != state
    }
    seen["threads"] = {"threads or processes that it starts": started[0], **threads.pool_sizes()}
    seen["cores"] = threads.cores()
    return seen


def later_calls() -> dict[str, Any]:
    return _watch.later_calls() if running.subject.kind == "time" else {}


class _Watch:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.pending = False

    def first_call(self) -> dict[str, Any]:
        with self.subject.prepared():
            self.data = self._reachable()
            self.before = _digests(self.data)
            self.result, self.first = self._call()
            data = self._reachable()
            self.after = _digests(data)
            self.rebound = {name for name, value in self.data.items() if data.get(name) is not value}
            # Taken after the call, so that an output buffer no longer holds what `empty` left in it.
            seen: dict[str, Any] = {"inputs": _comparable(self.data, self.after)}
            if self.subject.check_result:
                seen["answer"] = fingerprint(self.result, imports.own_folder())
        if _is_lazy(self.result):
            seen["lazy"] = type(self.result).__name__
        return seen

    def later_calls(self) -> dict[str, Any]:
        changed = [
            name for name in self.before if self.after.get(name, self.before[name]) != self.before[name]
        ]
        with self.subject.prepared():
            kept = self._unrestored(changed)
            again, call = self._call()
            data = self._reachable() if kept else {}
            drifting = [
                name for name in kept if name in data and inputs.digest(data[name]) != self.after[name]
            ]
        fresh = all(again is not value for value in self.data.values()) and not _is_singleton(again)
        times = self._best_times(call)
        once = [name for name in kept if name not in drifting and not self._is_output(name)]
        return {
            **times,
            "first": self.first,
            "same_result": fresh and again is self.result,
            "mutated": drifting + once,
            "cuda_pending": self.pending,
        }

    def _reachable(self) -> dict[str, Any]:
        return inputs.reachable(self.subject.function, self.subject.arguments)

    def _call(self) -> tuple[Any, float]:
        function, arguments = self.subject.function, self.subject.arguments
        cuda = _cuda()
        if cuda:
            cuda.synchronize()
        start = time.perf_counter()
        result = function(*arguments)
        seconds = self.subject.call_seconds = time.perf_counter() - start
        if cuda := _cuda():
            self.subject.timer()  # A custom timer may wait for the GPU, and then nothing is left pending.
            self.pending |= not cuda.current_stream().query()
        return result, seconds

    def _unrestored(self, changed: list[str]) -> list[str]:
        """The changed inputs that setup has not restored, so that the next call sees the change."""
        data = self._reachable() if changed else {}
        return [name for name in changed if name in data and inputs.digest(data[name]) == self.after[name]]

    def _best_times(self, call: float) -> dict[str, float]:
        """The shortest of several times for the call, its setup and an empty call. A busy machine only adds time."""
        setup = empty = math.inf
        start = time.perf_counter()
        for number in range(_MOST_CALLS):
            began = time.perf_counter()
            if began - start > _ENOUGH_TIME and number >= (1 if began - start > _SLOW_CALL else 3):
                break
            with self.subject.prepared():
                ready = time.perf_counter()
                call = min(call, self._call()[1])
                done = time.perf_counter()
            setup = min(setup, ready - began + time.perf_counter() - done)
            empty = min(empty, *(_empty_call(self.subject.arguments) for _ in range(5)))
        resolution = time.get_clock_info("perf_counter").resolution
        return {
            "call": call,
            "setup": 0.0 if self.subject.setup_once else setup,
            "empty": max(empty, resolution),
        }

    def _is_output(self, name: str) -> bool:
        """Whether a value that changed just once is a stored result, a memo, or a buffer that is only written."""
        value = self.data[name]
        if name in self.rebound or (isinstance(value, dict) and self.before[name] == inputs.digest({})):
            return True
        with contextlib.suppress(Exception), self.subject.prepared():  # The call may reject zeros.
            if inputs.blank(value):
                self.subject.call()
                return inputs.digest(value) == self.after[name]
        return False


def _digests(data: dict[str, Any]) -> dict[str, str]:
    return {name: inputs.digest(value) for name, value in data.items()}


def _comparable(data: dict[str, Any], known: dict[str, str]) -> dict[str, str]:
    return {
        name: known.get(name) or inputs.digest(v) for name, v in data.items() if not inputs.holds_paths(v)
    }


def _nothing(*_: object) -> None:
    pass


def _empty_call(arguments: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    _nothing(*arguments)
    return time.perf_counter() - start


def _is_lazy(value: Any) -> bool:
    if inspect.isgenerator(value):
        return inspect.getgeneratorstate(value) == inspect.GEN_CREATED
    if isinstance(value, (map, filter, zip, enumerate)) or type(value).__module__ == "itertools":
        return any(True for _ in value)
    return inspect.iscoroutine(value) or inspect.isasyncgen(value)


def _is_singleton(value: Any) -> bool:
    return value is None or (isinstance(value, int) and -5 <= value <= 256)


def _random_states() -> dict[str, str]:
    states: dict[str, Any] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        states["numpy.random"] = numpy.get_state(legacy=False)
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.default_generator.get_state().tolist()
    return {name: hashlib.sha256(pickle.dumps(state)).hexdigest() for name, state in states.items()}


def _cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
