"""Runs a pytest test as a case. This module is a `subject.Adapter`.

It imports pytest only once the build is active, because the project may be one of pytest's own dependencies.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....worker.subject import Subject
from .sources import LAYOUT_VARIABLE, ModuleSources

if TYPE_CHECKING:
    from .session import Collection

_sources: ModuleSources
_collection: Collection


def preload() -> None:
    """pytest imports its own plugins as it starts, which would cost every host a third of its time."""
    if "pytest" in sys.modules:
        from _pytest.config import default_plugins

        for name in ("pdb", "unittest", ".session", *(f"_pytest.{plugin}" for plugin in default_plugins)):
            importlib.import_module(name, __package__)


def add_suite(folder: str) -> None:
    global _sources
    layout = json.loads(os.environ.pop(LAYOUT_VARIABLE))
    root = Path(folder, layout["root"]).resolve()
    _sources = ModuleSources(root, layout["paths"], Path(layout["source"]), Path(layout["checkout"]))
    _sources.install()
    sys.path.append(str(root))  # Some suites rely on `python -m pytest`, which puts it on the path.


def describe() -> dict[str, Any]:
    """The benchmarks under the suite's paths, and the files that could not be collected."""
    from .discovery import describe_tests

    _collect([path for path in _sources.paths if (_sources.root / path).exists()])
    return {"tests": describe_tests(_collection.items.values()), "broken": _collection.broken}


def load(addresses: list[Any]) -> None:
    _collect(list(dict.fromkeys(address[0].partition("::")[0] for address in addresses)))


def prepare(address: Any) -> None:
    """No work is shared: each worker sets up its test's fixtures, whatever their scope, and tears them down."""


def run(address: Any, index: int, serve: Callable[[Subject], None]) -> None:
    os.environ["PYTEST_DEBUG_TEMPROOT"] = str(
        Path.cwd()
    )  # `tmp_path` is then deleted with the worker's folder.
    os.chdir(_sources.root)
    _collection.run(address[0], serve)


def _collect(paths: list[str]) -> None:
    global _collection
    from .session import Collection

    scratch = Path.cwd()
    os.chdir(_sources.root)
    _collection = Collection(_sources)
    if paths:
        _collection.collect(paths, scratch)
    _sources.verify()
    os.chdir(scratch)
