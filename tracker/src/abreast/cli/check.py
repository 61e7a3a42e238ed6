"""`abreast check`."""

from typing import Annotated

import typer

from abreast.cli import options, output
from abreast.commands.check import run
from abreast.errors import AbreastError
from abreast.measure.session import Session
from abreast.project.project import Project
from abreast.render import check_text
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of


def check(
    bench: options.BenchOption = None,
    budget: Annotated[
        float,
        typer.Option(
            parser=lambda text: options.seconds(text, least=0),
            metavar="SECONDS",
            help="The time limit for measuring this machine's noise; 0 skips that step. Every case is "
            "checked for mistakes, whatever the limit.",
        ),
    ] = run.BUDGET,
    json_file: options.JsonOption = None,
    jobs: options.JobsOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Find mistakes that make benchmarks misleading.

    This runs the working tree's benchmarks and looks for mistakes such as a cached result, an input that
    the call modifies, or unseeded random data. It also estimates the smallest change that this machine can
    detect.

    Exit status: 0 if no problem was found; 1 if a case has a problem; 2 if nothing could be checked.
    """
    output.check_writable(json_file)
    project = Project.load(config, pytest)
    with (
        showing_progress() as progress,
        Session.open(project, suite_of(project, python, progress), progress, jobs) as session,
    ):
        result = run.check(session, bench or (), budget)
    with output.saving(result, json_file):
        check_text.show(result, output.given(python=python, pytest=pytest, config=config))
    if result.exit_status == 2:
        raise AbreastError("nothing was checked: every case was skipped, for the reasons above.")
    raise typer.Exit(result.exit_status)
