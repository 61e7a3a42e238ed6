"""Finds the file that configures the project around the current folder."""

import os
from pathlib import Path

from abreast.errors import NoProjectError
from abreast.project.git import GitError, Repository

_ASV_NAMES = ("asv.conf.json", "asv.conf.jsonc")


def find_config() -> Path:
    """The nearest config in or above the current folder, or else the only one in the repository's subfolders."""
    here = Path.cwd()
    nearby = (folder / name for folder in (here, *here.parents) for name in _ASV_NAMES)
    if found := next((path for path in nearby if path.is_file()), None) or _in_subfolder(here):
        return found
    raise NoProjectError(
        f"no asv.conf.json in {here}, above it, or elsewhere in its repository.\n"
        "Run this in an asv project, or name its config with --config."
    )


def _in_subfolder(here: Path) -> Path | None:
    """Only the least nested configs count: deeper ones are mostly examples, or the data of tests."""
    try:
        repository = Repository.around(here)
        patterns = [f"*/{name}" for name in _ASV_NAMES]
        listed = repository.run(
            "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns
        )
    except GitError:
        return None
    files = [repository.root / name for name in sorted(set(listed.split("\0")))]
    files = [file for file in files if file.is_file()]
    files = [file for file in files if len(file.parts) == min(len(other.parts) for other in files)]
    if len({file.parent for file in files}) > 1:
        names = "".join(f"\n  {os.path.relpath(file)}" for file in files)
        raise NoProjectError(f"this repository has several asv configs. Choose one with --config:{names}")
    return files[0] if files else None
