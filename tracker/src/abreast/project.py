"""An asv project: its config file, folders and repository."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import json5
from pydantic import BaseModel, Field, ValidationError

from abreast import store
from abreast.errors import AbreastError
from abreast.git import Repository
from abreast.model import Revision
from abreast.settings import Settings

_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_LARGEST_CONFIG = 200_000
_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


class Config(BaseModel):
    """The keys of asv.conf.json that abreast reads itself, with asv's defaults."""

    version: Literal[1]
    repo: str = Field(min_length=1)
    project: str = "project"
    project_url: str = ""
    show_commit_url: str = ""
    repo_subdir: str = ""
    branches: list[str | None] = Field(default=[None], min_length=1)
    env_dir: str = "env"
    benchmark_dir: str = "benchmarks"
    results_dir: str = "results"
    html_dir: str = "html"
    launch_method: Literal["auto", "spawn", "forkserver"] | None = None
    default_benchmark_timeout: float = 60.0
    install_timeout: float = 600.0
    abreast: Settings = Settings()


def parse_config(text: str, origin: str) -> tuple[Config, dict[str, Any]]:
    """The keys that abreast reads, checked, and all the keys as asv takes them."""
    try:
        raw = json5.loads(text.removeprefix("\ufeff"))
        return Config.model_validate(raw), raw
    except ValidationError as error:
        raise AbreastError(f"{origin}: {store.first_problem(error)}") from None
    except RecursionError:
        raise AbreastError(f"{origin} is nested too deeply to be an asv config.") from None
    except ValueError as error:
        raise AbreastError(
            f"{origin} is not valid JSON: {str(error).replace('<string>:', 'line ')}"
        ) from None


@dataclass(frozen=True)
class Project:
    file: Path
    config: Config
    raw: Mapping[str, Any]

    @classmethod
    def load(cls, file: Path | None = None) -> "Project":
        """The project of that config file, or of the nearest one in or above the current folder."""
        here = Path.cwd()
        nearby = (folder / name for folder in (here, *here.parents) for name in _NAMES)
        file = file or next((path for path in nearby if path.is_file()), None)
        if file is None:
            raise AbreastError(
                f"no asv.conf.json in {here} or above it.\n"
                "Run this in an asv project, or name its config with --config."
            )
        return cls(file.resolve(), *parse_config(store.read_text(file, _LARGEST_CONFIG), str(file)))

    @property
    def settings(self) -> Settings:
        return self.config.abreast

    def path(self, relative: str) -> Path:
        """Paths in the config are relative to its folder."""
        return (self.file.parent / relative).resolve()

    @property
    def results(self) -> Path:
        return self.path(self.config.results_dir)

    @property
    def cache(self) -> Path:
        """Builds, logs and unfinished work. It can be deleted at any time between runs."""
        return self.path(self.config.env_dir) / "abreast"

    @cached_property
    def repository(self) -> Repository:
        """The configured repository. One given by URL is mirrored, as asv does."""
        if not _URL.match(self.config.repo):
            return Repository.around(self.path(self.config.repo))
        mirror = self.cache / "mirror.git"
        if mirror.exists():
            Repository(mirror).attempt("fetch", "--quiet", "--prune")  # Offline, the copy still serves.
        else:
            self.cache.mkdir(parents=True, exist_ok=True)
            Repository(self.cache).run("clone", "--quiet", "--mirror", "--", self.config.repo, str(mirror))
        return Repository(mirror)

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
        """The checkout as it stands, without asv's own output. A mirror has none, so it gives the branch."""
        if self.repository.bare:
            return self.repository.revision(self.branch)
        outputs = (self.config.env_dir, self.config.results_dir, self.config.html_dir)
        return self.repository.working_tree([self.path(folder) for folder in outputs])
