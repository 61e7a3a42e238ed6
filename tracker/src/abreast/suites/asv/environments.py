"""The environments of an asv config's matrix, as asv itself makes them."""

import contextlib
import io
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import config, environment, util
from asv.plugin_manager import plugin_manager

from abreast.errors import AbreastError
from abreast.project.project import Project
from abreast.suites.interfaces import Environment

_MOST_ENVIRONMENTS = 10_000
_OUR_PLUGIN = ".abreast.asv_plugin"
_RUNNER = "asv-runner"


def prepare(
    project: Project, raw: Mapping[str, Any], python: str | None, specs: Sequence[str] = ()
) -> Environment:
    """The environment that `python` picks from the config `raw`, created if need be."""
    with _asv(project) as output:
        conf = _config(project, raw)
        if python == "same" or (python is None and conf.environment_type == "existing"):
            return _existing(conf, sys.executable)
        if python and os.sep in python:
            return _existing(conf, python)
        if python and re.fullmatch(r"(pypy)?[\d.]+", python):
            conf.pythons, conf.include, python = [python], [], None
        found = _matrix(conf, specs)
        chosen = next((env for env in found if python in (None, env.name)), None)
        if chosen is None and raw != project.raw:
            # This side has a matrix of its own, so its names differ. The same place in it is the nearest match.
            names = [env.name for env in _matrix(_config(project, project.raw), specs)]
            chosen = found[min(names.index(python), len(found) - 1)] if found and python in names else None
        if chosen is None:
            known = "".join(f"\n  {env.name}" for env in found) or " ".join(output.getvalue().split())
            raise AbreastError(
                f"no asv environment {f'is called {python!r}. There are:' if python else 'can be made here:'} "
                f"{known}\nUse `--python same` to measure over this interpreter's packages."
            )
        chosen.create()
        others = tuple(env.name for env in found if env is not chosen and python is None)
        executable = Path(chosen.find_executable("python"))
        return Environment(
            chosen.name, executable, True, chosen.build_env_vars, chosen.env_vars, _RUNNER, others
        )


def _config(project: Project, raw: Mapping[str, Any]) -> Any:
    conf = config.Config.from_json({**raw, "env_dir": str(project.path(project.config.env_dir))})
    conf.install_timeout = project.config.install_timeout
    conf.environment_type = conf.environment_type or "virtualenv"
    return conf


def _matrix(conf: Any, specs: Sequence[str]) -> list[Any]:
    for plugin in conf.plugins:
        if plugin != _OUR_PLUGIN:  # It changes asv's own commands, and none of those runs here.
            plugin_manager.import_plugin(plugin)
    _check_matrix(conf)
    return list(environment.get_environments(conf, specs))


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
    """An interpreter as it is, with the variables of the matrix's first entry."""
    if not Path(python).is_file():
        raise AbreastError(f"--python: there is no interpreter at {python}.")
    first: dict[Any, str] = next(environment.iter_matrix("virtualenv", ["same"], conf, True))
    build, run = (
        {key: v for (tag, key), v in first.items() if tag in tags}
        for tags in (["env"], ["env", "env_nobuild"])
    )
    for key, value in run.items():
        _check_text(key, value)
    return Environment("existing", Path(python).absolute(), False, build, run, _RUNNER)


@contextlib.contextmanager
def _asv(project: Project) -> Iterator[io.StringIO]:
    """asv works from the config's folder, and logs to standard output."""
    output = io.StringIO()
    try:
        with contextlib.chdir(project.file.parent), contextlib.redirect_stdout(output):
            yield output
    except (util.UserError, util.ProcessError, environment.EnvironmentUnavailable) as error:
        end = "\n".join(output.getvalue().strip().splitlines()[-15:])
        raise AbreastError(f"asv could not make the environment: {error}\n{end}".strip()) from None
    except (TypeError, ValueError, AttributeError, ImportError) as error:
        raise AbreastError(f"asv cannot use {project.file}: {error}") from None
