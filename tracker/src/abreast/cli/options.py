"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from abreast.project.settings import MOST_JOBS, parse_percent, parse_seconds


def percentage(text: str) -> float:
    try:
        return parse_percent(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def seconds(text: str, least: float = 0.001) -> float:
    try:
        found = parse_seconds(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if found < least:
        raise typer.BadParameter(f"{text!r} leaves no time: give at least {least:g} seconds")
    return found


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="asv.conf.json or pyproject.toml. Default: the nearest, or the repository's only one.",
    ),
]
PytestOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--pytest",
        metavar="PATH",
        help="A file or folder of pytest benchmarks, in place of an asv suite. Repeatable.",
    ),
]
BenchOption = Annotated[
    list[str] | None,
    typer.Option("-b", "--bench", metavar="REGEX", help="A regex, or a case's name as printed. Repeatable."),
]
PythonOption = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="VERSION",
        help="`same` uses this interpreter's packages. Or a Python version, an interpreter, or an asv environment's name.",
    ),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option(parser=percentage, metavar="PERCENT", help="The smallest change that counts. Default: 3%."),
]
BudgetOption = Annotated[
    float | None,
    typer.Option(
        parser=seconds,
        metavar="SECONDS",
        help="The most time for measuring, builds aside. Default: by the suite's size.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MOST_JOBS,
        metavar="N",
        help="How many pairs run at once. Default: one for each physical core.",
    ),
]
JsonOption = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the result as JSON.")]
MarkdownOption = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Write the result as Markdown.")
]
ResultsOption = Annotated[
    Path | None,
    typer.Option(
        "--results", metavar="DIR", help="An asv results folder. Default: the config's results_dir."
    ),
]
BaseArgument = Annotated[
    str | None,
    typer.Argument(
        help="A commit or tag, or a branch for the merge-base with it. Default: the configured branch. "
        "`@last` is the head of the latest comparison, with its edits."
    ),
]
HeadArgument = Annotated[
    str | None, typer.Argument(help="Default: the working tree, uncommitted edits included.")
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="After the verdicts, profile the worst slowdown for its top lines.")
]
