"""Decides where each module comes from: test code from the suite, and all other code from this side's revision.

pytest puts the suite's folders on the import path, so otherwise both sides could import the library beside the tests.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from ....worker import imports
from ....worker.server import ForeignImportError

LAYOUT_VARIABLE = "_ABREAST_PYTEST_LAYOUT"
_STANDARD_LIBRARY = f"{Path(os.__file__).parent}/"
_TEST_FOLDER = re.compile(r"tests?|bench(es|marks?)?", re.I)
_TEST_MODULE = re.compile(r"conftest|test_\w*|\w*_test")


def test_folder(path: PurePath) -> PurePath | None:
    """The outermost folder of tests on this relative path. Inside a library, `testing` is often public code."""
    for depth, name in enumerate(path.parts, 1):
        if _TEST_FOLDER.fullmatch(name) or (name, depth) == ("testing", 1):
            return PurePath(*path.parts[:depth])
    return None


class ModuleSources:
    """An import finder.

    `root` is the project's folder in the suite, `source` that in this side's revision, and `checkout` the user's.
    """

    def __init__(self, root: Path, paths: Sequence[str], source: Path, checkout: Path) -> None:
        self.root, self.paths, self._source, self._checkout = root, paths, source, checkout
        self._verified = set(sys.modules)
        self._packages: dict[str, Path] = {}
        """The outermost packages around the tests, each with the folder that holds it."""
        for path in paths:
            for folder in (root / path, *(root / path).parents):
                is_outermost = (folder / "__init__.py").exists() and not (
                    folder.parent / "__init__.py"
                ).exists()
                if root in folder.parents and is_outermost:
                    self._packages[folder.name] = folder.parent

    def install(self) -> None:
        """Go ahead of all other finders. pytest adds its own, so this is repeated then."""
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        holder = self._packages.get(name.partition(".")[0])
        if holder and self._is_test_code(place := holder.joinpath(*name.split("."))):
            # The build may have this revision's own copy of the tests.
            path = [str(place.parent)]
            others = [finder for finder in others if type(finder).__module__ != imports.__name__]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        file = self._library_file(name, spec.origin if spec else None)
        if file is None:
            return spec
        built = Path(sysconfig.get_path("purelib", vars={"base": sys.prefix}), *name.split(".")[:-1])
        own = PathFinder.find_spec(name, [str(built)])
        if own and own.origin:
            return own
        if self._is_beside_tests(file):
            return spec
        folder = file.parent.parent if file.name.startswith("__init__.") else file.parent
        own = PathFinder.find_spec(name, [str(self._source / folder)])
        if own is None:
            raise ModuleNotFoundError(f"No module named {name!r} in this revision", name=name)
        return own

    def import_enclosing_packages(self) -> None:
        """With `--import-mode=importlib`, pytest would load the packages around a test from the suite's files."""
        for name, holder in self._packages.items():
            if not self._is_test_code(holder / name):
                importlib.import_module(name)

    def verify(self) -> None:
        """Code can also be loaded by its path, and then no finder is asked."""
        imports.verify()
        names = sys.modules.keys() - self._verified
        self._verified.update(names)
        for name in names:
            origin: Any = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            file = self._library_file(name, origin)
            if file and not self._is_beside_tests(file):
                own = self._source / file
                if own.is_file() and own.read_bytes() != Path(origin).read_bytes():
                    raise ForeignImportError(f"{name!r} was imported from {origin}")

    def _library_file(self, name: str, origin: str | None) -> Path | None:
        """The file's path within the project, if it is code to be measured that did not come from this side."""
        if not isinstance(origin, str) or origin in ("built-in", "frozen") or name.startswith("_abreast"):
            return None
        # Environments and builds may lie inside the checkout.
        if "-packages/" in origin or origin.startswith((_STANDARD_LIBRARY, f"{imports.own_folder()}/")):
            return None
        path = Path(os.path.abspath(origin))  # noqa: PTH100 (`resolve` would follow links out of the suite.)
        for root in (self.root, self._checkout):
            if root in path.parents:
                file = path.relative_to(root)
                return None if self._is_test_code(self.root / file.with_suffix("")) else file
        return None

    def _is_test_code(self, place: Path) -> bool:
        """`place` is a module's path without its suffix."""
        relative = place.relative_to(self.root)
        return bool(
            test_folder(relative) or _TEST_MODULE.fullmatch(place.name) or f"{relative}.py" in self.paths
        )

    def _is_beside_tests(self, file: Path) -> bool:
        """Whether it is in a folder of the suite's paths, where a module that is not built counts as a helper."""
        folders = {Path(path).parent if path.endswith(".py") else Path(path) for path in self.paths}
        return not (folders - {Path()}).isdisjoint(file.parents)
