"""Reports and runs on disk: versioned JSON, written whole or not at all."""

import contextlib
import io
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from abreast.errors import AbreastError
from abreast.model import Report, Run

if sys.platform != "win32":
    import fcntl

FORMAT = 1
LARGEST_FILE = 256_000_000

Stored = TypeVar("Stored", Report, Run)


class NewerFormatError(AbreastError):
    pass


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that an interruption leaves the old one whole."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            path.write_text(text, encoding="utf-8")
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with _partial_in(path.parent) as partial:
            with partial.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise AbreastError(f"cannot write {path}: {error.strerror}.") from None


@contextlib.contextmanager
def _partial_in(folder: Path) -> Iterator[Path]:
    """A name to write under. What killed writers left in the folder is deleted first."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # Tidying is no reason to fail, on a disk without locks.
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                # Each live writer holds a shared lock on the folder, so an exclusive lock shows that there is none.
                with contextlib.suppress(OSError):
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    for abandoned in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
                        abandoned.unlink()
                for _ in range(100):  # The wait is limited, since `flock FOLDER abreast ...` never lets go.
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        break
                    time.sleep(0.01)
        partial = folder / f".{uuid.uuid4().hex}.partial"
        stack.callback(partial.unlink, missing_ok=True)
        yield partial


def check_writable(path: Path) -> None:
    """Refuse now what would fail after minutes of measuring."""
    writable = not path.exists() or (not path.is_dir() and os.access(path, os.W_OK))
    if path.is_file() or not path.exists():  # It is replaced, where /dev/stdout is written in place.
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        writable &= nearest.is_dir() and os.access(nearest, os.W_OK)
    if not writable:
        raise AbreastError(f"cannot write {path}: it is a folder, or its folder cannot be written to.")


def make_ignored(folder: Path) -> None:
    """Make a folder for work that git must never see."""
    write_text(folder / ".gitignore", "*\n")


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    try:
        with path.open("rb") as file:
            # A pipe reports no size, so what is read is limited too.
            if path.stat().st_size > limit or len(data := file.read(limit + 1)) > limit:
                raise AbreastError(f"{path} is larger than the limit of {limit / 1e6:g} MB.")
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except OSError as error:
        raise AbreastError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise AbreastError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}{': ' if place else ''}{problem['msg'].removeprefix('Value error, ')}"


def load(kind: type[Stored], path: Path, limit: int = LARGEST_FILE) -> Stored:
    text = read_text(path, limit)
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        found = next((e["input"] for e in error.errors() if e["loc"] == ("format",)), None)
        if isinstance(found, int) and found > FORMAT:
            raise NewerFormatError(
                f"{path} has format {found}, and this abreast reads up to format {FORMAT}. Upgrade abreast."
            ) from None
        raise AbreastError(
            f"{path} is not an abreast {kind.__name__.lower()}: {first_problem(error)}"
        ) from None


def save_report(report: Report, path: Path) -> None:
    write_text(path, report.model_dump_json(indent=1) + "\n")


def save_run(run: Run, results: Path) -> Path:
    """Add a run under a name of its own, so that jobs which record at once never collide."""
    # Not .json: asv parses every such file under its results folder.
    path = results / "abreast" / f"{run.revision.commit[:12]}-{uuid.uuid4().hex[:8]}.run"
    # `format` and `threshold` are always written: a file must not change meaning if a default does.
    fields = {
        "format": FORMAT,
        "threshold": run.threshold,
        **run.model_dump(mode="json", exclude_defaults=True),
    }
    write_text(path, json.dumps(fields, separators=(",", ":"), allow_nan=False) + "\n")
    return path


def run_files(results: Path) -> list[Path]:
    return sorted((results / "abreast").glob("*.run"))
