"""A project's history on each of its branches, under the settings of its asv config."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from abreast import store
from abreast.errors import AbreastError
from abreast.history.branch import branch_commits
from abreast.history.build import build_history
from abreast.history.model import Commit, History
from abreast.history.results.folder import read_results
from abreast.history.rules import HistoryRules, Triage
from abreast.model import Revision
from abreast.project import accepted
from abreast.project.project import Project


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not a valid regex: {error}") from None
    return text


_Regex = Annotated[str, AfterValidator(_regex)]


class _RegressionSettings(BaseModel):
    regressions_thresholds: dict[_Regex, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    regressions_first_commits: dict[_Regex, str | None] = {}


def standalone_history(results: Path, patterns: Sequence[str]) -> History:
    """The history of a results folder that has no config."""
    return replace(
        build_history(results, rules=HistoryRules(patterns=patterns)), project=_name_beside(results)
    )


def project_history(
    project: Project, folder: Path, patterns: Sequence[str], may_be_foreign: bool, warn: Callable[[str], None]
) -> History:
    """That of the first configured branch that has results, with those of the others in `other_branches`.

    `may_be_foreign` says that the folder could hold another project's results. `warn` takes problems that can
    hold a path, which the history's notes must not, since they are published.
    """
    results = read_results(folder)
    measured = {file.commit for file in results.files}
    branches, notes = _branches(project, warn)
    rules = HistoryRules(project.settings.threshold, patterns=patterns)
    known = {commit.hash for commits in branches.values() for commit in commits}
    if may_be_foreign and known.isdisjoint(measured):
        return replace(
            build_history(results, next(iter(branches.values()), ()), rules), project=_name_beside(folder)
        )
    rules = _with_settings(rules, project, known, warn)
    with_results = [name for name in branches if not measured.isdisjoint(c.hash for c in branches[name])]
    if with_results:
        notes += [f"The branch {name} has no results." for name in branches if name not in with_results]
    histories = []
    for name in with_results or list(branches)[:1] or [""]:
        own = replace(rules, branch=name, triage=_triage(project, name) if name else None)
        found = build_history(results, branches.get(name, ()), own, bool(name) and project.repository.shallow)
        histories.append(
            replace(
                found,
                project=project.config.project,
                branch=name,
                commit_url=project.config.show_commit_url,
                off_branch=len(measured - known - {commit.hash for commit in found.commits}),
                notes=notes + found.notes,
            )
        )
    return replace(histories[0], other_branches=tuple(histories[1:]))


def _on_branch(project: Project, branch: str | None) -> Project:
    return replace(project, config=project.config.model_copy(update={"branches": [branch]}))


def _branches(project: Project, warn: Callable[[str], None]) -> tuple[dict[str, list[Commit]], list[str]]:
    """The commits of each configured branch, and notes on those that were not found."""
    branches, missing = {}, []
    for configured in project.config.branches:
        try:
            name = (
                project if configured == project.config.branches[0] else _on_branch(project, configured)
            ).branch
            branches[name] = branch_commits(project.repository, name)
        except AbreastError as error:
            warn(str(error))
            missing.append(f"The branch {configured} was not found.")
    if not branches:
        return {}, ["The config's repository or branch was not found, so commits are in date order."]
    return branches, missing


def _with_settings(
    rules: HistoryRules, project: Project, commits: set[str], warn: Callable[[str], None]
) -> HistoryRules:
    try:
        settings = _RegressionSettings.model_validate({k: v for k, v in project.raw.items() if v is not None})
    except ValidationError as error:
        raise AbreastError(f"{project.file}: {store.first_problem(error)}") from None
    first_commits: dict[str, str | None] = {}
    for regex, name in settings.regressions_first_commits.items():
        if name is None:
            first_commits[regex] = None
        elif not commits:  # Without the repository, only a hash can be found among the results.
            first_commits[regex] = name
        elif (commit := project.repository.find(name)) in commits:
            first_commits[regex] = commit
        else:
            warn(f"{name!r} in regressions_first_commits is not a commit of the branches, so it is ignored.")
    return replace(rules, thresholds=settings.regressions_thresholds, first_commits=first_commits)


def _triage(project: Project, branch: str) -> Triage | None:
    """None where nothing was ever accepted, which saves asking about each case."""
    file = project.path(accepted.FILE)
    path, tip = project.in_repository(file), project.repository.find(branch)
    if not (path and tip and (file.exists() or project.repository.read(Revision(commit=tip), path))):
        return None
    return partial(
        accepted.triage_reason, project if branch == project.branch else _on_branch(project, branch)
    )


def _name_beside(results: Path) -> str:
    """The name of the folder that holds the results, which is usually the project's. Never a home folder's."""
    folder = next(
        (parent for parent in results.resolve().parents if not parent.name.startswith(".")), Path.home()
    )
    return "" if folder == Path.home() else folder.name
