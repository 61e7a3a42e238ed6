"""A pytest project as a `Suite`: each revision is built as a wheel, over one environment with the test dependencies."""

import json
import os
import platform
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from abreast.errors import AbreastError
from abreast.model import Revision
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.project.pyproject import Tests
from abreast.suites.interfaces import BuildCommand, Environment, Listing, Recipe, Remedies
from abreast.suites.pytest import environment, listing
from abreast.suites.pytest.in_worker.sources import LAYOUT_VARIABLE, test_folder


class PytestSuite:
    adapter = "suites.pytest.in_worker.adapter"
    remedies = Remedies(
        skip="call pytest.skip()",
        set_up_every_call="use the `setup` of benchmark.pedantic, which runs before every call",
        set_up_once="build them in the test or a fixture instead of the `setup` of benchmark.pedantic",
        share_inputs="build them in a fixture, and only copy them in `setup`",
        ignore_result='set `benchmark.extra_info["check_result"] = False` before the call',
        raise_timeout="raise `default_benchmark_timeout` under [tool.abreast] in pyproject.toml",
    )

    def __init__(self, project: Project, tests: Tests, python: str | None, progress: Progress) -> None:
        self._project, self._tests, self._python, self._progress = project, tests, python, progress
        self._root, self._paths = project.file.parent, tests.paths
        # All of tests/ counts as the benchmarks' code, since tests/benchmarks uses its conftest.py and helpers.
        places = [self._root / (test_folder(Path(path)) or path) for path in self._paths]
        folders = [place.parent if place.suffix == ".py" else place for place in places]
        self.folder = Path(os.path.commonpath(folders or [self._root]))

    def recipe(self, revision: Revision, other: Revision) -> Recipe:
        subfolder = self._project.in_repository(self._root)
        return Recipe(self._environment, subfolder="" if subfolder in (".", None) else str(subfolder))

    def variables(self, fields: Mapping[str, str]) -> dict[str, str]:
        layout = {
            "root": os.path.relpath(self._root, self.folder),
            "paths": self._paths,
            "source": fields["build_dir"],
            "checkout": str(self._root),
        }
        return {LAYOUT_VARIABLE: json.dumps(layout)}

    def parse_command(self, command: str, fields: Mapping[str, str]) -> BuildCommand:
        """The commands are all abreast's own, so the only prefix is `in-dir=`."""
        words = [word.format_map(fields) for word in shlex.split(command)]
        cwd = words.pop(0).removeprefix("in-dir=") if words[0].startswith("in-dir=") else None
        return BuildCommand(words, {}, {0}, cwd)

    def list_cases(self, folder: Path, ask: Callable[..., Any]) -> Listing:
        remedy = "If it is a test dependency, " + (
            "name its group or extra as `test-dependencies` under [tool.abreast]"
            if self._environment.managed
            else "install it, or leave out --python"
        )
        return listing.list_cases(self._paths, ask, self._project.config.default_benchmark_timeout, remedy)

    def hardware(self) -> tuple[str, int, str]:
        cpu = None
        with suppress(OSError):
            cpu = re.search(
                r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8", "replace"), re.M
            )
        return (
            cpu[1] if cpu else platform.machine(),
            os.cpu_count() or 1,
            f"{platform.system()} {platform.machine()}",
        )

    @cached_property
    def _environment(self) -> Environment:
        if not self._paths:
            raise AbreastError(
                'name the benchmarks with `--pytest PATH`, or with pytest = ["PATH"] under [tool.abreast] '
                f"in {self._project.file}."
            )
        for path in self._paths:
            if not (self._root / path).exists():
                raise AbreastError(
                    f"{self._root / path} does not exist. Name a file or a folder of pytest tests."
                )
        return environment.prepare(self._project, self._tests.dependencies, self._python, self._progress)
