import json
import time

import pytest
from github_stand_in import LOST, TOKEN, GitHub
from report_samples import HEAD, case, report
from typer.testing import CliRunner

from abreast import store
from abreast.cli.application import application
from abreast.errors import AbreastError

SLOW, CLEAN, NEXT = case("slower", 1.35), case(), "c" * 40


@pytest.fixture(autouse=True)
def github(monkeypatch, tmp_path):
    with GitHub() as server:
        env = {**server.env, "GITHUB_TOKEN": TOKEN, "GITHUB_EVENT_PATH": str(tmp_path / "event.json")}
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        server.waits = []
        monkeypatch.setattr(time, "sleep", server.waits.append)
        server.open_pull(7, HEAD)
        yield server


@pytest.fixture
def comment(tmp_path):
    def run(content, *args, commit=HEAD, fork=False):
        event = {"pull_request": {"number": 7, "head": {"sha": commit}}}
        if fork:
            source = {
                "head_repository": {"full_name": "eve/demo"},
                "head_branch": "topic",
                "head_sha": commit,
            }
            event = {"workflow_run": {"event": "pull_request", "html_url": "/run", **source}}
        (tmp_path / "event.json").write_text(json.dumps(event))
        file = tmp_path / "report.json"
        if isinstance(content, str):
            file.write_text(content)
        elif content:
            store.save_report(content, file)
        return CliRunner().invoke(application(), ["comment", str(file), *args], catch_exceptions=False).output

    return run


def only(github):
    (found,) = [c for c in github.comments if c["user"] is github.user]
    return found["body"]


def test_a_later_push_updates_the_one_comment_on_any_page(github, comment):
    for _ in range(230):
        github.add_comment(7, "Looks good", {"login": "ada", "type": "User"})
    comment(report(SLOW))
    assert "1 case got worse" in only(github)
    github.open_pull(7, NEXT)
    comment(report(CLEAN, commit=NEXT), commit=NEXT)
    assert "No regression found" in only(github)
    assert "worse" not in only(github)


def test_a_run_on_an_older_commit_does_not_overwrite(github, comment):
    github.open_pull(7, NEXT)
    comment(report(CLEAN, commit=NEXT), commit=NEXT)
    assert "the pull request's head is now" in comment(report(SLOW, minute=9))
    assert "No regression found" in only(github)


def test_of_two_runs_on_one_commit_the_later_start_stands(github, comment):
    comment(report(CLEAN, minute=5))
    assert "A later run" in comment(report(SLOW, minute=1))
    assert "No regression found" in only(github)
    comment(report(SLOW, minute=6))
    assert "got worse" in only(github)


def test_the_notice_of_a_lost_run_gives_way_to_a_report_that_started_before_it(github, comment):
    comment(report(head=None, error="there are no shards.", minute=5))
    assert "did not finish" in only(github)
    comment(report(SLOW, minute=1))
    assert "got worse" in only(github)


@pytest.mark.parametrize("user", [None, {"login": "maintainer", "type": "User"}])
def test_a_pasted_marker_does_not_make_a_comment_ours(github, comment, user):
    github.user = user or github.user
    pasted = f"<!-- abreast commit={HEAD} started=99999999999 -->"
    theirs = github.add_comment(7, pasted, {"login": "eve", "type": "User"})
    comment(report(CLEAN))
    comment(report(SLOW), "--pr", "7")
    assert theirs["body"] == pasted
    assert "got worse" in only(github)


def test_a_lost_reply_never_makes_a_second_comment(github, comment):
    github.faults["POST"] = [LOST]
    comment(report(SLOW))
    assert "got worse" in only(github)
    assert [request[0] for request in github.requests].count("POST") == 1


def test_two_runs_that_create_at_once_leave_the_later_report(github, comment):
    github.before_create = lambda: github.add_comment(7, f"<!-- abreast commit={HEAD} started=1 -->\nOld")
    comment(report(SLOW))
    assert "got worse" in only(github)


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        ((403, {"message": "You have exceeded a secondary rate limit"}, {"retry-after": 17}), 17),
        ((403, {"message": "Limit"}, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1_090}), 91),
        ((403, {"message": "You have exceeded a secondary rate limit"}, {}), 60),
        ((429, {"message": "Slow down"}, {}), 60),
        ((502, "<html>Bad gateway</html>", {}), 2),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_it_waits_as_asked_then_posts(github, comment, monkeypatch, method, fault, wait):
    monkeypatch.setattr(time, "time", lambda: 1_000.0)
    github.faults[method] = [fault]
    comment(report(SLOW))
    assert max(github.waits) == wait
    assert "got worse" in only(github)


def test_a_push_during_a_wait_is_noticed(github, comment, monkeypatch):
    github.faults["POST"] = [(429, {}, {})]
    monkeypatch.setattr(time, "sleep", lambda _: github.open_pull(7, NEXT))
    comment(report(SLOW))
    assert github.comments == []


def test_a_lasting_outage_is_an_error(github, comment):
    github.faults["GET"] = [(503, {"message": "Down"}, {})] * 50
    with pytest.raises(AbreastError, match="503: Down"):
        comment(report(SLOW))


def test_a_read_only_token_is_explained_at_once_and_not_printed(github, comment):
    github.read_only = True
    with pytest.raises(AbreastError, match="pull-requests: write") as error:
        comment(report(SLOW))
    assert TOKEN not in str(error.value)
    assert github.waits == []


def test_a_body_refused_as_too_long_still_gives_the_verdict(github, comment):
    github.longest = 300
    comment(report(SLOW))
    assert "1 case got worse" in only(github)
    assert "too long" in only(github)


def test_a_forks_pull_request_is_found_by_repository_branch_and_commit(github, comment):
    github.open_pull(8, HEAD, "eve/other")
    github.open_pull(9, HEAD, "eve/demo")
    github.open_pull(10, NEXT, "eve/demo")
    comment(json.dumps({**json.loads(report(SLOW).model_dump_json()), "number": 7}), fork=True)
    assert [c["on"] for c in github.comments] == [9]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (None, "cannot read"),
        ("{", "not an abreast report"),
        (" " * 20_000_001, "limit of 20 MB"),
        (report(CLEAN, commit=NEXT), "this run is about"),
        (report(CLEAN, head=None), "no commit"),
        (report(CLEAN, shard={"index": 1, "count": 2, "suite": ""}), "only one shard"),
        (report(case(params={str(n): "1" for n in range(33)})), "32 parameters"),
    ],
    ids=range(7),
)
def test_an_unusable_report_is_said_in_the_comment_and_fails(github, comment, content, why):
    github.open_pull(7, HEAD, "eve/demo")
    with pytest.raises(AbreastError, match=why):
        comment(content, fork=True)
    assert "did not finish" in only(github)
    assert why in only(github)


def test_there_is_no_default_api_address(github, comment, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    monkeypatch.setattr("abreast.github.comment.Github", None)  # So that even a failure reaches no host.
    with pytest.raises(AbreastError, match="GITHUB_API_URL is not set"):
        comment(report(SLOW))
