"""Builds each revision once, into a layer of its own over a shared environment."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from packaging.utils import canonicalize_name

from abreast import case_names
from abreast.errors import AbreastError, BuildError
from abreast.measure.processes import Supervisor, tail
from abreast.measure.venvs import LINK, Interpreter, Layer, Seal, clean_environ, versions
from abreast.model import Revision
from abreast.progress import Progress
from abreast.project.project import Project, parse_config
from abreast.suites.asv import environments
from abreast.suites.asv.environments import Environment

_KEPT_BUILDS = 16
_ENVIRONMENT_KEYS = ("matrix", "pythons", "include", "exclude", "conda_channels", "conda_environment_file")
_COMMAND_KEYS = ("build_command", "install_command", "repo_subdir")
_WHEEL = "python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"
_INSTALL = "in-dir={env_dir} python -m pip install --no-deps --ignore-installed {wheel_file}"


@dataclass(frozen=True)
class Build:
    revision: Revision
    folder: Path
    environment: Environment
    below: Interpreter
    """The environment with the project's dependencies."""
    variables: Mapping[str, str]
    """The ASV_ variables that asv promises to commands and benchmarks."""

    @property
    def layer(self) -> Layer:
        return Layer(self.folder / "env")

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def environ(self) -> dict[str, str]:
        """What to add to the environment variables to run in this build."""
        folders = [self.layer.python.parent, self.below.python.parent, self.environment.python.parent]
        path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
        return {**self.variables, "PATH": path, "VIRTUAL_ENV": str(self.layer.folder), "PIP_USER": "false"}

    @cached_property
    def modules(self) -> set[str]:
        """The top-level names that it provides, and those inside its namespace packages."""
        packages = self.layer.packages
        found = set(_modules_in(packages))
        for listing in packages.glob("*-info/top_level.txt"):
            found.update(listing.read_text(encoding="utf-8").split())
        return found

    @cached_property
    def libraries(self) -> dict[str, str]:
        return {**self.below.libraries, **versions([str(self.layer.packages)])}


def _modules_in(folder: Path, prefix: str = "") -> Iterator[str]:
    for path in folder.iterdir():
        name = path.name if path.is_dir() else inspect.getmodulename(path)
        if name and name.isidentifier() and not name.startswith("__"):
            yield prefix + name
            if path.is_dir() and not any(path.glob("__init__.*")):
                yield from _modules_in(path, f"{prefix}{name}.")


class Builder:
    def __init__(
        self, project: Project, python: str | None, supervisor: Supervisor, progress: Progress
    ) -> None:
        self._project, self._python, self._supervisor, self._progress = project, python, supervisor, progress
        self._environments: dict[str, tuple[Environment, Interpreter]] = {}

    def build(self, revision: Revision, config: Mapping[str, Any] | None = None) -> Build:
        """`config` replaces the checkout's asv config."""
        raw = config or self._project.raw
        environment, shared = self._environment(raw)
        recipe = json.dumps([raw.get(key) for key in _COMMAND_KEYS] + [dict(environment.build_vars)])
        key = case_names.digest([revision.tree, str(shared.python), shared.version, recipe])
        folder = self._project.cache / "builds" / key
        variables = {
            "ASV": "true",
            "ASV_PROJECT": self._project.config.project,
            "ASV_CONF_DIR": str(self._project.file.parent),
            "ASV_ENV_NAME": environment.name,
            "ASV_ENV_TYPE": environment.name.partition("-")[0],
            "ASV_ENV_DIR": str(folder / "env"),
            "ASV_COMMIT": revision.commit,
            "ASV_BUILD_DIR": str(folder / "source" / raw.get("repo_subdir", "")),
            "ASV_BUILD_CACHE_DIR": str(folder / "wheels"),
        }
        build = Build(revision, folder, environment, shared, variables)
        fresh = not Seal(folder).verify()
        if fresh:
            self._progress.step(f"Building {revision.short}")
            self._prune()
            self._compile(build, raw)
        if raw.get("install_command") is None and environment.managed:
            build = Build(revision, folder, environment, self._dependencies(build), variables)
        if fresh:
            self._install(build, raw)
        os.utime(folder)
        return build

    def config_at(self, revision: Revision, other: Revision) -> Mapping[str, Any] | None:
        """The config for one side, where the change itself edits how the project is built or what it needs."""
        project = self._project
        path = project.in_repository(project.file)
        texts = [project.repository.read(side, path) if path else None for side in (revision, other)]
        if texts[0] is None or texts[1] is None or texts[0] == texts[1]:
            return None
        try:
            own, others = (parse_config(text, str(path))[1] for text in texts if text is not None)
        except AbreastError:
            return None
        changed = [key for key in (*_ENVIRONMENT_KEYS, *_COMMAND_KEYS) if own.get(key) != others.get(key)]
        kept = {key: value for key, value in project.raw.items() if key not in changed}
        return kept | {key: own[key] for key in changed if key in own}

    def _environment(self, raw: Mapping[str, Any]) -> tuple[Environment, Interpreter]:
        key = json.dumps([raw.get(key) for key in _ENVIRONMENT_KEYS])
        if key not in self._environments:
            self._progress.step("Preparing the environment")
            environment = environments.prepare(self._project, raw, self._python)
            shared = Interpreter(environment.python)
            if "asv-runner" not in shared.libraries:
                raise AbreastError(f"{shared.python} lacks asv_runner. Install it there with pip.")
            self._environments[key] = environment, shared
        return self._environments[key]

    def _compile(self, build: Build, raw: Mapping[str, Any]) -> None:
        shutil.rmtree(build.folder, ignore_errors=True)
        (build.folder / "wheels").mkdir(parents=True)
        self._project.repository.check_out(build.revision, build.source)
        build.layer.create(build.below)
        if (commands := raw.get("build_command")) is not None:
            self._run(build, commands)
            return
        try:
            self._run(build, f"{_WHEEL} --no-build-isolation --check-build-dependencies")
        except BuildError:
            self._run(build, _WHEEL)  # Slower, but it fetches the build's own requirements.

    def _install(self, build: Build, raw: Mapping[str, Any]) -> None:
        commands = raw.get("install_command")
        self._run(build, _INSTALL if commands is None else commands)
        wheel = self._wheel(build)
        own = canonicalize_name(wheel.name.partition("-")[0] if wheel else self._project.config.project)
        if commands and own in build.below.libraries and own not in versions([str(build.layer.packages)]):
            # pip found this version below, where `asv run` leaves it, and so did nothing.
            self._run(build, commands, {"PIP_IGNORE_INSTALLED": "1", "PIP_NO_DEPS": "1"})
        build.layer.rest_on(build.below)
        if all(path.name == LINK for path in build.layer.packages.iterdir()):
            raise AbreastError(
                f"building {build.revision.short} installed nothing, so both sides would import the same code.\n"
                "Give asv.conf.json an install_command that installs the project, or remove that key."
            )
        Seal(build.folder).write()

    def _dependencies(self, build: Build) -> Interpreter:
        """One layer for all the revisions with these requirements, so that they get the same versions."""
        wheel = zipfile.Path(self._wheel(build) or self._fail(build, "its build made no single wheel"))
        info = next(path for path in wheel.iterdir() if path.name.endswith(".dist-info"))
        wanted = sorted(
            r for r in metadata.PathDistribution(info).requires or [] if not re.search(r"\bextra\s*==", r)
        )
        if not wanted:
            return build.below
        layer = Layer(
            self._project.cache / "dependencies" / case_names.digest([str(build.below.python), *wanted])
        )
        if not Seal(layer.folder).verify():
            self._progress.step(f"Installing the dependencies of {build.revision.short}")
            layer.create(build.below)
            command = shlex.join([str(layer.python), "-m", "pip", "install", *wanted])
            self._run(build, "in-dir={env_dir} " + command.replace("{", "{{").replace("}", "}}"))
            Seal(layer.folder).write()
        return Interpreter(layer.python)

    def _wheel(self, build: Build) -> Path | None:
        """The project's wheel. `pip wheel` without `--no-deps` leaves those of its dependencies beside it."""
        wheels = list((build.folder / "wheels").glob("*.whl"))
        if len(wheels) > 1:
            own = canonicalize_name(self._project.config.project)
            wheels = [wheel for wheel in wheels if canonicalize_name(wheel.name.partition("-")[0]) == own]
        return wheels[0] if len(wheels) == 1 else None

    def _run(self, build: Build, commands: str | Sequence[str], extra: Mapping[str, str] = {}) -> None:
        for text in [commands] if isinstance(commands, str) else commands:
            fields = {key.removeprefix("ASV_").lower(): value for key, value in build.variables.items()}
            if "{wheel_file}" in text:
                fields["wheel_file"] = str(
                    self._wheel(build) or self._fail(build, "its build made no single wheel")
                )
            command = environments.parse_command(text, fields)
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
        self._supervisor.check_room(end)
        raise BuildError(f"{build.revision.short} does not build: {why}.\n{end}\nThe whole log is in {log}")

    def _prune(self) -> None:
        folders = sorted(self._project.cache.glob("builds/*"), key=lambda folder: -folder.stat().st_mtime)
        for folder in folders[_KEPT_BUILDS:]:
            shutil.rmtree(folder, ignore_errors=True)
