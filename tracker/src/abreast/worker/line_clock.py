"""Measures the time of each line, with the stack that led to it, through the interpreter's trace hook.

cProfile knows neither lines nor stacks. A sampler inside the process runs only at a call or at the end of a
loop, so it would charge `a @ b` to a later line.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from time import perf_counter
from types import CodeType, FrameType
from typing import Any


class _Line:
    __slots__ = ("call", "callees", "count", "seconds")

    def __init__(self, call: _Call) -> None:
        self.call, self.seconds, self.count = call, 0.0, 0
        self.callees: dict[int, _Call] = {}


class _Call:
    """One function, as reached by one stack."""

    __slots__ = ("caller", "code", "lines", "own")

    def __init__(self, code: CodeType, caller: _Line | None, own: bool) -> None:
        self.code, self.caller, self.own = code, caller, own
        self.lines: dict[int, _Line] = {}


class LineClock:
    """Traces what its `with` block calls, and adds up over several blocks."""

    def __init__(self, own: tuple[str, ...]) -> None:
        self._own = own
        self._root = self._line = _Line(_Call(self.__exit__.__code__, None, False))
        self._callers: list[_Line] = []
        self._since = 0.0
        self._hook = self._trace

    def __enter__(self) -> None:
        self._line, self._callers, self._before = self._root, [], sys.gettrace()
        sys.settrace(self._hook)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._before)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        line = self._line
        line.seconds += perf_counter() - self._since
        call = line.call
        if event == "return":
            self._line = self._callers.pop()
        elif event != "exception":
            if event == "call":
                self._callers.append(line)
                call = line.callees.get(id(frame.f_code)) or self._first_call(line, frame.f_code)
                frame.f_trace_lines = call.own
            number = (frame.f_lineno or call.code.co_firstlineno) if call.own else 0
            self._line = line = call.lines.get(number) or call.lines.setdefault(number, _Line(call))
            line.count += 1
        self._since = perf_counter()
        return self._hook

    def _first_call(self, line: _Line, code: CodeType) -> _Call:
        # Recursion is folded into the outer call, or the stacks could grow exponentially.
        above: _Line | None = line
        while above and above.call.code is not code:
            above = above.call.caller
        call = above.call if above else _Call(code, line, code.co_filename.startswith(self._own))
        line.callees[id(code)] = call
        return call

    def rows(self) -> Iterator[tuple[list[tuple[str, int, str]], float, int]]:
        """Each stack, the time at its last line, and how often that line began."""
        waiting: list[tuple[_Line, list[tuple[str, int, str]]]] = [(self._root, [])]
        while waiting:
            caller, above = waiting.pop()
            for call in caller.callees.values():
                if call.caller is caller:
                    for number, line in call.lines.items():
                        stack = [*above, (call.code.co_filename, number, call.code.co_name)]
                        waiting.append((line, stack))
                        yield stack, line.seconds, line.count
