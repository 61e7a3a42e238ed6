"""A copy of the checkout's benchmark code, so that an edit or a `git checkout` during a run does not reach it."""

import contextlib
import shutil
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from abreast.model import Revision
from abreast.project.git import LARGEST_UNTRACKED, GitError, Repository
from abreast.project.project import Project


@dataclass(frozen=True)
class Snapshot:
    root: Path
    """Stands for the top of the checkout."""
    folder: Path
    """Stands for the folder of benchmarks."""
    revision: Revision
    """The working tree when the copy was made."""

    @classmethod
    def take(cls, project: Project, suite: Path) -> "Snapshot":
        """Benchmarks find data by paths relative to their own files, so all that is not copied is linked.

        That is whatever lies outside `suite`, and inside it the large files and those that git ignores.
        """
        revision = project.working_tree
        if not suite.is_dir():
            return cls(suite, suite, revision)  # Listing the cases says what is wrong.
        linked = {project.cache, *project.own_files}
        top = suite.parent
        with contextlib.suppress(GitError):
            top = Repository.around(suite).root
            options = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"]
            ignored = Repository(suite).run("ls-files", *options).split("\0")
            linked.update(suite / name for name in ignored if name)
        # The place is the same in every run, because a parameter's value may hold the path of a data file.
        shutil.rmtree(project.cache / "snapshot", ignore_errors=True)
        root = project.cache / "snapshot" / top.name
        _fill(root, top, suite, linked - {suite})
        return cls(root, root / suite.relative_to(top), revision)


def _fill(copy: Path, original: Path, suite: Path, linked: Container[Path]) -> None:
    copy.mkdir(parents=True)
    for entry in original.iterdir():
        if entry.name == "__pycache__":
            continue
        copied = suite in entry.parents and entry not in linked and not entry.is_symlink()
        if suite.is_relative_to(entry) or (copied and entry.is_dir() and entry.name != ".git"):
            _fill(copy / entry.name, entry, suite, linked)
        elif copied and entry.is_file() and entry.stat().st_size <= LARGEST_UNTRACKED:
            shutil.copy2(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry)
