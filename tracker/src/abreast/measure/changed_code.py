"""Which of the functions that a case runs differ between two builds."""

import ast
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from abreast.measure.builds import Build

_NATIVE_SOURCE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|pyx|pxd|pxi|rs|f|f90|f95|zig|s|asm)(\.\w+)?$", re.I
)
_PACKAGE_ROOT = re.compile(r"^(env/.*?-packages|source(/src)?)/")


class ChangedCode:
    def __init__(self, base: Build, head: Build, changed_files: Sequence[str]) -> None:
        self._folders = (base.folder, head.folder)
        self._native_changed = any(map(_NATIVE_SOURCE.search, changed_files))
        self._extensions = _changed_extensions(base, head) if self._native_changed else []
        self._differs = functools.cache(lambda file: len(set(self._texts(file))) > 1)
        self._changed_in = functools.cache(self._compare)

    def reached(self, traces: Sequence[Mapping[str, Any]], complete: bool) -> list[str] | None:
        """The changed code in the base's and the head's traces. None where a trace could have missed some.

        A trace is `complete` if the call used one thread. It never shows Cython's functions.
        """
        found = set()
        for side, trace in enumerate(traces):
            for file, line in trace["functions"]:
                around = [name for first, last, name in self._changed_in(file)[side] if first <= line <= last]
                found.update(around[-1:])
            words = set(re.findall(r"\w+", " ".join(trace["native"])))
            found.update(module for module in self._extensions if module.rpartition(".")[2] in words)
        return sorted(found) if found or (complete and not self._native_changed) else None

    def in_changed_file(self, traces: Sequence[Mapping[str, Any]]) -> bool:
        return any(self._differs(file) for trace in traces for file, _ in trace["functions"])

    def _texts(self, file: str) -> list[bytes]:
        return [
            (folder / file).read_bytes() if (folder / file).is_file() else b"" for folder in self._folders
        ]

    def _compare(self, file: str) -> list[list[tuple[int, int, str]]]:
        """For each side, the lines and the full name of each function of this file that the other side lacks."""
        texts = self._texts(file)
        if texts[0] == texts[1]:
            return [[], []]
        module = _PACKAGE_ROOT.sub("", file).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        try:
            sides = [_functions(ast.parse(text), module) for text in texts]
        except (SyntaxError, ValueError, RecursionError):  # The project's Python may be newer than this one.
            return [[(0, len(text), module)] for text in texts]
        return [[own[key] for key in own if key not in other] for own, other in (sides, sides[::-1])]


def _functions(tree: ast.AST, scope: str) -> dict[tuple[str, str], tuple[int, int, str]]:
    """Keyed by name and syntax, so that comments and a move within the file are no change. Outer ones come first."""
    found = {}
    for node in ast.iter_child_nodes(tree):
        inner = scope
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            inner = f"{scope}.{node.name}"
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[bool(ast.get_docstring(node)) :]
            first = min(part.lineno for part in (node, *node.decorator_list))
            found[inner, ast.dump(node)] = (first, node.end_lineno or first, inner)
        found |= _functions(node, inner)
    return found


def _changed_extensions(base: Build, head: Build) -> list[str]:
    def differs(file: Path) -> bool:
        other = base.venv.packages / file.relative_to(head.venv.packages)
        return not other.is_file() or other.read_bytes() != file.read_bytes()

    files = filter(differs, head.venv.packages.rglob("*.so"))
    return [str(file.relative_to(head.venv.packages)).partition(".")[0].replace("/", ".") for file in files]
