"""The `abreast` command."""

import signal
import sys
from collections.abc import Callable

import typer

from abreast.cli.accept import accept
from abreast.cli.bisect import bisect
from abreast.cli.check import check
from abreast.cli.compare import compare, merge
from abreast.cli.explain import explain
from abreast.cli.github import comment, deepen, pull_results, push_results
from abreast.cli.history import history
from abreast.cli.publish import publish
from abreast.cli.record import record
from abreast.cli.run import run
from abreast.errors import AbreastError

app = typer.Typer(
    help="Paired benchmark comparisons and history for asv projects.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS: list[Callable[..., None]] = [
    compare,
    merge,
    run,
    record,
    history,
    publish,
    bisect,
    explain,
    check,
    accept,
    comment,
    deepen,
    pull_results,
    push_results,
]
for command in COMMANDS:
    app.command()(command)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled job still reports what it has.
    try:
        app()
    except (AbreastError, OSError) as error:
        print(f"abreast: {error}", file=sys.stderr)
        sys.exit(2)
