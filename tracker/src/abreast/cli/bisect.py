"""`abreast bisect`."""

from typing import Annotated

import typer

from abreast.cli import options, output
from abreast.commands.bisect import run
from abreast.errors import INTERRUPTED
from abreast.project.project import Project
from abreast.render import bisect_text
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of
from abreast.summary import words


def bisect(
    good: Annotated[str, typer.Argument(help="A commit, tag or branch from before the slowdown.")],
    bad: Annotated[str, typer.Argument(help="A later one that has it.")],
    bench: Annotated[
        list[str],
        typer.Option(
            "-b", "--bench", metavar="CASE", help="A case's name, or a regex: the worst match is followed."
        ),
    ],
    threshold: options.ThresholdOption = None,
    budget: Annotated[
        float | None,
        typer.Option(parser=options.seconds, metavar="SECONDS", help="The most time for each comparison."),
    ] = None,
    json_file: options.JsonOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Find the commit that made a case slower. Run it again to carry on after an interruption.

    Exit status: 0 one commit is to blame; 1 the slowdown is spread over several, or hidden among commits
    that do not run; 2 there was nothing to search for.
    """
    output.check_writable(json_file)
    project = Project.load(config, pytest)
    with showing_progress() as progress:
        found = run.bisect(
            project,
            suite_of(project, python, progress),
            run.Request(good, bad, bench, threshold, budget, python),
            progress,
        )
    given = output.given(
        python=python, threshold=threshold and words.setting(threshold), pytest=pytest, config=config
    )
    with output.saving(found, json_file):
        if found.error:
            typer.echo(f"abreast: {found.error}", err=True)
        else:
            bisect_text.show(found, given)
    raise typer.Exit(130 if found.error == INTERRUPTED else found.exit_status)
