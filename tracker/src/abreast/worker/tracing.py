"""Notes which functions a call runs."""

from __future__ import annotations

import cProfile
from collections.abc import Callable
from typing import Any

from . import imports


def traced(call: Callable[[], Any]) -> tuple[Any, dict[Any, int]]:
    """The call's result, and how often it ran each function. A native one is a name, any other a code object."""
    profile = cProfile.Profile()
    result = profile.runcall(call)
    return result, {entry.code: entry.callcount for entry in profile.getstats()}


def own_code(counts: dict[Any, int]) -> dict[str, list[Any]]:
    """The build's own functions among these, as (file within the build, line), and all native ones."""
    folder = imports.own_folder() + "/"
    codes = [code for code in counts if not isinstance(code, str) and code.co_filename.startswith(folder)]
    return {
        "functions": [(code.co_filename[len(folder) :], code.co_firstlineno) for code in codes],
        "native": [code for code in counts if isinstance(code, str)],
    }
