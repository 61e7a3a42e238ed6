"""Reads the pyproject.toml of a project whose benchmarks are pytest tests."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ValidationError

from abreast import store
from abreast.errors import AbreastError
from abreast.project.config import LARGEST_CONFIG, Config
from abreast.project.settings import ONE_OR_MORE, Settings, known_keys, spelling

NAME = "pyproject.toml"
FOLDER = ".abreast"
"""It holds the cache, the results and the site, beside pyproject.toml."""
_AS_IN_ASV = ("branches", "show_commit_url", "launch_method", "default_benchmark_timeout", "install_timeout")


@dataclass(frozen=True)
class Tests:
    paths: Sequence[str]
    """Relative to the project's folder. Commands that only read the history need none."""
    dependencies: Sequence[str] | None
    """Dependency groups, extras and requirements files. None leaves the choice to abreast."""


class _Keys(BaseModel):
    pytest: Annotated[list[str], ONE_OR_MORE] = []
    test_dependencies: Annotated[list[str], ONE_OR_MORE] | None = None


def read(file: Path) -> dict[str, Any]:
    """A project that has only a setup.py reads as empty."""
    try:
        return tomllib.loads(store.read_text(file, LARGEST_CONFIG)) if file.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AbreastError(f"{file} is not valid TOML: {error}.") from None


def has_our_table(file: Path) -> bool:
    """Going by the text, so that a mistake in the file is reported when it is read."""
    return bool(re.search(rb"""(?im)^[^#\n]*?\btool\s*\.\s*["']?abreast\b""", file.read_bytes()))


def parse(file: Path, given: Sequence[Path]) -> tuple[Config, dict[str, Any], Tests]:
    """The paths that are `given` on the command line replace the configured ones."""
    raw = read(file)
    tools = {spelling(key): value for key, value in _table(raw, "tool").items()}
    try:
        table = known_keys(
            tools.get("abreast", {}), [*_Keys.model_fields, *Settings.model_fields, *_AS_IN_ASV], "setting"
        )
        if not isinstance(table, dict):
            raise ValueError("it must be a table of settings")
        keys = _Keys.model_validate(table)
        name = _table(raw, "project").get("name") or _table(tools, "poetry").get("name") or file.parent.name
        config = Config.model_validate(
            {"version": 1, "repo": ".", "project": name}
            | {f"{kind}_dir": f"{FOLDER}/{kind}" for kind in ("env", "results", "html")}
            | {key: table[key] for key in _AS_IN_ASV if key in table}
            | {"abreast": Settings(**{key: table[key] for key in Settings.model_fields if key in table})}
        )
    except ValueError as error:
        problem = store.first_problem(error) if isinstance(error, ValidationError) else error
        raise AbreastError(f"{file}: [tool.abreast]: {problem}") from None
    paths = [_relative(path, file.parent) for path in given or [file.parent / path for path in keys.pytest]]
    return config, raw, Tests(list(dict.fromkeys(paths)), keys.test_dependencies)


def _table(parent: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    found = parent.get(key)
    return found if isinstance(found, dict) else {}


def _relative(path: Path, root: Path) -> str:
    if "::" in str(path):
        raise AbreastError(f"{path} is a test's id. Name its file or folder, and choose the test with -b.")
    if not path.resolve().is_relative_to(root):
        raise AbreastError(f"{path} is outside the project in {root}. Name tests that belong to it.")
    return os.path.relpath(path.resolve(), root)
