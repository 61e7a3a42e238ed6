"""The `abreast` command. It imports little, so that an interruption or a crash is handled from the very start."""

import contextlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.errors import AbreastError, crash_message


def main() -> None:
    with guarded():
        _discard_earlier_results(sys.argv[1:])
        from abreast.cli import application

        application.run(sys.argv[1:])


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Status 1 means "slower", so nothing else may end with it: an error or a crash is 2, and Ctrl-C is 130."""
    try:
        # A cancelled job still reports what it has.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (AbreastError, OSError) as error:
        _fail(str(error))
    except Exception as error:
        traceback.print_exc()
        _fail(crash_message(error))


def _fail(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"abreast: {message}", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # Python would flush it again as it ends, and exit with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(2)


def _discard_earlier_results(arguments: Sequence[str]) -> None:
    """However this run ends, a file that it was to write must not be left saying that an earlier run passed."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if {"-h", "--help"}.intersection(words):
        return
    paths = [Path(word).resolve() for word in words]
    for option, word, path in zip(words, words[1:], paths[1:], strict=False):
        is_stream, is_input = word.startswith(("/dev/", "/proc/")), paths.count(path) > 1
        if option == "--json" and not is_stream and not is_input:
            with contextlib.suppress(OSError):  # The command itself says why it cannot write there.
                if path.is_file():
                    path.unlink()
