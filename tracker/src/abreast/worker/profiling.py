"""Profiles the timed calls of this process's case, and never its setup or teardown.

Each request runs one block and returns rows of a key, the seconds for one call, and a count for one call.
"""

from __future__ import annotations

import cProfile
import gc
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from . import running
from .line_clock import LineClock


def _calls(number: int, profiler: Callable[[], Any]) -> None:
    subject = running.subject
    for _ in range(number):
        with subject.prepared():
            function, arguments = subject.function, subject.arguments  # A setup may give new arguments.
            collecting = gc.isenabled()
            gc.disable()  # As it is when the call is timed.
            with profiler():
                function(*arguments)
            if collecting:
                gc.enable()


def has_torch() -> bool:
    return hasattr(sys.modules.get("torch"), "autograd")


def lines(number: int, own: list[str]) -> list[Any]:
    """The key is a stack of (file, line, function). Files outside the `own` folders have line 0."""
    clock = LineClock(tuple(own))
    _calls(number, lambda: clock)
    return [(stack, seconds / number, count / number) for stack, seconds, count in clock.rows()]


def functions(number: int) -> list[Any]:
    """The key is one (file, first line, function), where a built-in has no file. The time is its own.

    Each row ends with the number of calls that the function makes.
    """
    profile = cProfile.Profile()
    _calls(number, lambda: profile)
    rows = []
    for entry in profile.getstats():
        code: Any = entry.code
        key = (
            ("", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, code.co_name)
        )
        if key[0] != cProfile.__file__ and "_lsprof" not in key[2]:
            made = sum(callee.callcount for callee in entry.calls or ())
            rows.append(([key], entry.inlinetime / number, entry.callcount / number, made / number))
    return rows


def operators(number: int) -> list[Any]:
    """The key names the operator that was called, then the one inside it that took the time."""
    profiles: list[Any] = []

    def start() -> Any:
        profiles.append(sys.modules["torch"].autograd.profiler.profile())
        return profiles[-1]

    if has_torch():  # Perhaps only the other side uses it.
        _calls(number, start)
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for profile in profiles:
        for event in profile.function_events:
            outer = event
            while outer.cpu_parent is not None:
                outer = outer.cpu_parent
            total = totals[event.name if outer is event else f"{outer.name} > {event.name}"]
            total[0] += event.self_cpu_time_total / 1e6
            total[1] += 1
    return [([("", 0, name)], seconds / number, n / number) for name, (seconds, n) in totals.items()]
