"""The samples of an unfinished comparison, so that running it again carries on from there."""

import json
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from abreast.stats.readings import Reading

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
            sample = line.partition(b" ")[2]
            if sample and line == _checked(sample):  # Damage may leave valid JSON, with another number in it.
                name, *sides = json.loads(sample)
                base, head = (Reading(value, None, *rest) for value, *rest in sides)
                yield name, base, head

    def add(self, name: str, base: Reading, head: Reading) -> None:
        sample = json.dumps(
            [name, *([r.value, r.flops, r.bytes, r.mean, r.first, r.calls, r.long] for r in (base, head))]
        )
        with self._path.open("ab") as file:
            file.write(
                b"\n" + _checked(sample.encode())
            )  # The newline comes first, in case the last line was cut short.

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


def _checked(sample: bytes) -> bytes:
    return b"%08x %b" % (zlib.crc32(sample), sample)
