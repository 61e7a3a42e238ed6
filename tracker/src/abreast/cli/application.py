"""The commands of `abreast`, and the options that they all have."""

import importlib
from collections.abc import Iterable
from importlib import metadata
from typing import Annotated

import typer

from abreast.errors import AbreastError

# Each command, and the module of this package that has its function.
COMMANDS = {
    "compare": "compare",
    "merge": "compare",
    "run": "run",
    "list": "listing",
    "record": "record",
    "history": "history",
    "publish": "publish",
    "explain": "explain",
    "bisect": "bisect",
    "check": "check",
    "accept": "accept",
    "comment": "github",
    "deepen": "github",
    "pull-results": "github",
    "push-results": "github",
    "deploy-pages": "github",
}


def _show_version(asked: bool) -> None:
    if not asked:
        return
    try:
        print(f"abreast {metadata.version('abreast')}")
    except metadata.PackageNotFoundError:
        raise AbreastError("this copy is not installed, so it has no version. Install it with pip.") from None
    raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Compare the speed of two revisions, and track it over time, for asv and pytest benchmarks.

    The two revisions take turns on the same machine, so that its noise affects both alike. A case is one
    benchmark with one combination of its parameters. A pair is one measurement of a case on both revisions.
    """


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_common_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = importlib.import_module(f"abreast.cli.{COMMANDS[name]}")
        app.command(name)(getattr(module, "list_cases" if name == "list" else name.replace("-", "_")))
    return app


def run(arguments: list[str]) -> None:
    # A command starts sooner without the imports of all the others.
    app = application([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)
    try:
        app(arguments)
    except SystemExit as end:
        # typer and rich exit with 1 when the output's reader has gone, and to us 1 means "slower".
        if end.code == 1 and isinstance(end.__context__, BrokenPipeError):
            raise end.__context__ from None
        raise
