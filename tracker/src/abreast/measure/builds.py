"""Builds each revision once, into a thin virtual environment of its own over a shared environment."""

import inspect
import json
import os
import shlex
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from packaging.utils import canonicalize_name

from abreast import case_names
from abreast.errors import AbreastError, BuildError
from abreast.measure import cache_size, env_dir, wheels
from abreast.measure.processes import Supervisor, tail
from abreast.measure.venvs import LINK, Interpreter, Seal, Venv, clean_environ, versions
from abreast.model import Revision
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.interfaces import Builder, Environment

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

    @property
    def wheel(self) -> Path | None:
        """The project's own, if the build made one."""
        return wheels.own_wheel(
            self.folder / "wheels", Path(self.fields["build_dir"]), self.fields["project"]
        )

    @property
    def distribution(self) -> str:
        """The project's name among the installed packages."""
        wheel = self.wheel
        if wheel:
            return wheels.name_of(wheel)
        return wheels.declared_name(Path(self.fields["build_dir"])) or canonicalize_name(
            self.fields["project"]
        )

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
        # The folders of the latest builds, which a comparison may still be using.
        self._recent: deque[set[Path]] = deque(maxlen=4)

    def build(self, revision: Revision, other: Revision | None = None, again: bool = False) -> Build:
        """`other` is the revision that it is compared with, whose change may alter how each is built.

        With `again`, a build that is in the cache is made anew.
        """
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
        fresh = again or not Seal(folder).verify()
        self._recent.append(in_use := {folder, *environment.python.parents})
        if fresh:
            self._progress.step(f"Building {revision.short}")
            cache_size.prune(self._project.cache, set().union(*self._recent))
            linked = self._set_up(build, env_dir.is_needed(recipe.build_commands, recipe.install_commands))
            self._compile(build, recipe.build_commands)
        if recipe.install_commands is None and environment.managed:
            build = replace(build, below=self._dependencies(build))
            in_use.update(build.below.python.parents)
        if fresh:
            self._install(build, recipe.install_commands)
            env_dir.check_unchanged(linked, environment.python.parents[1])
            Seal(folder).write()
        os.utime(folder)
        return build

    def _interpreter(self, environment: Environment) -> Interpreter:
        interpreter = Interpreter(environment.python, environment.run_vars)
        shared = self._interpreters.setdefault(environment.python, interpreter)
        if environment.runner not in shared.libraries:
            runner = environment.runner.replace("-", "_")
            raise AbreastError(f"{shared.python} lacks {runner}. Install it there with pip.")
        return shared

    def _set_up(self, build: Build, link_environment: bool) -> dict[Path, int]:
        """Check out the source and make an empty environment. Returns what `env_dir.link` does."""
        shutil.rmtree(build.folder, ignore_errors=True)
        (build.folder / "wheels").mkdir(parents=True)
        self._project.repository.check_out(build.revision, build.source)
        build.venv.create(build.below)
        if link_environment and build.environment.managed:
            return env_dir.link(build.environment.python.parents[1], build.venv.folder)
        return {}

    def _compile(self, build: Build, commands: str | Sequence[str] | None) -> None:
        if commands is not None:
            self._run(build, commands)
            return
        try:
            self._run(build, f"{_WHEEL} --no-build-isolation --check-build-dependencies")
        except BuildError:
            self._run(build, _WHEEL)  # Slower, but it fetches the build's own requirements.

    def _install(self, build: Build, commands: str | Sequence[str] | None) -> None:
        self._run(build, _INSTALL if commands is None else commands)
        own = build.distribution
        if commands and own in build.below.libraries and own not in versions([str(build.venv.packages)]):
            # pip did nothing, because `asv run` has left this same version in the environment below.
            self._run(build, commands, {"PIP_IGNORE_INSTALLED": "1", "PIP_NO_DEPS": "1"})
        build.venv.rest_on(build.below)
        if all(path.name == LINK for path in build.venv.packages.iterdir()):
            raise AbreastError(
                f"building {build.revision.short} installed nothing, so both sides would import the same code.\n"
                "Give asv.conf.json an install_command that installs the project, or remove that key."
            )

    def _dependencies(self, build: Build) -> Interpreter:
        """The project's dependencies. Revisions with the same requirements share them, to get the same versions."""
        wanted = wheels.requirements(self._wheel(build))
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
        os.utime(venv.folder)
        return Interpreter(venv.python)

    def _wheel(self, build: Build) -> Path:
        made = ", ".join(sorted(path.name for path in build.folder.glob("wheels/*.whl")))
        why = (
            f"it is not clear which of these wheels is the project's: {made}. Add --no-deps to build_command"
            if made
            else "build_command put no wheel in {build_cache_dir}"
        )
        return build.wheel or self._fail(build, why)

    def _run(self, build: Build, commands: str | Sequence[str], extra: Mapping[str, str] = {}) -> None:
        for text in [commands] if isinstance(commands, str) else commands:
            fields = dict(build.fields)
            if "{wheel_file}" in text:
                fields["wheel_file"] = str(self._wheel(build))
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
        remedy = ""
        if "requires a different Python" in end or "requires Python version" in end:
            remedy = "\nName a Python that the project supports, with --python."
        raise BuildError(
            f"{build.revision.short} does not build: {why}.\n{end}\nThe whole log is in {log}{remedy}"
        )
