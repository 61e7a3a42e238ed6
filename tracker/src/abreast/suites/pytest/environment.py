"""The environment that a pytest suite runs in: an interpreter as it is, or a new one with the test dependencies."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.interfaces import Environment
from abreast.suites.pytest import requirements

_RUNNER = "pytest"


def prepare(
    project: Project, dependencies: Sequence[str] | None, python: str | None, progress: Progress
) -> Environment:
    if python == "same" or (python and os.sep in python):
        executable = Path(sys.executable if python == "same" else python)
        if not executable.is_file():
            raise AbreastError(f"--python: there is no interpreter at {python}.")
        return Environment("existing", executable.absolute(), False, {}, {}, _RUNNER)
    wanted = requirements.for_tests(project, dependencies)
    name = f"virtualenv-py{python or f'{sys.version_info.major}.{sys.version_info.minor}'}"
    files = [store.read_text(project.path(word)) for word in wanted if word.endswith(".txt")]
    folder = project.path(project.config.env_dir) / case_names.digest([name, *wanted, *files])
    executable, finished = folder / "bin" / "python", folder / "finished"
    if not (finished.exists() and executable.exists()):
        progress.step("Installing the test dependencies")
        shutil.rmtree(folder, ignore_errors=True)
        _run(
            project,
            [sys.executable, "-m", "virtualenv", "--python", python or sys.executable, str(folder)],
            "Name an installed Python with --python, such as 3.12.",
        )
        _run(
            project,
            [str(executable), "-m", "pip", "install", "--disable-pip-version-check", *wanted],
            "Name the right group or extra as `test-dependencies` under [tool.abreast], or use `--python same`.",
        )
        finished.touch()
    return Environment(name, executable, True, {}, {}, _RUNNER)


def _run(project: Project, command: list[str], remedy: str) -> None:
    limit = project.config.install_timeout
    try:
        done = subprocess.run(
            command,
            cwd=project.file.parent,
            env={key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
            | {"PIP_USER": "false"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=limit,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise AbreastError(
            f"making the tests' environment took longer than install_timeout, {limit:g} s."
        ) from None
    if done.returncode:
        end = "".join(f"\n  {line}" for line in done.stdout.strip().splitlines()[-10:])
        raise AbreastError(f"cannot make the tests' environment: {command[2]} failed.{end}\n{remedy}")
