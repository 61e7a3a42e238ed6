"""The files that asv reads when it makes an environment, besides its config.

asv names an environment by its matrix alone, so it goes on using an old one after these files change.
"""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast import case_names, store
from abreast.model import Revision
from abreast.project.project import Project
from abreast.suites.asv.environment_tools import CONDA_TYPES

_INCLUDED_FILE = re.compile(r"(?:^|\s)(?:-[rc]|--requirement|--constraint)[ =]*([^\s\"']+)")


@dataclass(frozen=True)
class EnvironmentFiles:
    revision: Revision | None
    """Whose files these are. None means the checkout's."""
    build_requires: tuple[str, ...]
    """From the pyproject.toml beside the config."""
    conda_files: Mapping[str, str]
    """The lines that count in the conda environment file, and in the requirements files that it names."""

    @classmethod
    def read(
        cls, project: Project, raw: Mapping[str, Any], revision: Revision | None = None
    ) -> "EnvironmentFiles":
        def text_of(path: Path) -> str:
            if revision and (name := project.in_repository(path)):
                return project.repository.read(revision, name) or ""
            return store.read_text(path) if path.is_file() else ""

        requires: tuple[str, ...] = ()
        with suppress(ValueError, KeyError, TypeError):  # The build reports a damaged file.
            table = tomllib.loads(text_of(project.path("pyproject.toml")))
            requires = tuple(sorted(map(str, table["build-system"]["requires"])))
        conda_file = str(raw.get("conda_environment_file") or "environment.yml")
        used = raw.get("environment_type") in CONDA_TYPES and conda_file != "IGNORE"
        files: dict[str, str] = {}
        unread = [project.path(conda_file)] if used else []
        while unread:
            path = unread.pop()
            name = os.path.relpath(path, project.file.parent)
            lines = (re.sub(r"(^|\s)#.*", "", line).rstrip() for line in text_of(path).splitlines())
            if name not in files and (text := "\n".join(filter(None, lines))):
                files[name] = text
                unread += [(path.parent / other).resolve() for other in _INCLUDED_FILE.findall(text)]
        return cls(revision, requires, files)

    @property
    def digest(self) -> str:
        return case_names.digest([json.dumps([self.build_requires, self.conda_files], sort_keys=True)])
