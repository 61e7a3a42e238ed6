"""The worker's side of a suite: how one case is set up, called and torn down."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol


class Skip(Exception):
    """The case does not apply here. The message says why."""


class Subject:
    """One case, ready to be called. Each kind of suite has a subclass."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    kind = "time"
    """For "time", the worker times `function`. For "peak", it measures the memory that one call takes.
    For "value", `value` gives the result. For "self-timed", `value` gives a time, which is sampled like any other."""
    timer: Callable[[], float] = time.perf_counter
    warm_up_time = 0.0
    most_calls: int | None = None
    """Some benchmarks run out of inputs if a process calls them more often than their own runner would."""
    may_call_more = False
    """More calls than `most_calls` are worth a try: they mean the same, or else they fail."""
    has_setup = has_teardown = False
    setup_once = False
    """The call leaves its inputs alone, so one setup serves every call."""
    check_result = True
    setup_seconds = 0.0
    """The time that all setups and teardowns in this process have taken."""
    call_seconds = 0.0
    """The time of one call, when it was last timed."""
    _ready = False

    def set_up(self) -> None:
        """Also bring the attributes above up to date, where a setup can change them."""

    def tear_down(self) -> None:
        pass

    def value(self) -> float:
        raise NotImplementedError

    def work(self) -> tuple[Any, Any]:
        """The floating-point operations and the bytes of one call, where the case declares them."""
        return None, None

    def call(self) -> Any:
        return self.function(*self.arguments)

    def make_ready(self) -> None:
        if not self._ready:
            began = time.perf_counter()
            self.set_up()
            self._ready = True
            self.setup_seconds += time.perf_counter() - began

    def release(self) -> None:
        if self._ready:
            self._ready, began = False, time.perf_counter()
            self.tear_down()
            self.setup_seconds += time.perf_counter() - began

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Teardown follows each call at once, so no file or port is held while the other side has its turn."""
        self.make_ready()
        try:
            yield
        finally:
            if not self.setup_once:
                self.release()


class Adapter(Protocol):
    """What the module `suites.KIND.in_worker.adapter` provides. An address is what its lister gave a case."""

    def preload(self) -> None:
        """Import more of the suite's runner, in the process that both sides are forked from."""

    def add_suite(self, folder: str) -> None:
        """Make the benchmark code in this folder importable."""

    def load(self, addresses: list[Any]) -> None:
        """Import what these cases need. Workers are then forked from this process."""

    def prepare(self, address: Any) -> None:
        """Do the work that several cases share, such as asv's `setup_cache`, in the current folder."""

    def run(self, address: Any, index: int, serve: Callable[[Subject], None]) -> None:
        """Call `serve` with the case. It returns when the tracker has finished measuring.

        The suite keeps control, so a test runner can call `serve` from inside a test function, with the
        test's fixtures set up, and go on to the test's assertions afterwards.
        """
