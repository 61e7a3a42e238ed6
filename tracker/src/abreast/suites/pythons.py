"""Which Pythons the worker runs on."""

import re

OLDEST = (3, 9)
NEWEST = (3, 14)
"""The newest that the worker is tested on. A later one is not refused."""


def why_unsupported(version: str) -> str | None:
    """`version` is written as in an asv config, such as "3.12" or "pypy3.10"."""
    if version.startswith("pypy"):
        return "abreast measures on CPython only, not on PyPy"
    numbers = re.match(r"(\d+)(?:\.(\d+))?", version)
    if numbers and (int(numbers[1]), int(numbers[2] or OLDEST[1])) < OLDEST:
        return f"abreast needs Python {OLDEST[0]}.{OLDEST[1]} or later"
    return None
