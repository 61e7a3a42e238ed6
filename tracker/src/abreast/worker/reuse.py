"""Shows, where it can, that a call leaves nothing behind, so that one costly setup may serve many calls."""

from __future__ import annotations

import collections
import functools
import gc
import hashlib
import inspect
import pickle
import sys
import time
import types
from collections.abc import Iterator
from typing import Any

from . import imports, tracing
from .fingerprint import fingerprint
from .subject import Subject

_COLD_START = 0.0002  # What cold processor caches can add to the first call after a setup.
_HEAP_TYPE = 1 << 9
# The garbage collector lists all that these hold.
_TRANSPARENT = {object, dict, list, tuple, set, frozenset, collections.defaultdict, collections.OrderedDict}
_TRANSPARENT |= {
    collections.deque,
    types.SimpleNamespace,
    types.MethodType,
    types.CellType,
    functools.partial,
}
# Pickle writes out the whole value of these.
_BY_VALUE = ("numpy", "datetime", "decimal", "re", "array")
_SIZED = (dict, list, set, collections.defaultdict, collections.OrderedDict, collections.deque)
_PLAIN = (list, range, slice, complex)
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)


def is_safe(subject: Subject) -> bool:
    """Whether a second call on one setup finds the same data, does the same work and gives the same answer.

    The data shows changes to the inputs. The project's globals, the counts of calls and the times show caches.
    """
    try:
        subject.make_ready()
        before = _digest(subject)
        tracing.traced(
            lambda: None
        )  # The profiler is slow to start after a setup, which would look like a cache.
        (first, first_time), (second, second_time) = _observe(subject), _observe(subject)
        as_slow = first_time < 2 * second_time + _COLD_START
        if second == first and as_slow and _digest(subject) == before:
            return True  # The data is as setup left it, so the next call can have it.
    except Exception:  # It holds something that cannot be looked into, or the second call fails.
        pass
    subject.release()
    return False


def _observe(subject: Subject) -> tuple[Any, float]:
    began = time.thread_time()
    result, counts = tracing.traced(subject.call)
    seconds = time.thread_time() - began
    answer = fingerprint(result, imports.own_folder())
    return (counts, answer["structure"], answer["integers"], answer["sums"]), seconds


def _digest(subject: Subject) -> bytes:
    named = inspect.getclosurevars(inspect.unwrap(subject.function))
    digest = hashlib.sha256()
    writer: Any = types.SimpleNamespace(write=digest.update)
    _Snapshot(writer, 4).dump(
        [subject.function, subject.arguments, dict(named.globals), dict(named.nonlocals)]
    )
    digest.update(repr(list(_globals())).encode())
    return digest.digest()


def _globals() -> Iterator[tuple[str, int, int]]:
    """The identity and the size of what the project's modules and classes hold. A cache there changes one of them."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if str(names.get("__file__")).startswith(imports.own_folder()):
            for holder in [names, *(vars(value) for value in names.values() if type(value) is type)]:
                for name, value in holder.items():
                    if not str(name).startswith("__"):
                        yield name, id(value), len(value) if type(value) in _SIZED else 0


class _Snapshot(pickle.Pickler):
    """Writes all that an object holds, where its own pickle might leave out a cache. It is never loaded."""

    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        if _is_written_by_value(kind):
            return NotImplemented
        if isinstance(value, _CODE):
            # Pickle names the classes and functions that would rebuild a value, and they pass through here.
            rebuilds = value in _PLAIN or str(getattr(value, "__module__", "")).partition(".")[0] in _BY_VALUE
            # A function can hold data too, in its closure and its defaults.
            held = (value.__closure__, value.__defaults__) if isinstance(value, types.FunctionType) else ()
            return NotImplemented if rebuilds else (list, (), (id(value), held))
        if not _is_transparent(kind):
            raise TypeError(f"{kind} may hold native state")
        getattr(value, "__dict__", None)  # CPython makes this on first use, which would look like a change.
        # The collector is not told of a dict's keys while all are strings.
        return list, (), [gc.get_referents(value), list(dict.keys(value)) if isinstance(value, dict) else ()]


@functools.cache
def _is_written_by_value(kind: type) -> bool:
    return kind in _PLAIN or kind.__module__.partition(".")[0] in _BY_VALUE


@functools.cache
def _is_transparent(kind: type) -> bool:
    def in_python(base: type) -> bool:
        file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
        return bool(base.__flags__ & _HEAP_TYPE) and file.endswith(".py")

    return all(base in _TRANSPARENT or in_python(base) for base in kind.__mro__)
