"""The data that a benchmark can reach, found by name so that it can be watched for changes."""

from __future__ import annotations

import collections
import functools
import hashlib
import inspect
import io
import operator
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from . import imports
from .fingerprint import fingerprint

_CONTAINERS = (list, tuple, dict, set, bytearray, collections.deque)
_DEEPEST = 4
_FEW = 8
_LONG_TEXT = 256  # Shorter strings are mostly names and paths.


def reachable(function: Any, arguments: tuple[Any, ...]) -> dict[str, Any]:
    """A benchmark's attributes, arguments and the globals that it names, followed through public attributes."""
    found: dict[str, Any] = {}
    suite = str(getattr(function, "__module__", "")).partition(".")[0]
    seen: set[int] = set()

    def visit(name: str, value: Any, depth: int) -> None:
        if id(value) in seen or depth > _DEEPEST:
            return
        seen.add(id(value))
        if _is_data(value):
            found[name] = value
        for inner, part in _parts(name, value, suite):
            visit(inner, part, depth + 1)

    if inspect.ismethod(function):
        owner = function.__self__
        holders = [*reversed(type(owner).__mro__[:-1]), owner]
        attributes = {
            key: value for holder in holders for key, value in getattr(holder, "__dict__", {}).items()
        }
        for key, value in attributes.items():
            if (
                not key.startswith("__")
                and key not in ("params", "param_names")
                and not inspect.isroutine(value)
            ):
                visit(f"self.{key}", value, 1)
        for key, value in getattr(owner, "__dict__", {}).items():
            visit(f"self.{key}", value, 1)
    if _is_data(getattr(function, "__self__", None)):  # Such as a list, where its `sort` is the benchmark.
        visit("self", function.__self__, 1)
    for index, value in enumerate(arguments):
        visit(f"argument {index + 1}", value, 1)
    visit("", inspect.unwrap(function), 0)
    return found


def digest(value: Any) -> str:
    if isinstance(value, (io.BytesIO, io.StringIO)):
        value = value.closed or (value.tell(), value.getvalue())
    elif inspect.isgenerator(value):
        value = inspect.getgeneratorstate(value)
    elif isinstance(value, Iterator):
        value = operator.length_hint(value)
    elif isinstance(value, collections.deque):
        value = list(value)
    found = fingerprint(value, imports.own_folder())
    return hashlib.sha256(repr([found["structure"], found["integers"], found["sums"]]).encode()).hexdigest()


def holds_paths(value: Any) -> bool:
    """Whether it names temporary files, which differ in every process."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, _CONTAINERS) else ()
    folder = tempfile.gettempdir()
    return any(isinstance(item, str) and folder in item for item in items)


def blank(value: Any) -> bool:
    """Overwrite an array or a list with zeros. Returns whether it is one."""
    if _is_array(value):
        (value.detach() if hasattr(value, "detach") else value)[...] = 0
    elif isinstance(value, (list, bytearray)):
        value[:] = [0] * len(value)
    else:
        return False
    return True


def _is_array(value: Any) -> bool:
    kinds = [
        getattr(sys.modules.get(module), name, ())
        for module, name in [("numpy", "ndarray"), ("torch", "Tensor")]
    ]
    return isinstance(value, tuple(kinds))


def _is_data(value: Any) -> bool:
    if isinstance(value, (str, bytes)):
        return len(value) > _LONG_TEXT
    frame = type(value).__module__.startswith("pandas") and hasattr(type(value), "to_numpy")
    return frame or _is_array(value) or isinstance(value, (*_CONTAINERS, Iterator))


def _parts(name: str, value: Any, suite: str) -> list[tuple[str, Any]]:
    if inspect.ismethod(value):
        value = value.__func__
    if inspect.isfunction(value):
        if str(value.__module__).partition(".")[0] != suite:
            return []
        try:
            used = inspect.getclosurevars(value)
        except ValueError:  # A variable that it closes over is not yet assigned.
            return []
        return [*used.nonlocals.items(), *used.globals.items()]
    if isinstance(value, functools.partial):
        return [(f"{name}.args", value.args), (f"{name}.keywords", value.keywords)]
    if isinstance(value, (list, tuple)) and len(value) <= _FEW:
        return [(f"{name}[{index}]", item) for index, item in enumerate(value)]
    if _is_data(value) or inspect.ismodule(value) or inspect.isclass(value):
        return []
    attributes = getattr(value, "__dict__", {})
    return [(f"{name}.{key}", part) for key, part in attributes.items() if not key.startswith("_")]
