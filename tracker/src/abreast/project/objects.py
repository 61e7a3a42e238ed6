"""A folder of git objects in the cache, for uncommitted edits. The user's repository never receives them."""

import contextlib
from pathlib import Path

from abreast import store

_MOST_BYTES = 200_000_000


def make_ready(folder: Path) -> None:
    """Create the folder, and delete its least recently written objects where it has grown past its limit."""
    if not folder.is_dir():
        store.make_ignored(folder)
    total = 0
    with contextlib.suppress(FileNotFoundError):  # Another command is tidying it too.
        files = {file: file.stat() for file in folder.glob("??/*")}
        for file in sorted(files, key=lambda file: -files[file].st_mtime):
            total += files[file].st_size
            if total > _MOST_BYTES:
                file.unlink()
