"""`abreast list`."""

import typer

from abreast import case_names
from abreast.cli import options
from abreast.errors import FaultKind
from abreast.measure.session import Session
from abreast.project.project import Project
from abreast.render import terminal
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of


def list_cases(
    bench: options.BenchOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """List the cases in the working tree.

    Each line is one case's name, in the form that -b accepts.

    Exit status: 0 if the cases were listed; 2 if no case matches, or if a module cannot be imported, so
    that cases may be missing.
    """
    project = Project.load(config, pytest)
    with (
        showing_progress() as progress,
        Session.open(project, suite_of(project, python, progress), progress) as session,
        session.sides(project.working_tree, project.working_tree) as sides,
    ):
        listing = sides.head.listing
        cases = [case for case in sides.cases if case.name in listing.specs]
    for module, fault in listing.broken.items():
        typer.echo(
            f"abreast: {module} {fault.kind.value} on import: {sides.shorten_paths(fault.reason)}", err=True
        )
    incomplete = any(fault.kind is not FaultKind.SKIP for fault in listing.broken.values())
    chosen = (case_names.select if incomplete else case_names.require)(cases, bench or ())
    if chosen:
        terminal.say("\n".join(case.name for case in chosen))
    raise typer.Exit(2 if incomplete else 0)
