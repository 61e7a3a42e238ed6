"""`abreast run`."""

from typing import Annotated

import typer

from abreast.cli import options, output
from abreast.commands.run import measure
from abreast.errors import AbreastError
from abreast.measure.session import Session
from abreast.project.project import Project
from abreast.render import run_table
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of


def run(
    revision: Annotated[str | None, typer.Argument(metavar="REVISION", help=options.HEAD_HELP)] = None,
    bench: options.BenchOption = None,
    ratio: Annotated[
        str,
        typer.Option(
            metavar="NAME=VALUE,...",
            help="Report the ratio between two sets of parameter values. This is the numerator, such as "
            "dtype=float16,device=cuda. It needs --over.",
        ),
    ] = "",
    over: Annotated[
        str,
        typer.Option(
            metavar="NAME=VALUE,...", help="The denominator of --ratio, such as dtype=float32,device=cpu."
        ),
    ] = "",
    json_file: options.JsonOption = None,
    jobs: options.JobsOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Measure one revision, without comparing it.

    This prints each case's value, and its GFLOPS if the benchmark declares its work. Nothing is added to
    the history.

    Exit status: 0 if the cases were measured; 2 if nothing could be measured; 3 if a case failed.
    """
    if bool(ratio) != bool(over):
        raise typer.BadParameter("--ratio and --over go together: give both, or neither.")
    top, bottom = _values(ratio), _values(over)
    output.check_writable(json_file)
    project = Project.load(config, pytest)
    chosen = project.repository.revision(revision) if revision else project.working_tree
    with (
        showing_progress() as progress,
        Session.open(project, suite_of(project, python, progress), progress, jobs) as session,
    ):
        found = measure(session, chosen, bench or (), top, bottom)
    with output.saving(found, json_file):
        run_table.show(found)
    if any(row.failed for row in found.cases):
        raise typer.Exit(3)
    if all(row.value is None for row in found.cases):
        raise AbreastError("nothing was measured: every case was skipped, for the reasons above.")
    if top and not found.ratios:
        raise AbreastError(
            "no ratio could be measured: in each one, a case was skipped or its value was not above zero."
        )


def _values(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE, or several of those with commas between.")
    return {name.strip(): value.strip() for name, _, value in parts}
