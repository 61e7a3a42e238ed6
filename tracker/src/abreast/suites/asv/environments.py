"""The environments of an asv config's matrix, as asv itself makes them."""

import contextlib
import copy
import io
import itertools
import math
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from asv import config, environment, util
from asv.plugin_manager import plugin_manager
from packaging.requirements import Requirement

from abreast import store
from abreast.errors import AbreastError
from abreast.project.project import Project
from abreast.suites.asv.environment_files import EnvironmentFiles
from abreast.suites.asv.environment_pythons import THIS_PYTHON, follow_project, why_unusable
from abreast.suites.asv.environment_tools import CONDA_TYPES, choose_tool
from abreast.suites.interfaces import Environment

_MOST_ENVIRONMENTS = 10_000
_MOST_NAMED = 8
_OUR_PLUGIN = ".abreast.asv_plugin"
_RUNNER = "asv-runner"
_MADE_FROM = "abreast-files"  # In an environment's folder: the digest of the files that it was made from.
_USE_SAME = "`--python same` measures with this interpreter's packages."


def prepare(
    project: Project,
    raw: Mapping[str, Any],
    python: str | None,
    specs: Sequence[str] = (),
    files: EnvironmentFiles | None = None,
) -> Environment:
    """The environment that `python` picks from the config `raw`, created if need be. `files` defaults to the checkout's."""
    files = files or EnvironmentFiles.read(project, raw)
    with _asv(project):
        conf = _config(project, raw)
        if python == "same" or (python is None and conf.environment_type == "existing"):
            return _existing(conf, sys.executable)
        if python and os.sep in python:
            return _existing(conf, python)
        notes = []
        if python and re.fullmatch(r"(pypy)?[\d.]+", python):
            conf.pythons, conf.include, python = [python], [], None
        elif "pythons" not in raw and not specs and f"-py{THIS_PYTHON}" not in (python or ""):
            notes = follow_project(project, conf)
        found, passed_over = _matrix(conf, specs)
        chosen = found[_place_of(python, found, project, raw, specs)]
        others = tuple(env.name for env in found if env is not chosen and python is None)
        if files.revision is None and _is_current(chosen, files):
            _create(chosen)
            store.write_text(Path(chosen._path, _MADE_FROM), files.digest)
        else:
            chosen = _create_in_cache(project, conf, specs, chosen.name, files)
        # A conda environment, unlike a virtual one, would see the packages in the user's home folder.
        isolation = {"PYTHONNOUSERSITE": "True"} if chosen.tool_name in CONDA_TYPES else {}
        return Environment(
            chosen.name,
            Path(chosen.find_executable("python")),
            True,
            chosen.build_env_vars | isolation,
            chosen.env_vars | isolation,
            _RUNNER,
            others,
            (*notes, *passed_over),
        )


def _config(project: Project, raw: Mapping[str, Any]) -> Any:
    env_dir = str(project.path(project.config.env_dir))
    conf = config.Config.from_json(copy.deepcopy({**raw, "env_dir": env_dir}))  # asv edits its lists.
    conf.install_timeout = project.config.install_timeout
    conf.environment_type = conf.environment_type or "virtualenv"
    return conf


def _matrix(conf: Any, specs: Sequence[str]) -> tuple[list[Any], list[str]]:
    """The environments that can be used here, and notes on those that come earlier in the config and cannot."""
    for plugin in conf.plugins:
        if plugin != _OUR_PLUGIN:  # It changes asv's own commands, and none of those runs here.
            plugin_manager.import_plugin(plugin)
    _check_matrix(conf)
    notes = [] if specs else choose_tool(conf)
    found = list(environment.get_environments(conf, specs, verbose=False))
    problems = {}
    for version in dict.fromkeys([*([] if specs else conf.pythons), *(env.python for env in found)]):
        problems[version] = why_unusable(version, [env for env in found if env.python == version], conf)
    usable = [env for env in found if not problems[env.python]]
    if not usable:
        reasons = "".join(f"\n  Python {version}: {why}." for version, why in problems.items())
        raise AbreastError(
            f"no asv environment can be made here:{reasons or ' the config and options describe none.'}\n"
            f"Install one of the config's Pythons, or name another, as in `--python {THIS_PYTHON}`. {_USE_SAME}"
        )
    used = usable[0].python
    earlier = list(problems)[: list(problems).index(used)]
    return usable, notes + [f"Python {used} is used in place of {v}: {problems[v]}." for v in earlier]


def _place_of(
    name: str | None, found: Sequence[Any], project: Project, raw: Mapping[str, Any], specs: Sequence[str]
) -> int:
    """Which of the environments has that name. Without a name, the first."""
    names = [env.name for env in found]
    if name not in (None, *names) and raw != project.raw:
        # This side has a matrix of its own, so its names differ. The same place in it is the nearest match.
        names = [env.name for env in _matrix(_config(project, project.raw), specs)[0]]
    if name not in (None, *names):
        known = "".join(f"\n  {other}" for other in names)
        raise AbreastError(f"no asv environment is called {name!r}. There are:{known}\n{_USE_SAME}")
    return min(names.index(name), len(found) - 1) if name else 0


def _is_current(env: Any, files: EnvironmentFiles) -> bool:
    """Whether the environment in asv's own folder was made from these files, or is still to be made."""
    folder = Path(env._path)
    if not (folder / "asv-env-info.json").exists():
        return True
    if (folder / _MADE_FROM).exists():
        return store.read_text(folder / _MADE_FROM) == files.digest
    # asv made it, and kept no record of the files. Only the build's requirements can be checked.
    packages = [str(path) for path in folder.glob("lib/*/site-packages")]
    return not files.conda_files and all(
        any(
            wanted.specifier.contains(dist.version, prereleases=True)
            for dist in metadata.distributions(name=wanted.name, path=packages)
        )
        for wanted in map(Requirement, files.build_requires)
        if wanted.marker is None or wanted.marker.evaluate()
    )


def _create_in_cache(
    project: Project, conf: Any, specs: Sequence[str], name: str, files: EnvironmentFiles
) -> Any:
    """Make the environment in a folder that is named after the files, and leave asv's own as it is."""
    folder, here = project.cache / "environments" / files.digest, project.file.parent
    if files.revision and (inside := project.in_repository(here)):
        # asv reads the files from the current folder, and they may name others, so it needs a whole checkout.
        source = folder / "source"
        if not source.exists():
            shutil.rmtree(partial := folder / "partial", ignore_errors=True)
            project.repository.check_out(files.revision, partial)
            partial.rename(source)
        here = source / inside
        here.mkdir(parents=True, exist_ok=True)
    conf.env_dir = str(folder)
    with contextlib.chdir(here):
        found = environment.get_environments(conf, specs, verbose=False)
        chosen = next(env for env in found if env.name == name)
        _create(chosen)
    os.utime(folder)  # The cache drops what has gone unused for longest.
    return chosen


def _create(env: Any) -> None:
    try:
        env.create()
    except (util.UserError, util.ProcessError):
        raise
    except Exception as error:  # rattler has a class of its own for each kind of failure.
        raise util.UserError(f"{type(error).__name__}: {error}") from None


def _check_matrix(conf: Any) -> None:
    """Refuse values that would crash asv, and a matrix too large for it to list."""
    if not isinstance(conf.pythons, list):
        raise ValueError('"pythons" must be a list, such as ["3.12"].')
    axes = {"pythons": conf.pythons}
    for (tag, key), values in environment._parse_matrix(conf.matrix).items():
        axes[f"{tag}.{key}"] = values if isinstance(values, list) else [values]
    for key, values in axes.items():
        for value in filter(None, values):
            _check_text(key, value)
    if math.prod(len(values) or 1 for values in axes.values()) > _MOST_ENVIRONMENTS:
        raise ValueError(f"its matrix is past the limit of {_MOST_ENVIRONMENTS:,} environments.")


def _check_text(key: str, value: object) -> None:
    # Converting would turn the version 3.10 into 3.1.
    if not isinstance(value, str):
        raise ValueError(f"{key} has the value {value!r}, which must be text. Put it in quotes.")


def _existing(conf: Any, python: str) -> Environment:
    """An interpreter as it is, with the variables of one entry of the matrix.

    That is the first entry, unless this process's own variables agree better with another.
    """
    if not Path(python).is_file():
        raise AbreastError(f"--python: there is no interpreter at {python}.")
    matrix = environment.iter_matrix("virtualenv", ["same"], conf, True)
    entries = [
        {(tag, key): value for (tag, key), value in entry.items() if tag in ("env", "env_nobuild")}
        for entry in itertools.islice(matrix, _MOST_ENVIRONMENTS)
    ]
    chosen = max(entries, key=lambda entry: sum(os.environ.get(key) == v for (_, key), v in entry.items()))
    build = {key: value for (tag, key), value in chosen.items() if tag == "env"}
    run = {key: value for (_, key), value in chosen.items()}
    for key, value in run.items():
        _check_text(key, value)
    others = list(dict.fromkeys(f"{k[1]}={v}" for e in entries for k, v in e.items() if chosen.get(k) != v))
    notes = []
    if others:
        used = " ".join(f"{key}={value}" for key, value in run.items()) or "none of the matrix's variables"
        named = ", ".join(others[:_MOST_NAMED]) + ", ..." * (len(others) > _MOST_NAMED)
        notes = [f"Measured with {used} only. To measure another value, set it in the shell: {named}."]
    return Environment("existing", Path(python).absolute(), False, build, run, _RUNNER, notes=tuple(notes))


@contextlib.contextmanager
def _asv(project: Project) -> Iterator[None]:
    """asv works from the config's folder, and logs to standard output."""
    output = io.StringIO()
    try:
        with contextlib.chdir(project.file.parent), contextlib.redirect_stdout(output):
            yield
    except (util.UserError, util.ProcessError, environment.EnvironmentUnavailable) as error:
        end = "\n".join(output.getvalue().strip().splitlines()[-15:])
        raise AbreastError(f"asv could not make the environment: {error}\n{end}".strip()) from None
    except tomllib.TOMLDecodeError as error:  # asv reads the build's requirements from it.
        raise AbreastError(f"pyproject.toml is not valid TOML: {error}.") from None
    except (TypeError, ValueError, AttributeError, ImportError) as error:
        raise AbreastError(f"asv cannot use {project.file}: {error}") from None
