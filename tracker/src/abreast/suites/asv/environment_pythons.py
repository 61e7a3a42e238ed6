"""Which of an asv config's Pythons can be used on this machine."""

import posixpath
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from abreast.project.git import GitError
from abreast.project.project import Project
from abreast.suites import pythons

THIS_PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"


def why_unusable(version: str, environments: Sequence[Any], conf: Any) -> str | None:
    """`environments` are those that asv lists for this Python."""
    if why := pythons.why_unsupported(version):
        return why
    if not environments:
        missing = conf.environment_type == "virtualenv" and not shutil.which(f"python{version}")
        return f"python{version} is not on the PATH" if missing else "the config excludes it"
    executable = getattr(environments[0], "_executable", None)
    return _why_dead(executable) if executable and not Path(environments[0]._path).exists() else None


def follow_project(project: Project, conf: Any) -> list[str]:
    """For a config with no `pythons`. Returns a note if this changes `conf.pythons`.

    asv then takes the Python that it runs on. abreast may be installed under another, which the project rules out.
    """
    path = posixpath.normpath(posixpath.join(project.config.repo_subdir, "pyproject.toml"))
    try:
        table = tomllib.loads(project.repository.read(project.working_tree, path) or "")
        required = SpecifierSet(table["project"]["requires-python"])
    except (GitError, ValueError, KeyError, TypeError):
        return []
    # A high patch number, so that ">=3.11.4" admits 3.11.
    if required.contains(f"{THIS_PYTHON}.99"):
        return []
    for version in (f"3.{minor}" for minor in range(pythons.OLDEST[1], pythons.NEWEST[1] + 1)):
        executable = shutil.which(f"python{version}")
        # The other tools download the Python that they are asked for.
        if required.contains(f"{version}.99") and (
            conf.environment_type != "virtualenv" or (executable and not _why_dead(executable))
        ):
            conf.pythons = [version]
            return [f"Python {version} is used in place of {THIS_PYTHON}: the project requires {required}."]
    return [f"The project requires Python {required}, and none is on the PATH, so {THIS_PYTHON} is tried."]


def _why_dead(executable: str) -> str | None:
    """Tools such as pyenv put a shim on the PATH for each version, which fails unless that version is active."""
    done = subprocess.run([executable, "-c", ""], capture_output=True, check=False)
    if not done.returncode:
        return None
    said = done.stderr.decode(errors="replace").strip().partition("\n")[0][:200]
    return f"{Path(executable).name} is on the PATH but does not start" + (f" ({said})" if said else "")
