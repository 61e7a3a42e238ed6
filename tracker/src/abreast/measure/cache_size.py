"""Keeps the cache of builds within a size, by deleting what has gone unused for longest."""

import json
import os
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

_MOST_BUILDS = 16
_MOST_BYTES = {"builds": 2e9, "dependencies": 4e9, "environments": 4e9}


def prune(cache: Path, in_use: Container[Path]) -> None:
    """The folders in `in_use` stay whatever their size. Using a folder must update its time of modification."""
    for kind, most_bytes in _MOST_BYTES.items():
        total = 0
        newest_first = sorted(cache.glob(f"{kind}/*"), key=lambda folder: -folder.stat().st_mtime)
        for place, folder in enumerate(newest_first):
            total += _size(folder)
            if folder not in in_use and (place >= _MOST_BUILDS or total > most_bytes):
                shutil.rmtree(folder, ignore_errors=True)


def _size(folder: Path) -> int:
    with suppress(
        OSError, ValueError, AttributeError, TypeError
    ):  # A seal has the sizes, which saves a walk.
        return int(sum(json.loads((folder / "seal.json").read_bytes()).values()))
    return sum(Path(parent, name).lstat().st_size for parent, _, names in os.walk(folder) for name in names)
