"""A project: its config, folders and repository."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from abreast import store
from abreast.errors import AbreastError
from abreast.model import Revision
from abreast.project import pyproject
from abreast.project.config import LARGEST_CONFIG, Config, parse_config
from abreast.project.git import Repository
from abreast.project.locate import find_config, find_pyproject
from abreast.project.mirror import for_url
from abreast.project.settings import Settings

_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


@dataclass(frozen=True)
class Project:
    file: Path
    config: Config
    raw: Mapping[str, Any]
    outputs: tuple[Path, ...] = ()
    """The files that this command writes. They do not count as edits of the working tree: otherwise the report
    of an interrupted run would change the head, and the next run could not carry on from it."""
    tests: pyproject.Tests | None = None
    """Set where the benchmarks are pytest tests. `file` is then pyproject.toml."""

    @classmethod
    def load(cls, file: Path | None = None, tests: Sequence[Path] | None = None) -> "Project":
        """The project of that config file, or of those pytest paths, or else of the current folder."""
        if file and file.suffix.lower() == ".toml":
            store.read_text(file, LARGEST_CONFIG)  # One that is named must exist.
        elif file and tests:
            raise AbreastError(f"--pytest cannot be used with the asv config {file}. Leave out one of them.")
        file = file or (find_pyproject(tests[0]) if tests else find_config())
        if file.suffix.lower() == ".toml":
            config, raw, found = pyproject.parse(file.resolve(), tests or ())
            project = cls(file.resolve(), config, raw, tests=found)
            if not project.path(f"{pyproject.FOLDER}/.gitignore").exists():
                store.make_ignored(project.path(pyproject.FOLDER))
            return project

        def warn(problem: str) -> None:
            print(f"abreast: warning: {file}: {problem}", file=sys.stderr)

        return cls(file.resolve(), *parse_config(store.read_text(file, LARGEST_CONFIG), str(file), warn))

    @property
    def settings(self) -> Settings:
        return self.config.abreast

    def path(self, relative: str) -> Path:
        """Paths in the config are relative to its folder."""
        return (self.file.parent / relative).resolve()

    @property
    def benchmark_paths(self) -> list[Path]:
        return [self.path(path) for path in (self.tests.paths if self.tests else [self.config.benchmark_dir])]

    @property
    def results(self) -> Path:
        return self.path(self.config.results_dir)

    @property
    def cache(self) -> Path:
        """Builds, logs and unfinished work. It can be deleted at any time between runs."""
        return self.path(self.config.env_dir) / "abreast"

    @cached_property
    def repository(self) -> Repository:
        """The configured repository."""
        if _URL.match(self.config.repo):
            found = for_url(self.config.repo, self.file.parent, self.cache)
        else:
            found = Repository.around(self.path(self.config.repo))
        return replace(found, own_objects=self.cache / "objects")

    @cached_property
    def branch(self) -> str:
        """The first configured branch. Where that is unset or HEAD, main or master."""
        configured = self.config.branches[0]
        if configured not in (None, "HEAD"):
            return str(configured)
        return next((name for name in ("main", "master") if self.repository.find(name)), "HEAD")

    def in_repository(self, path: Path) -> str | None:
        """A path as git names it, if it lies inside the repository."""
        root = self.repository.root
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else None

    @cached_property
    def working_tree(self) -> Revision:
        """The checkout as it stands, without asv's own output. For a mirror, which has no checkout, the branch."""
        if self.repository.bare:
            return self.repository.revision(self.branch)
        return self.repository.working_tree(self.own_files)

    @property
    def own_files(self) -> list[Path]:
        """What asv and abreast write, which is no part of the project."""
        outputs = (self.config.env_dir, self.config.results_dir, self.config.html_dir)
        return [*map(self.path, outputs), *self.outputs]
