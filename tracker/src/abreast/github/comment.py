"""Keeps one comment on a pull request up to date."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from github import Auth, Github, GithubException, RateLimitExceededException
from github.IssueComment import IssueComment
from github.PullRequest import PullRequest

from abreast.errors import AbreastError
from abreast.github.event import CommentTarget, variable
from abreast.model import Report
from abreast.render import markdown
from abreast.summary.headline import headline

T = TypeVar("T")

_MARKER = re.compile(r"<!-- abreast commit=([0-9a-f]+) started=(-?\d+) -->")
_ATTEMPTS = 5
_LONGEST_WAIT = 600
_ADVICE = {
    401: "Check GITHUB_TOKEN.",
    403: "The job needs `pull-requests: write`. A fork's pull request never gets that: comment from a "
    "workflow_run workflow instead.",
    404: "Check GITHUB_REPOSITORY and the pull request's number, and that the token can read them.",
}


def post(report: Report, target: CommentTarget) -> str:
    """Create or edit the comment, unless this run is out of date. Says what it did."""
    token, repository, address = map(variable, ["GITHUB_TOKEN", "GITHUB_REPOSITORY", "GITHUB_API_URL"])
    if not address.startswith(("https://", "http://")):
        raise AbreastError(f"GITHUB_API_URL is {address!r}, which is not an http or https address.")
    # The client's own retries would repeat a POST whose reply was lost, and so comment twice.
    with Github(
        auth=Auth.Token(token),
        base_url=address.rstrip("/"),
        per_page=100,
        retry=None,
        seconds_between_requests=None,
    ) as client:
        return _persist(_Poster(client, repository, report, target).attempt)


def _persist(attempt: Callable[[], T]) -> T:
    """Every try starts again from reading, so it sees what an earlier try or another run has done."""
    for tries in range(1, _ATTEMPTS + 1):
        wait = 2.0**tries
        try:
            return attempt()
        except GithubException as error:
            message = error.data.get("message") if isinstance(error.data, dict) else error.data
            problem = f"GitHub answered {error.status}: {str(message)[:200]}"
            if (asked := _rate_limit_wait(error, tries)) is not None:
                wait = asked
            elif error.status < 500:
                raise AbreastError(f"{problem}\n{_ADVICE.get(error.status, 'Nothing was posted.')}") from None
        except (OSError, ValueError) as error:
            # Not its text, which can quote the request's headers.
            problem = f"no usable reply from GitHub ({type(error).__name__})"
        if wait > _LONGEST_WAIT or tries == _ATTEMPTS:
            break
        time.sleep(wait)
    raise AbreastError(f"{problem}\nThe comment may be out of date. Run this job again later.")


def _rate_limit_wait(error: GithubException, tries: int = 1) -> float | None:
    headers = error.headers or {}
    if error.status not in (403, 429):
        return None
    if str(after := headers.get("retry-after")).isdigit():
        return float(str(after))
    if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return max(0.0, float(headers["x-ratelimit-reset"]) - time.time()) + 1
    limited = error.status == 429 or isinstance(error, RateLimitExceededException)
    return 60.0 * 2 ** (tries - 1) if limited else None


@dataclass
class _Poster:
    client: Github
    repository: str
    report: Report
    target: CommentTarget
    brief: bool = False

    def attempt(self) -> str:
        login = self._login()
        done = [self._update(pull, login) for pull in self._pulls()]
        return (
            "\n".join(done)
            or "No comment was posted: no open pull request has this run's commit as its head."
        )

    def _login(self) -> str | None:
        """Whose token this is. Those of workflows and apps may not ask."""
        try:
            return self.client.get_user().login
        except GithubException as error:
            if error.status != 403 or _rate_limit_wait(error) is not None:
                raise
            return None

    def _pulls(self) -> list[PullRequest]:
        repository, target = self.client.get_repo(self.repository), self.target
        if target.number is not None:
            return [repository.get_pull(target.number)]
        head = f"{target.source.partition('/')[0]}:{target.branch}"
        return [
            pull
            for pull in repository.get_pulls(state="open", head=head)
            if pull.head.sha == target.commit and pull.head.repo and pull.head.repo.full_name == target.source
        ]

    def _update(self, pull: PullRequest, login: str | None) -> str:
        commit = self.target.commit or (self.report.head.commit if self.report.head else pull.head.sha)
        if pull.head.sha != commit:
            return (
                f"No comment was posted: this run measured {commit[:7]}, and the pull request's head is now "
                f"{pull.head.sha[:7]}."
            )
        started = int(self.report.started.timestamp())
        ours = _comments(pull, login)
        if not ours:
            created = self._write(pull.create_issue_comment, commit, started)
            ours = _comments(pull, login) or [created]  # Another run may have made one at the same moment.
        first = ours[0]
        markers = [(_MARKER.match(comment.body), comment.body) for comment in ours]
        later = [(int(m[2]), body) for m, body in markers if m and m[1] == commit and int(m[2]) > started]
        if not later:
            self._write(lambda body: _edit(first, body), commit, started)
        else:
            _edit(first, max(later)[1])
        for extra in ours[1:]:
            try:
                extra.delete()
            except GithubException as error:
                if error.status != 404:  # The other run got there first.
                    raise
        return f"{'A later run has commented' if later else 'Commented'}: {first.html_url}"

    def _write(self, send: Callable[[str], T], commit: str, started: int) -> T:
        # A report that names no commit was written after its run was lost, so its date must outrank nothing.
        parts = [f"<!-- abreast commit={commit} started={started if self.report.head else 0} -->"]
        if self.brief:
            parts += [f"**{headline(self.report)}**", "GitHub refused the full report as too long."]
        else:
            parts.append(markdown.render(self.report).rstrip())
        if self.target.run_url:
            origin = ". Measured by code from the fork" if self.target.source else ""
            parts.append(f"<sub>[Run and JSON report]({self.target.run_url}){origin}</sub>")
        try:
            return send("\n\n".join(parts))
        except GithubException as error:
            if error.status != 422 or self.brief or "too long" not in str(error.data):
                raise
        self.brief = True
        return self._write(send, commit, started)


def _edit(comment: IssueComment, body: str) -> None:
    if comment.body != body:
        comment.edit(body)


def _comments(pull: PullRequest, login: str | None) -> list[IssueComment]:
    """Ours, oldest first. Anyone can paste the marker, so the author counts too."""
    return [
        comment
        for comment in pull.get_issue_comments()
        if _MARKER.match(comment.body or "")
        and comment.user
        and (comment.user.login == login if login else comment.user.type == "Bot")
    ]
