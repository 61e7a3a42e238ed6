"""What the commands that measure do with their results."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from abreast import store
from abreast.model import Record


def check_writable(*files: Path | None) -> None:
    for file in filter(None, files):
        store.check_writable(file)


@contextlib.contextmanager
def saving(found: Record, json_file: Path | None) -> Iterator[None]:
    """Write the JSON after the block has shown the result, even if showing it fails, as on a closed pipe."""
    try:
        yield
    finally:
        if json_file:
            store.write_text(json_file, found.model_dump_json(indent=1) + "\n")


def given(**options: object) -> list[str]:
    """The options that were given, as words for a follow-up command."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in options.items() if value}
    return [word for name, values in lists.items() for value in values for word in (f"--{name}", str(value))]
