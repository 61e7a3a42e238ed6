"""Shows, where it can, that a call leaves nothing behind, so that one costly setup may serve many calls."""

from __future__ import annotations

import collections
import functools
import gc
import hashlib
import inspect
import pickle
import sys
import types
from typing import Any

from . import imports, tracing
from .fingerprint import fingerprint
from .subject import Subject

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
_PLAIN = (list, range, slice, complex)
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)


def is_safe(subject: Subject) -> bool:
    """Whether a second call on one setup finds the same data, runs the same code and gives the same answer.

    The data shows changes to the inputs. The counts of calls show caches that are kept anywhere else.
    """
    try:
        subject.make_ready()
        before = _digest(subject)
        first = _observe(subject)
        if _observe(subject) == first and _digest(subject) == before:
            return True  # The data is as setup left it, so the next call can have it.
    except Exception:  # It holds something that cannot be looked into, or the second call fails.
        pass
    subject.release()
    return False


def _observe(subject: Subject) -> tuple[Any, ...]:
    result, counts = tracing.traced(subject.call)
    answer = fingerprint(result, imports.own_folder())
    return counts, answer["structure"], answer["integers"], answer["sums"]


def _digest(subject: Subject) -> bytes:
    named = inspect.getclosurevars(inspect.unwrap(subject.function))
    digest = hashlib.sha256()
    writer: Any = types.SimpleNamespace(write=digest.update)
    _Snapshot(writer, 4).dump(
        [subject.function, subject.arguments, dict(named.globals), dict(named.nonlocals)]
    )
    return digest.digest()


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
