"""`abreast explain`."""

from pathlib import Path
from typing import Annotated

import typer

from abreast import store
from abreast.cli import options, output
from abreast.commands.explain import run as explaining
from abreast.project.project import Project
from abreast.render import explanation, flame, terminal
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of


def explain(
    bench: Annotated[
        list[str],
        typer.Option(
            "-b", "--bench", metavar="CASE", help="A case's name, or a regex that matches one case."
        ),
    ],
    base: options.BaseArgument = None,
    head: options.HeadArgument = None,
    threshold: options.ThresholdOption = None,
    budget: Annotated[
        float,
        typer.Option(
            parser=options.seconds,
            metavar="SECONDS",
            help="The time limit for measuring. Profiling can take half as long again.",
        ),
    ] = explaining.BUDGET,
    html_file: Annotated[
        Path | None,
        typer.Option(
            "--html",
            metavar="FILE",
            help="Where to write the flame graph. Default: explain.html in abreast's cache folder.",
        ),
    ] = None,
    json_file: options.JsonOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Profile one case to show why it got slower.

    This lists the lines, functions and torch operators whose time differs between the two revisions, and
    writes a flame graph.
    """
    if len(bench) > 1:
        raise typer.BadParameter(
            "explain profiles one case at a time, so give -b only once.", param_hint="-b"
        )
    project = Project.load(config, pytest)
    html_file = html_file or project.cache / "explain.html"
    output.check_writable(json_file, html_file)
    request = explaining.ExplainRequest(bench[0], base, head, threshold, budget)
    with showing_progress() as progress:
        found = explaining.explain(project, suite_of(project, python, progress), request, progress)
    try:
        with output.saving(found, json_file):
            explanation.show(found)
    finally:
        store.write_text(html_file, flame.render(found))
    if found.frames:
        terminal.say(f"Flame graph: {html_file}")
