"""Which pull request a job is about, from what GitHub says and never from the report."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AliasPath, BaseModel, Field, ValidationError

from abreast import store
from abreast.errors import AbreastError
from abreast.model import Report

_LARGEST_REPORT = 20_000_000
_MOST_CASES = 20_000
_MOST_PARAMS = 32


@dataclass(frozen=True)
class CommentTarget:
    commit: str | None = None
    """The head that this run measured."""
    number: int | None = None
    source: str = ""
    """Without a number: the repository that holds the pull request's branch, as owner/name."""
    branch: str = ""
    run_url: str = ""


class _PullRequest(BaseModel):
    number: int
    commit: str = Field(validation_alias=AliasPath("head", "sha"))


class _WorkflowRun(BaseModel):
    event: str
    head_sha: str
    head_branch: str
    html_url: str
    source: str = Field(validation_alias=AliasPath("head_repository", "full_name"))


class _Event(BaseModel):
    pull_request: _PullRequest | None = None
    workflow_run: _WorkflowRun | None = None


def variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    how = "Pass `${{ github.token }}` in the step's env." if "TOKEN" in name else "GitHub Actions sets it."
    raise AbreastError(f"{name} is not set. {how} Outside GitHub Actions, export it yourself.")


def current() -> CommentTarget:
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        raise AbreastError("there is no GitHub event to say which pull request this is. Name it with --pr.")
    try:
        event = _Event.model_validate_json(store.read_text(Path(path)))
    except ValidationError as error:
        raise AbreastError(f"{path} is not a GitHub event: {store.first_problem(error)}") from None
    if pull := event.pull_request:
        server, repository, run_id = map(
            variable, ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"]
        )
        return CommentTarget(pull.commit, pull.number, run_url=f"{server}/{repository}/actions/runs/{run_id}")
    if (run := event.workflow_run) and run.event == "pull_request":
        return CommentTarget(run.head_sha, None, run.source, run.head_branch, run.html_url)
    raise AbreastError("this job was not started by a pull request. Name one with --pr.")


def checked_report(path: Path, target: CommentTarget) -> Report:
    """The report, which a fork may have written: of a bounded size, and about the target's commit."""
    report = store.load(Report, path, _LARGEST_REPORT)
    if len(report.cases) > _MOST_CASES or any(len(case.params) > _MOST_PARAMS for case in report.cases):
        raise AbreastError(f"{path} is past the limit of {_MOST_CASES:,} cases or {_MOST_PARAMS} parameters.")
    measured = report.head.commit if report.head else None
    if target.commit not in (None, measured) and (measured or report.error is None):
        raise AbreastError(
            f"{path} is about {measured or 'no commit'}, and this run is about {target.commit}.\n"
            "Check out the pull request's head, not its merge commit, before comparing."
        )
    if report.shard and report.shard.count > 1:
        raise AbreastError(f"{path} is only one shard. Join the shards with `abreast merge` first.")
    # A date in the future would outrank every later run.
    return report.checked().model_copy(update={"started": min(report.started, datetime.now(UTC))})
