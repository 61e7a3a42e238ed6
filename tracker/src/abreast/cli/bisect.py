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
    good: Annotated[
        str, typer.Argument(metavar="GOOD", help="A commit, tag or branch from before the slowdown.")
    ],
    bad: Annotated[
        str, typer.Argument(metavar="BAD", help="A later commit, tag or branch that has the slowdown.")
    ],
    bench: Annotated[
        list[str],
        typer.Option(
            "-b",
            "--bench",
            metavar="CASE",
            help="A case's name, or a regex. If several cases match, the search follows the one that slowed "
            "down most.",
        ),
    ],
    threshold: options.ThresholdOption = None,
    budget: Annotated[
        float | None,
        typer.Option(
            parser=options.seconds,
            metavar="SECONDS",
            help="The time limit for each comparison, not counting builds.",
        ),
    ] = None,
    json_file: options.JsonOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Find the commit that made a case slower.

    If the search is interrupted, run the same command again to resume it.

    Exit status: 0 if one commit caused the slowdown; 1 if it is spread over several commits, or lies among
    commits that cannot be measured; 2 if GOOD and BAD show no slowdown, or there was an error.
    """
    output.check_writable(json_file)
    project = Project.load(config, pytest)
    with showing_progress() as progress:
        found = run.bisect(
            project,
            suite_of(project, python, progress),
            run.BisectRequest(good, bad, bench, threshold, budget, python),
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
