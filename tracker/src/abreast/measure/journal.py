"""The samples of an unfinished comparison, so that running it again carries on from there."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from abreast.trial import Reading

_LIFE = 6 * 3600


class Journal:
    def __init__(self, folder: Path, key: str) -> None:
        folder.mkdir(exist_ok=True)
        for old in folder.iterdir():
            if time.time() - old.stat().st_mtime > _LIFE:
                old.unlink()
        self._path = folder / key
        self._path.touch()

    def replay(self) -> Iterator[tuple[str, Reading, Reading]]:
        for line in self._path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):  # A line that was cut short.
                name, *sides = json.loads(line)
                base, head = (Reading(float(value), None, *rest) for value, *rest in sides)
                yield str(name), base, head

    def add(self, name: str, base: Reading, head: Reading) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(
                "\n" + json.dumps([name, *([r.value, r.flops, r.bytes, r.mean] for r in (base, head))])
            )

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
