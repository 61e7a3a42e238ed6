"""The `benchmark` fixture, with the meaning that pytest-benchmark and pytest-codspeed give it."""

from __future__ import annotations

import functools
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from ....worker.subject import Subject

NAMES = ("benchmark", "codspeed_benchmark")
"""Each is the name of a fixture and of a marker."""


class Call(Subject):
    def __init__(self, target: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._target = target
        self._bind(args, kwargs)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.function = functools.partial(self._target, **kwargs) if kwargs else self._target
        self.arguments, self._kwargs = tuple(args), kwargs

    def result(self) -> Any:
        """As in pytest-benchmark, one more call gives the test its result."""
        with self.prepared():
            return self.call()


class PedanticCall(Call):
    """Its counts limit the calls in one process, since its inputs may last for no more."""

    def __init__(
        self,
        target: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        hooks: tuple[Callable[..., Any] | None, Callable[..., Any] | None],
        rounds: int,
        iterations: int,
    ) -> None:
        self._last: list[Any] = []
        # With several iterations the plugins make one more call for the result. With one, they keep the last.
        super().__init__(target if iterations > 1 else _keeping_result(target, self._last), args, kwargs)
        self._given, (self._setup, self._teardown) = (args, kwargs), hooks
        self.has_setup, self.has_teardown = (hook is not None for hook in hooks)
        self.most_calls = rounds * iterations

    def set_up(self) -> None:
        if self._setup is None:
            return
        args, kwargs = self._given
        # pytest-codspeed passes the arguments to setup, and pytest-benchmark does not.
        returned = (
            self._setup(*args, **kwargs)
            if (args or kwargs) and _needs_arguments(self._setup)
            else self._setup()
        )
        if returned:
            if args or kwargs:
                raise TypeError("pedantic got `args` or `kwargs`, and its `setup` returns arguments too")
            self._bind(*returned)
            self.may_call_more = self.most_calls != 1  # Each call gets inputs of its own.

    def tear_down(self) -> None:
        if self._teardown is not None:
            self._teardown(*self.arguments, **self._kwargs)

    def result(self) -> Any:
        return self._last[0] if self._last else super().result()


def _keeping_result(target: Callable[..., Any], last: list[Any]) -> Callable[..., Any]:
    @functools.wraps(target, updated=())
    def keeping(*args: Any, **kwargs: Any) -> Any:
        result = target(*args, **kwargs)
        last[:] = (result,)
        return result

    return keeping


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return False
    return any(parameter.default is parameter.empty for parameter in parameters)


class Statistics:
    """Stands in for `benchmark.stats`, where tests read it. It has only the latest time of one call."""

    def __init__(self, seconds: float) -> None:
        self.stats = self
        self.min = self.max = self.mean = self.median = self.total = seconds
        self.ops, self.stddev, self.iqr, self.rounds, self.iterations = 1 / max(seconds, 1e-9), 0.0, 0.0, 1, 1

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)


class BenchmarkFixture:
    enabled, disabled = True, False

    def __init__(self, item: pytest.Item, serve: Callable[[Subject], None]) -> None:
        marker = item.get_closest_marker("codspeed_benchmark") or item.get_closest_marker("benchmark")
        self._options, self._serve = marker.kwargs if marker else {}, serve
        callspec = getattr(item, "callspec", None)
        self.name, self.fullname, self.group = item.name, item.nodeid, self._options.get("group")
        self.param, self.params = getattr(callspec, "id", None), getattr(callspec, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.used = False
        self._subject: Call | None = None

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.measure(Call(target, args, kwargs)).result()

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if rounds < 1 or iterations < 1 or warmup_rounds < 0:
            raise ValueError(
                "pedantic needs `rounds` and `iterations` of at least 1, and `warmup_rounds` of at least 0"
            )
        if setup is not None and iterations > 1:
            raise ValueError(
                "pedantic takes either a `setup` or several `iterations`. Raise `rounds` instead"
            )
        call = PedanticCall(target, args, kwargs or {}, (setup, teardown), rounds + warmup_rounds, iterations)
        return self.measure(call).result()

    def measure(self, subject: Call) -> Call:
        if self.used:
            raise RuntimeError("a test can use the benchmark fixture only once")
        self.used = True
        subject.timer = self._options.get("timer", time.perf_counter)
        subject.check_result = bool(self.extra_info.get("check_result", True))
        self._serve(subject)
        self._subject = subject
        return subject

    @property
    def stats(self) -> Statistics | None:
        return Statistics(self._subject.call_seconds) if self._subject else None
