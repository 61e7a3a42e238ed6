"""`abreast history`."""

from pathlib import Path
from typing import Annotated

import typer

from abreast import store
from abreast.cli.options import BenchOption, ConfigOption, JsonOption, ResultsOption
from abreast.errors import AbreastError, NoProjectError
from abreast.history.model import History
from abreast.project.project import Project
from abreast.render.history_json import history_json
from abreast.render.history_text import history_text


def history(
    results: ResultsOption = None,
    json: JsonOption = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="List every change and every case, instead of shortening long lists."),
    ] = False,
    config: ConfigOption = None,
    bench: BenchOption = None,
) -> None:
    """List the commits that made cases slower or faster.

    This reads the results that `abreast record` or `asv run` stored, and measures nothing.
    """
    found = load_history(results, config, bench)
    if json is not None:
        store.write_text(json, history_json(found))
    print("\n\n\n".join(history_text(branch, everything) for branch in (found, *found.other_branches)))


def load_history(results: Path | None, config: Path | None, patterns: list[str] | None = None) -> History:
    """The history in `results`, or else the project's. A project gives it order, subjects and acceptances."""
    from abreast.history.of_project import project_history, standalone_history

    def warn(problem: str) -> None:
        typer.echo(f"abreast: warning: {problem}", err=True)

    try:
        project = Project.load(config)
    except AbreastError as error:
        if results is None or config is not None:
            raise
        if not isinstance(error, NoProjectError):
            warn(f"continuing without the config, which could not be loaded: {error}")
        return standalone_history(results, patterns or ())
    may_be_foreign = results is not None and config is None and results.resolve() != project.results
    return project_history(project, results or project.results, patterns or (), may_be_foreign, warn)
