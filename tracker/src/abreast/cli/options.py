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
        raise typer.BadParameter(f"{text!r} is too short: give at least {least:g} seconds")
    return found


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The project's asv.conf.json or pyproject.toml. Default: the nearest one in or above the "
        "current folder, or else the only asv.conf.json in the repository.",
    ),
]
PytestOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--pytest",
        metavar="PATH",
        help="A file or folder of pytest benchmarks, to use instead of an asv suite. Can be repeated.",
    ),
]
BenchOption = Annotated[
    list[str] | None,
    typer.Option(
        "-b",
        "--bench",
        metavar="REGEX",
        help="Select cases by a regex, or by a name as `abreast list` prints it. Can be repeated. Default: every case.",
    ),
]
PythonOption = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="VERSION",
        help="The Python to measure with: a version, an interpreter's path, an asv environment's name, or "
        "`same` for the current interpreter and its packages.",
    ),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        parser=percentage,
        metavar="PERCENT",
        help="The smallest change to report. Default: the `threshold` setting, or 3%.",
    ),
]
BudgetOption = Annotated[
    float | None,
    typer.Option(
        parser=seconds,
        metavar="SECONDS",
        help="The time limit for measuring, not counting builds. Default: the `budget` setting, or a limit "
        "that grows with the suite.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MOST_JOBS,
        metavar="N",
        help="How many pairs of processes measure at the same time. Default: the `jobs` setting, or one for "
        "each physical core.",
    ),
]
JsonOption = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Also write the result to this file as JSON.")
]
MarkdownOption = Annotated[
    Path | None,
    typer.Option("--markdown", metavar="FILE", help="Also write the result to this file as Markdown."),
]
ResultsOption = Annotated[
    Path | None,
    typer.Option(
        "--results",
        metavar="DIR",
        help="The results folder, which asv can share. Default: the config's results_dir.",
    ),
]
BaseArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="BASE",
        help="The revision to compare against. A branch name means the merge-base with that branch. `@last` "
        "means the head of the previous comparison, including its uncommitted edits. Default: the "
        "configured branch.",
    ),
]
HEAD_HELP = "The revision to measure. Default: the working tree, including uncommitted edits."
HeadArgument = Annotated[
    str | None,
    typer.Argument(metavar="HEAD", help=HEAD_HELP),
]
ExplainOption = Annotated[
    bool,
    typer.Option(
        "--explain", help="Also profile the worst slowdown, and report the lines that gained the most time."
    ),
]
