"""Finds the tool that an asv config's `environment_type` names, or says how to get it."""

import os
import re
import shutil
import sysconfig
from typing import Any

from asv import environment, util

from abreast.errors import AbreastError

CONDA_TYPES = ("conda", "mamba", "rattler")
_PACKAGES = {"uv": "uv", "rattler": "py-rattler", "conda": "py-rattler", "mamba": "py-rattler"}
# All three install the same packages. asv itself has no "mamba" any more, unless a plugin adds it.
_SUBSTITUTES = {"conda": ["rattler"], "mamba": ["rattler", "conda"]}


def choose_tool(conf: Any) -> list[str]:
    """Set `conf.environment_type` to a tool that is here. Returns a note if it is not the configured one."""
    wanted = conf.environment_type
    if _is_available(wanted):
        return []
    substitute = next(filter(_is_available, _SUBSTITUTES.get(wanted, [])), None)
    if substitute is None:
        raise AbreastError(f'"environment_type" is {wanted!r}, {_remedy(wanted)}')
    conf.environment_type = substitute
    if "conda-forge" not in conf.conda_channels:  # asv adds this channel for conda, but not for rattler.
        conf.conda_channels.append("conda-forge")
    for rule in (*conf.include, *conf.exclude):
        if re.fullmatch(rule.get("environment_type") or "", wanted):
            rule["environment_type"] = substitute
    return [f"{wanted} is not available, so {substitute} makes the environment."]


def _remedy(wanted: str) -> str:
    if wanted not in _PACKAGES:
        return "which asv does not know.\nUse virtualenv, uv, rattler or conda, or install the plugin for it."
    package = _PACKAGES[wanted]
    return (
        f"and {'neither conda nor py-rattler is' if wanted in _SUBSTITUTES else f'{package} is not'} "
        f"installed.\nRun `pip install {package}` in abreast's environment, or install abreast with its "
        "`envs` extra. Or use `--python same` to measure with this interpreter's packages."
    )


def _is_available(tool: str) -> bool:
    if tool == "conda":
        return bool(shutil.which(os.environ.get("CONDA_EXE", "conda")))
    if tool == "uv":
        # asv looks only on the PATH, which lacks abreast's own environment unless that is activated.
        scripts = sysconfig.get_path("scripts")
        if not shutil.which("uv") and shutil.which("uv", path=scripts):
            os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), scripts])
        return bool(shutil.which("uv"))
    return any(kind.tool_name == tool for kind in util.iter_subclasses(environment.Environment))
