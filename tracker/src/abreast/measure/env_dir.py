"""Gives `{env_dir}` in a build's commands the meaning that it has in asv.

There it is one folder, which holds the environment's programs, headers and libraries and also receives the
project. Here each build installs into a folder of its own, so the environment's files are linked into that.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from abreast.errors import AbreastError

_MENTION = re.compile(r"(?<!in-dir=)\{env_dir\}|\{env_dir\}/|ASV_ENV_DIR")
# Python's own files: a build's environment has those already, or reaches them through its import path.
_NOT_LINKED = re.compile(r"lib(64)?/python\d[^/]*|conda-meta|project|asv-build-cache")


def is_needed(*commands: str | Sequence[str] | None) -> bool:
    """Whether the commands do more with the folder than run in it."""
    return bool(_MENTION.search(repr(commands)))


def link(environment: Path, own: Path) -> dict[Path, int]:
    """Link each file that `own` lacks. Returns the linked files with their times of modification.

    Folders are made, not linked, so that the files which a command adds stay in this build.
    """
    linked = {}
    for parent, folders, names in os.walk(environment):
        inside = Path(parent).relative_to(environment)
        folders[:] = [name for name in folders if not _NOT_LINKED.fullmatch((inside / name).as_posix())]
        (own / inside).mkdir(exist_ok=True)
        for name in folders:
            if Path(parent, name).is_symlink() and not os.path.lexists(own / inside / name):
                (own / inside / name).symlink_to(Path(parent, name).readlink())
        for name in names if inside.parts else ():
            if (file := Path(parent, name)).exists() and not os.path.lexists(own / inside / name):
                (own / inside / name).symlink_to(file)
                linked[file] = file.stat().st_mtime_ns
    return linked


def check_unchanged(linked: dict[Path, int], environment: Path) -> None:
    """A command that writes through a link changes the file for every build, so both sides would share it."""
    for file, modified in linked.items():
        if file.exists() and file.stat().st_mtime_ns != modified:
            raise AbreastError(
                f"a build or install command overwrote {file}, which all revisions share.\n"
                f"If `asv run` installed the project there, delete {environment} and run this again. "
                "Otherwise make the command remove the file before it writes it."
            )
