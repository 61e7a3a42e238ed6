"""Gives each line and function one name on both sides, however it has moved, and says if it was edited."""

import ast
import difflib
import linecache
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

_SIMILAR = 0.6
_LIBRARY = re.compile(r".*/(?:\w+-packages|lib/python[\d.]+t?)/")
_METHOD = re.compile(r"<method '(\w+)' of '([\w.]+)' objects>")
_BUILT_IN = re.compile(r"<built-in method (?:builtins\.)?([\w.]+)>")


@dataclass(frozen=True)
class Place:
    """A line or a function. Two are equal when they are the same code, seen from either side."""

    file: str
    line: int
    function: str
    removed: bool = False
    text: str = field(default="", compare=False)
    touched: bool = field(default=False, compare=False)

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class _Function:
    file: str
    name: str
    first: int
    lines: tuple[str, ...]

    @cached_property
    def stripped(self) -> list[str]:
        return [line.strip() for line in self.lines]


class Tree:
    """One side's own code. `folders` maps each folder that holds it to the prefix of its files' names."""

    def __init__(self, folders: Mapping[Path, str], tracked: Sequence[str]) -> None:
        self.folders, self._tracked = folders, tracked
        self._names: dict[str, str | None] = {}
        self._functions: dict[str, list[_Function]] = {}

    def name(self, path: str) -> str | None:
        """As the repository names that file, or None for a library's."""
        if path not in self._names:
            self._names[path] = None
            for folder, prefix in self.folders.items():
                if Path(path).is_relative_to(folder):
                    short = str(prefix / Path(path).relative_to(folder))
                    matches = (name for name in self._tracked if f"/{name}".endswith(f"/{short}"))
                    self._names[path] = min(matches, key=len, default=short)
                    break
        return self._names[path]

    def functions(self, path: str) -> list[_Function]:
        """The whole file, then each function before those inside it."""
        if path not in self._functions:
            linecache.checkcache(path)
            file, lines = str(self.name(path)), tuple(line.rstrip() for line in linecache.getlines(path))
            self._functions[path] = found = [_Function(file, "<module>", 1, lines)]
            try:
                waiting: list[tuple[ast.AST, str]] = [(ast.parse("\n".join(lines)), "")]
            except (SyntaxError, ValueError):  # The project's Python may be newer than this one.
                waiting = []
            for node, scope in waiting:
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                    first = min(part.lineno for part in (node, *node.decorator_list))
                    found.append(
                        _Function(file, scope + node.name, first, lines[first - 1 : node.end_lineno])
                    )
                    scope += f"{node.name}."
                waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
        return self._functions[path]

    def around(self, path: str, line: int) -> _Function:
        functions = self.functions(path)
        return next((f for f in reversed(functions) if 0 <= line - f.first < len(f.lines)), functions[0])

    def namesakes(self, other: "Tree", path: str, name: str) -> list[_Function]:
        """The functions of that name in this side's version of one of the other side's files."""
        for theirs, ours in zip(other.folders, self.folders, strict=True):
            if Path(path).is_relative_to(theirs):
                return [
                    f for f in self.functions(str(ours / Path(path).relative_to(theirs))) if f.name == name
                ]
        return []


class Sources:
    """Side 0 is the base and side 1 the head. `seen` holds the files and lines that ran on each."""

    def __init__(self, trees: Sequence[Tree], seen: Sequence[Iterable[tuple[str, int]]]) -> None:
        self._trees = trees
        self._twins: tuple[dict[_Function, _Function], ...] = ({}, {})
        self._pairs: dict[tuple[_Function, _Function], dict[int, int]] = {}
        self._lines: dict[tuple[int, str, int, str], Place] = {}
        alone: tuple[list[_Function], ...] = ([], [])
        for side, (tree, other) in enumerate((trees, trees[::-1])):
            ran = {tree.around(path, line): path for path, line in sorted(seen[side]) if tree.name(path)}
            for function, path in ran.items():
                if twin := _closest(function, other.namesakes(tree, path, function.name), 0):
                    self._twins[side][function] = twin
                else:
                    alone[side].append(function)
        for function in alone[0]:  # Renamed, or moved to another file.
            if twin := _closest(function, alone[1], _SIMILAR):
                alone[1].remove(twin)
                self._twins[0][function], self._twins[1][twin] = twin, function

    def function(self, side: int, path: str, line: int, name: str) -> Place:
        if not self._trees[side].name(path):
            return _library(path, name)
        own = self._trees[side].around(path, line)
        twin = self._twins[side].get(own)
        shown = twin if twin and side == 0 else own
        touched = twin is None or twin.lines != own.lines
        return Place(shown.file, shown.first, shown.name, side == 0 and twin is None, touched=touched)

    def line(self, side: int, path: str, line: int, name: str) -> Place:
        key = (side, path, line, name)
        if key not in self._lines:
            self._lines[key] = self._line(*key) if self._trees[side].name(path) else _library(path, name)
        return self._lines[key]

    def _line(self, side: int, path: str, line: int, name: str) -> Place:
        own = self._trees[side].around(path, line)
        index, twin = line - own.first, self._twins[side].get(own)
        if not 0 <= index < len(own.lines):
            return Place(own.file, line, name)
        here = Place(own.file, line, own.name, text=own.stripped[index], touched=True)
        if twin is None:
            return replace(here, removed=side == 0)
        sides = (own, twin) if side == 0 else (twin, own)
        if sides not in self._pairs:
            self._pairs[sides] = _pair_lines(*sides)
        other = next((pair[1 - side] for pair in self._pairs[sides].items() if pair[side] == index), None)
        if other is None:
            return replace(here, removed=side == 0)
        if side == 0:
            here = Place(twin.file, twin.first + other, twin.name, text=twin.stripped[other])
        # A function that moves into a class is indented anew, and that edits none of its lines.
        indents = [len(f.lines[0]) - len(f.lines[0].lstrip()) for f in (own, twin)]
        return replace(here, touched=own.lines[index][indents[0] :] != twin.lines[other][indents[1] :])


def _library(path: str, name: str) -> Place:
    return Place(_LIBRARY.sub("", path), 0, _BUILT_IN.sub(r"\1", _METHOD.sub(r"\2.\1", name)))


def _closest(function: _Function, candidates: Sequence[_Function], least: float) -> _Function | None:
    def likeness(other: _Function) -> float:
        ours, theirs = (" ".join(f.stripped).split() for f in (function, other))
        return difflib.SequenceMatcher(None, ours, theirs).quick_ratio()

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= least else None


def _pair_lines(base: _Function, head: _Function) -> dict[int, int]:
    """Lines that stayed, then lines that changed places, then each edited line with its new form."""
    blocks = difflib.SequenceMatcher(None, base.stripped, head.stripped).get_matching_blocks()
    pairs = {a + i: b + i for a, b, size in blocks for i in range(size)}
    for cutoff in (1.0, _SIMILAR):
        taken = set(pairs.values())
        free = {text: i for i, text in enumerate(head.stripped) if i not in taken}
        for index, text in enumerate(base.stripped):
            if index not in pairs and (near := difflib.get_close_matches(text, free, 1, cutoff)):
                pairs[index] = free.pop(near[0])
    return pairs
