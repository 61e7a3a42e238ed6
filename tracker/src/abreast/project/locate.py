"""Finds the file that configures the project around the current folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from abreast.errors import NoProjectError
from abreast.project import pyproject
from abreast.project.git import GitError, Repository

_ASV_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_BUILD_FILES = (pyproject.NAME, "setup.py", "setup.cfg")
_DEPENDENCY_FILES = (*_BUILD_FILES, "tox.ini", "*requirements*.txt", "requirements/*.txt")


def find_config() -> Path:
    """The nearest config in or above the current folder, or else the only asv config in the repository."""
    here = Path.cwd()
    if found := next(_nearby(here), None) or _in_subfolder(here):
        return found
    root = _project_root(here)
    if root and (root / pyproject.FOLDER).is_dir():  # An earlier command was given --pytest.
        return root / pyproject.NAME
    if root and (plugin := _benchmark_plugin(root)):
        raise NoProjectError(
            f"this project has no asv.conf.json, but it uses {plugin}.\n"
            'Name its benchmarks with `--pytest PATH`, or with pytest = ["PATH"] under [tool.abreast] in pyproject.toml.'
        )
    raise NoProjectError(
        f"no asv.conf.json in {here}, above it, or elsewhere in its repository.\n"
        "Run this in an asv project, or name its config with --config. "
        "For pytest benchmarks, name them with `--pytest PATH`."
    )


def find_pyproject(tests: Path) -> Path:
    """That of the project which these tests are in. The file is absent where the project has only a setup.py."""
    root = _project_root(tests.resolve())
    if root is None:
        raise NoProjectError(
            f"no pyproject.toml or setup.py in or above {tests}, so its revisions cannot be built.\n"
            "Run this in a project that pip can install."
        )
    return root / pyproject.NAME


def _nearby(here: Path) -> Iterator[Path]:
    for folder in (here, *here.parents):
        yield from (folder / name for name in _ASV_NAMES if (folder / name).is_file())
        if (file := folder / pyproject.NAME).is_file() and pyproject.has_our_table(file):
            yield file


def _project_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if any((folder / name).is_file() for name in _BUILD_FILES):
            return folder
        if (folder / ".git").exists():
            break
    return None


def _benchmark_plugin(root: Path) -> str | None:
    files = (file for pattern in _DEPENDENCY_FILES for file in root.glob(pattern) if file.is_file())
    found = re.search(rb"(?i)pytest[-_.](benchmark|codspeed)", b"\n".join(map(Path.read_bytes, files)))
    return f"pytest-{found[1].decode().lower()}" if found else None


def _in_subfolder(here: Path) -> Path | None:
    """Only the least nested configs count: deeper ones are mostly examples, or the data of tests."""
    try:
        repository = Repository.around(here)
        patterns = [f"*/{name}" for name in _ASV_NAMES]
        listed = repository.run(
            "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns
        )
    except GitError:
        return None
    files = [repository.root / name for name in sorted(set(listed.split("\0")))]
    files = [file for file in files if file.is_file()]
    files = [file for file in files if len(file.parts) == min(len(other.parts) for other in files)]
    if len({file.parent for file in files}) > 1:
        names = "".join(f"\n  {os.path.relpath(file)}" for file in files)
        raise NoProjectError(f"this repository has several asv configs. Choose one with --config:{names}")
    return files[0] if files else None
