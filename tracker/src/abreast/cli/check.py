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
            help="When to stop measuring noise. Every case is checked regardless.",
        ),
    ] = run.BUDGET,
    json_file: options.JsonOption = None,
    jobs: options.JobsOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Run the working tree's benchmarks, and say what would make their results misleading.

    Exit status: 0 sound; 1 a case has a fault; 2 nothing could be checked.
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
        raise AbreastError("nothing was checked: every case skips.")
    raise typer.Exit(result.exit_status)
