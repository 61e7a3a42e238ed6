"""An asv project as a `Suite`: built by its config's commands, over one environment of its matrix."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import util
from asv.machine import Machine

from abreast.errors import AbreastError, BuildError
from abreast.model import Revision
from abreast.progress import Progress
from abreast.project.config import parse_config
from abreast.project.project import Project
from abreast.suites.asv import environments, listing
from abreast.suites.asv.environment_files import EnvironmentFiles
from abreast.suites.interfaces import BuildCommand, Environment, Listing, Recipe, Remedies

_ENVIRONMENT_KEYS = (
    "environment_type",
    "matrix",
    "pythons",
    "include",
    "exclude",
    "conda_channels",
    "conda_environment_file",
)
_COMMAND_KEYS = ("build_command", "install_command", "repo_subdir")


class AsvSuite:
    adapter = "suites.asv.in_worker.adapter"
    remedies = Remedies(
        skip="raise NotImplementedError in setup",
        set_up_every_call="use a setup that runs before every call (without `setup_once`)",
        set_up_once="set `setup_once = True`",
        share_inputs="build them in setup_cache, and only copy them in setup",
        ignore_result="set `check_result = False`",
        raise_timeout="raise the benchmark's `timeout` attribute",
    )

    def __init__(
        self,
        project: Project,
        python: str | None,
        progress: Progress,
        specs: Sequence[str] = (),
        timeout: float | None = None,
    ) -> None:
        """`specs` and `timeout` are what asv's `--environment` and `--attribute timeout=` give."""
        self._project, self._python, self._progress = project, python, progress
        self._specs, self._timeout = specs, timeout
        self._environments: dict[str, Environment] = {}
        self._checkout_files: dict[str, EnvironmentFiles] = {}
        self.folder = project.path(project.config.benchmark_dir)

    def recipe(self, revision: Revision, other: Revision) -> Recipe:
        raw = self._config_at(revision, other)
        files = self._files_at(revision, other)
        key = json.dumps([files.digest, *(raw.get(key) for key in _ENVIRONMENT_KEYS)])
        if key not in self._environments:
            self._progress.step("Preparing the environment")
            try:
                made = environments.prepare(self._project, raw, self._python, self._specs, files)
            except AbreastError as error:
                if files.revision is None and raw == self._project.raw:
                    raise
                # The environment is this revision's own, so a search or a recording can go on without it.
                raise BuildError(f"{revision.short} does not build: {error}") from None
            for note in made.notes:
                if not any(note in earlier.notes for earlier in self._environments.values()):
                    self._progress.say(note)
            self._environments[key] = made
        commands = raw.get("build_command"), raw.get("install_command")
        return Recipe(self._environments[key], *commands, raw.get("repo_subdir", ""))

    def variables(self, fields: Mapping[str, str]) -> dict[str, str]:
        return {"ASV": "true"} | {f"ASV_{key.upper()}": value for key, value in fields.items()}

    def parse_command(self, command: str, fields: Mapping[str, str]) -> BuildCommand:
        try:
            return BuildCommand(*util.interpolate_command(command, fields))
        except (util.UserError, ValueError, IndexError) as error:
            problem = str(error).partition(" Available")[0]
            raise AbreastError(f"cannot use the command {command!r}: {problem}") from None

    def list_cases(self, folder: Path, ask: Callable[..., Any]) -> Listing:
        return listing.list_cases(folder, ask, self._project.config.default_benchmark_timeout, self._timeout)

    def hardware(self) -> tuple[str, int, str]:
        facts = Machine.get_defaults()
        return (
            facts["cpu"] or facts["arch"],
            int(facts["num_cpu"]),
            f"{facts['os'].split()[0]} {facts['arch']}",
        )

    def _files_at(self, revision: Revision, other: Revision) -> EnvironmentFiles:
        """The checkout's files. Where the change edits them, each side keeps its own."""
        raw = self._config_at(revision, other)
        # The first reading counts, so a `git checkout` between two builds cannot give them different environments.
        key = json.dumps([raw.get(key) for key in _ENVIRONMENT_KEYS])
        checkout = self._checkout_files.setdefault(key, EnvironmentFiles.read(self._project, raw))
        if revision.tree == other.tree:
            return checkout
        own = EnvironmentFiles.read(self._project, raw, revision)
        others = EnvironmentFiles.read(self._project, self._config_at(other, revision), other)
        return checkout if own.digest in (others.digest, checkout.digest) else own

    def _config_at(self, revision: Revision, other: Revision) -> Mapping[str, Any]:
        """The checkout's config. Where the change edits how the project is built, each side keeps its own way."""
        project = self._project
        path = project.in_repository(project.file)
        if path is None or revision.tree == other.tree:
            return project.raw
        texts = [project.repository.read(side, path) for side in (revision, other)]
        if texts[0] is None or texts[1] is None or texts[0] == texts[1]:
            return project.raw
        try:
            own, others = (parse_config(text, path)[1] for text in texts if text is not None)
        except AbreastError:
            return project.raw
        changed = [key for key in (*_ENVIRONMENT_KEYS, *_COMMAND_KEYS) if own.get(key) != others.get(key)]
        kept = {key: value for key, value in project.raw.items() if key not in changed}
        return kept | {key: own[key] for key in changed if key in own}
