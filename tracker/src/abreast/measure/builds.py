"""Builds each revision once, into a thin virtual environment of its own over a shared environment."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from packaging.utils import canonicalize_name

from abreast import case_names
from abreast.errors import AbreastError, BuildError
from abreast.measure.processes import Supervisor, tail
from abreast.measure.venvs import LINK, Interpreter, Seal, Venv, clean_environ, versions
from abreast.model import Revision
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.interfaces import Builder, Environment

_KEPT_BUILDS = 16
_WHEEL = "python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"
_INSTALL = "in-dir={env_dir} python -m pip install --no-deps --ignore-installed {wheel_file}"


@dataclass(frozen=True)
class Build:
    revision: Revision
    folder: Path
    environment: Environment
    below: Interpreter
    """The environment with the project's dependencies."""
    fields: Mapping[str, str]
    """What a command can name in braces, such as `build_dir`."""
    variables: Mapping[str, str]
    """The environment variables that the suite promises to commands and benchmarks."""

    @property
    def venv(self) -> Venv:
        return Venv(self.folder / "env")

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def environ(self) -> dict[str, str]:
        """What to add to the environment variables to run in this build."""
        folders = [self.venv.python.parent, self.below.python.parent, self.environment.python.parent]
        path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
        return {**self.variables, "PATH": path, "VIRTUAL_ENV": str(self.venv.folder), "PIP_USER": "false"}

    @cached_property
    def modules(self) -> set[str]:
        """The top-level names that it provides, and those inside its namespace packages."""
        packages = self.venv.packages
        found = set(_modules_in(packages))
        for listing in packages.glob("*-info/top_level.txt"):
            found.update(listing.read_text(encoding="utf-8").split())
        return found

    @cached_property
    def libraries(self) -> dict[str, str]:
        return {**self.below.libraries, **versions([str(self.venv.packages)])}


def _modules_in(folder: Path, prefix: str = "") -> Iterator[str]:
    for path in folder.iterdir():
        name = path.name if path.is_dir() else inspect.getmodulename(path)
        if name and name.isidentifier() and not name.startswith("__"):
            yield prefix + name
            if path.is_dir() and not any(path.glob("__init__.*")):
                yield from _modules_in(path, f"{prefix}{name}.")


class BuildCache:
    def __init__(
        self, project: Project, builder: Builder, supervisor: Supervisor, progress: Progress
    ) -> None:
        self._project, self._builder, self._supervisor, self._progress = (
            project,
            builder,
            supervisor,
            progress,
        )
        self._interpreters: dict[Path, Interpreter] = {}

    def build(self, revision: Revision, other: Revision | None = None) -> Build:
        """`other` is the revision that it is compared with, whose change may alter how each is built."""
        recipe = self._builder.recipe(revision, other or revision)
        environment, shared = recipe.environment, self._interpreter(recipe.environment)
        steps = [recipe.build_commands, recipe.install_commands, recipe.subfolder or None]
        key = case_names.digest(
            [
                revision.tree,
                str(shared.python),
                shared.version,
                json.dumps([*steps, dict(environment.build_vars)]),
            ]
        )
        folder = self._project.cache / "builds" / key
        fields = {
            "project": self._project.config.project,
            "conf_dir": str(self._project.file.parent),
            "env_name": environment.name,
            "env_type": environment.name.partition("-")[0],
            "env_dir": str(folder / "env"),
            "commit": revision.commit,
            "build_dir": str(folder / "source" / recipe.subfolder),
            "build_cache_dir": str(folder / "wheels"),
        }
        build = Build(revision, folder, environment, shared, fields, self._builder.variables(fields))
        fresh = not Seal(folder).verify()
        if fresh:
            self._progress.step(f"Building {revision.short}")
            self._prune()
            self._compile(build, recipe.build_commands)
        if recipe.install_commands is None and environment.managed:
            build = replace(build, below=self._dependencies(build))
        if fresh:
            self._install(build, recipe.install_commands)
        os.utime(folder)
        return build

    def _interpreter(self, environment: Environment) -> Interpreter:
        shared = self._interpreters.setdefault(environment.python, Interpreter(environment.python))
        if environment.runner not in shared.libraries:
            runner = environment.runner.replace("-", "_")
            raise AbreastError(f"{shared.python} lacks {runner}. Install it there with pip.")
        return shared

    def _compile(self, build: Build, commands: str | Sequence[str] | None) -> None:
        shutil.rmtree(build.folder, ignore_errors=True)
        (build.folder / "wheels").mkdir(parents=True)
        self._project.repository.check_out(build.revision, build.source)
        build.venv.create(build.below)
        if commands is not None:
            self._run(build, commands)
            return
        try:
            self._run(build, f"{_WHEEL} --no-build-isolation --check-build-dependencies")
        except BuildError:
            self._run(build, _WHEEL)  # Slower, but it fetches the build's own requirements.

    def _install(self, build: Build, commands: str | Sequence[str] | None) -> None:
        self._run(build, _INSTALL if commands is None else commands)
        wheel = self._wheel(build)
        own = canonicalize_name(wheel.name.partition("-")[0] if wheel else self._project.config.project)
        if commands and own in build.below.libraries and own not in versions([str(build.venv.packages)]):
            # pip did nothing, because `asv run` has left this same version in the environment below.
            self._run(build, commands, {"PIP_IGNORE_INSTALLED": "1", "PIP_NO_DEPS": "1"})
        build.venv.rest_on(build.below)
        if all(path.name == LINK for path in build.venv.packages.iterdir()):
            raise AbreastError(
                f"building {build.revision.short} installed nothing, so both sides would import the same code.\n"
                "Give asv.conf.json an install_command that installs the project, or remove that key."
            )
        Seal(build.folder).write()

    def _dependencies(self, build: Build) -> Interpreter:
        """The project's dependencies. Revisions with the same requirements share them, to get the same versions."""
        wheel = zipfile.Path(self._wheel(build) or self._fail(build, "its build made no single wheel"))
        info = next(path for path in wheel.iterdir() if path.name.endswith(".dist-info"))
        wanted = sorted(
            r for r in metadata.PathDistribution(info).requires or [] if not re.search(r"\bextra\s*==", r)
        )
        if not wanted:
            return build.below
        venv = Venv(
            self._project.cache / "dependencies" / case_names.digest([str(build.below.python), *wanted])
        )
        if not Seal(venv.folder).verify():
            self._progress.step(f"Installing the dependencies of {build.revision.short}")
            venv.create(build.below)
            command = shlex.join([str(venv.python), "-m", "pip", "install", *wanted])
            self._run(build, "in-dir={env_dir} " + command.replace("{", "{{").replace("}", "}}"))
            Seal(venv.folder).write()
        return Interpreter(venv.python)

    def _wheel(self, build: Build) -> Path | None:
        """The project's wheel. `pip wheel` without `--no-deps` leaves those of its dependencies beside it."""
        wheels = list((build.folder / "wheels").glob("*.whl"))
        if len(wheels) > 1:
            own = canonicalize_name(self._project.config.project)
            wheels = [wheel for wheel in wheels if canonicalize_name(wheel.name.partition("-")[0]) == own]
        return wheels[0] if len(wheels) == 1 else None

    def _run(self, build: Build, commands: str | Sequence[str], extra: Mapping[str, str] = {}) -> None:
        for text in [commands] if isinstance(commands, str) else commands:
            fields = dict(build.fields)
            if "{wheel_file}" in text:
                fields["wheel_file"] = str(
                    self._wheel(build) or self._fail(build, "its build made no single wheel")
                )
            command = self._builder.parse_command(text, fields)
            environ = (
                clean_environ()
                | {"TMPDIR": str(self._supervisor.scratch)}  # A pip that is killed leaves its downloads.
                | dict(build.environment.build_vars)
                | build.environ
                | command.environ
                | dict(extra)
            )
            cwd = self._project.path(command.cwd or fields["build_dir"])
            with (build.folder / "build.log").open("ab", buffering=0) as log:
                log.write(f"$ {shlex.join(command.words)}\n".encode(errors="replace"))
                try:
                    process = self._supervisor.start(command.words, environ, cwd, log)
                except (FileNotFoundError, PermissionError) as error:
                    self._fail(build, f"{error.filename}: {error.strerror}")
            try:
                status = process.wait(self._project.config.install_timeout)
            except subprocess.TimeoutExpired:
                self._fail(
                    build, f"it took longer than install_timeout, {self._project.config.install_timeout:g} s"
                )
            finally:
                self._supervisor.kill(process.pid)
            if command.statuses is not None and status not in command.statuses:
                self._fail(build, f"`{text}` exited with status {status}")

    def _fail(self, build: Build, why: str) -> NoReturn:
        log = build.folder / "build.log"
        end = "\n".join(f"  {line}" for line in tail(log).splitlines()[-20:])
        self._supervisor.check_disks(end)
        raise BuildError(f"{build.revision.short} does not build: {why}.\n{end}\nThe whole log is in {log}")

    def _prune(self) -> None:
        folders = sorted(self._project.cache.glob("builds/*"), key=lambda folder: -folder.stat().st_mtime)
        for folder in folders[_KEPT_BUILDS:]:
            shutil.rmtree(folder, ignore_errors=True)
