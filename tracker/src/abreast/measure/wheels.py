"""Tells the project's own wheel from those of its dependencies, which `pip wheel` leaves beside it."""

import re
import tomllib
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name


def own_wheel(folder: Path, source: Path, configured_name: str) -> Path | None:
    """The name in the config is only a title, such as "Toy Library", so the project's own metadata comes first."""
    wheels = sorted(folder.glob("*.whl"))
    if len(wheels) <= 1:
        return wheels[0] if wheels else None
    # Where only setup.py knows the name, the project's wheel is the one that no other requires.
    required = {
        canonicalize_name(re.split(r"[^\w.-]", requirement)[0])
        for wheel in wheels
        for requirement in requirements(wheel)
    }
    for names in (
        {declared_name(source)},
        {canonicalize_name(configured_name)},
        {*map(name_of, wheels)} - required,
    ):
        if len(found := [wheel for wheel in wheels if name_of(wheel) in names]) == 1:
            return found[0]
    return None


def name_of(wheel: Path) -> str:
    return canonicalize_name(wheel.name.partition("-")[0])


def requirements(wheel: Path) -> list[str]:
    """Without those of its extras."""
    with zipfile.ZipFile(wheel) as archive:
        info = next(path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
        listed = metadata.PathDistribution(info).requires or []
    return sorted(text for text in listed if not re.search(r"\bextra\s*==", text))


def declared_name(source: Path) -> str:
    """The name in pyproject.toml, or "" if there is none."""
    with suppress(OSError, ValueError, KeyError):
        table = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))
        return canonicalize_name((table.get("project") or table["tool"]["poetry"])["name"])
    return ""
