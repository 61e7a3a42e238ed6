"""Describes collected tests in plain data, for the tracker to name their cases."""

from __future__ import annotations

import enum
import functools
import inspect
import textwrap
from collections.abc import Iterable
from typing import Any

import pytest

_LONGEST_VALUE = 60


def describe_tests(items: Iterable[pytest.Item]) -> list[dict[str, Any]]:
    found = []
    for item in items:
        callspec = getattr(item, "callspec", None)
        suffix = item.name.removeprefix(getattr(item, "originalname", item.name))
        found.append(
            {
                "nodeid": item.nodeid,
                "benchmark": item.nodeid.removesuffix(suffix),
                "id": suffix[1:-1],
                "params": _params(item, callspec) if callspec else {},
                "source": _source(getattr(item, "function", None)),
                "has_teardown": _has_teardown(item),
            }
        )
    return found


def _params(item: pytest.Item, callspec: Any) -> dict[str, str]:
    """A plain value as its repr, and any other as its id: the repr of a project's object may differ between sides."""
    together = {}
    for marker in item.iter_markers("parametrize"):
        names = marker.args[0] if marker.args else marker.kwargs["argnames"]
        names = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
        together.update(dict.fromkeys(names, names[0]))
    # Each parametrize marker, and each fixture with params, adds one part to the id.
    groups = list(dict.fromkeys(together.get(name, name) for name in callspec.params))
    parts = getattr(callspec, "_idlist", ())
    ids = dict(zip(groups, parts)) if len(parts) == len(groups) else {}
    return {
        name: _plain_repr(value) or repr(ids.get(together.get(name, name), callspec.id))
        for name, value in callspec.params.items()
    }


def _plain_repr(value: Any) -> str | None:
    if isinstance(value, enum.Enum):
        return repr(value.name)
    parts = value if type(value) in (tuple, list) else [value]
    if len(parts) > _LONGEST_VALUE or any(type(p) not in (int, float, bool, str, type(None)) for p in parts):
        return None
    if any(type(part) is int and part.bit_length() > 4 * _LONGEST_VALUE for part in parts):
        return None  # Python refuses to print a very long integer.
    return repr(value) if len(repr(value)) <= _LONGEST_VALUE else None


@functools.cache
def _source(function: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except (OSError, TypeError):
        return ""


def _has_teardown(item: pytest.Item) -> bool:
    """Whether it uses a fixture that yields. pytest's own hold nothing that another process could want."""
    definitions = item._fixtureinfo.name2fixturedefs.values() if isinstance(item, pytest.Function) else ()
    functions = [definition.func for stack in definitions for definition in stack]
    return any(inspect.isgeneratorfunction(f) and not f.__module__.startswith("_pytest.") for f in functions)
