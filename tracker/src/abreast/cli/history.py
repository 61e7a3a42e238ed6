"""`abreast history`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from abreast import store
from abreast.cli.options import ConfigOption, JsonOption, ResultsOption
from abreast.errors import AbreastError, NoProjectError
from abreast.history.model import Commit, History
from abreast.project.accepted import triage_reason
from abreast.project.project import Project
from abreast.render.history_json import history_json
from abreast.render.history_text import history_text


def history(
    results: ResultsOption = None,
    json: JsonOption = None,
    everything: Annotated[bool, typer.Option("--all", help="List every event, case and marker.")] = False,
    config: ConfigOption = None,
) -> None:
    """Say which commits made what slower or faster."""
    found = load_history(results, config)
    if json is not None:
        store.write_text(json, history_json(found))
    print(history_text(found, everything))


def load_history(results: Path | None, config: Path | None) -> History:
    """The history in `results`, or else the project's. A project gives it order, subjects and acceptances."""
    from abreast.history.build import build_history

    try:
        project = Project.load(config)
    except AbreastError as error:
        if results is None or config is not None:
            raise
        if not isinstance(error, NoProjectError):
            typer.echo(f"abreast: warning: going on without the config. {error}", err=True)
        return build_history(results)
    try:
        branch, shallow, notes = _branch(project), project.repository.shallow, []
    except AbreastError as error:
        branch, shallow = [], False
        notes = ["The config's repository or branch was not found, so commits are in date order."]
        # Not in the notes: they are published, and it may hold a path.
        typer.echo(f"abreast: warning: {error}", err=True)
    triage = partial(triage_reason, project) if branch else None
    found = build_history(results or project.results, branch, project.settings.threshold, triage, shallow)
    ours = results is None or config is not None or results.resolve() == project.results
    if not ours and {commit.hash for commit in branch}.isdisjoint(commit.hash for commit in found.commits):
        return found  # Another project's results, read from inside this one.
    return replace(
        found,
        project=project.config.project,
        branch=project.branch if branch else "",
        commit_url=project.config.show_commit_url,
        notes=notes + found.notes,
    )


def _branch(project: Project) -> list[Commit]:
    repository, tags = project.repository, defaultdict(list)
    for tag, commit in repository.tags().items():
        tags[commit].append(tag)
    revisions = repository.log(repository.revision(project.branch).commit)
    return [Commit(r.commit, r.date, r.subject, tuple(tags.get(r.commit, ()))) for r in revisions]
