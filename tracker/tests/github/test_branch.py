import base64
import json
import time

import pytest
from github_stand_in import TOKEN, GitHub
from sandbox import Sandbox

from abreast.errors import AbreastError
from abreast.github.remote import ResultsBranch, deepen
from abreast.project.git import Repository


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Makes a job: a shallow, detached clone of one bare repository, and a results folder."""
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    box = Sandbox(tmp_path / "project")
    box.commit()
    box.git("tag", "v1")
    box.commit()
    box.git("clone", "--bare", ".", "../origin.git")

    def start(name, files=None, branch="results"):
        box.git("clone", "--depth=1", "--no-tags", (tmp_path / "origin.git").as_uri(), f"../{name}")
        clone = Repository(tmp_path / name)
        clone.run("checkout", "--detach")
        results = ResultsBranch(clone, branch, tmp_path / f"{name} résults")
        results.pull()
        for path, content in (files or {}).items():
            (results.folder / path).parent.mkdir(exist_ok=True)
            (results.folder / path).write_text(json.dumps(content))
        return results

    return start


def stored(job):
    folder = job("reader").folder
    return {p.name: json.loads(p.read_text()) for p in folder.rglob("[!.]*.*")}


def test_the_first_push_creates_the_branch_and_leaves_the_checkout_alone(job):
    first = job("first", {"abreast/a.run": 1, "abreast/.x.partial": 0})
    assert (first.push(), first.push()) == (1, 0)
    assert stored(job) == {"a.run": 1}
    assert first.repository.run("status", "--porcelain") == ""


@pytest.mark.parametrize("exists", [False, True])
def test_two_racing_jobs_both_land(job, monkeypatch, exists):
    if exists:
        job("earlier", {"benchmarks.json": {}}).push()
    loser, winner = (
        job(n, {f"abreast/{n}.run": n, "benchmarks.json": {n: 1}, "m/c.json": result})
        for n in "ab"
        for result in [{"result_columns": [], "results": {n: [1]}}]
    )
    run, rivals = Repository.run, [winner]

    def overtaken(self, *args, **options):
        if args[0] == "push" and rivals:
            rivals.pop().push()
        return run(self, *args, **options)

    monkeypatch.setattr(Repository, "run", overtaken)
    loser.push()
    assert stored(job) == {
        "a.run": "a",
        "b.run": "b",
        "benchmarks.json": {"a": 1, "b": 1},
        "c.json": {"result_columns": [], "results": {"a": [1], "b": [1]}},
    }


def test_a_file_that_a_job_only_pulled_does_not_undo_a_newer_one(job):
    job("first", {"machine.json": {"cpu": "old"}}).push()
    slow = job("slow", {"abreast/a.run": 1})
    job("quick", {"machine.json": {"cpu": "new"}}).push()
    slow.push()
    assert stored(job) == {"machine.json": {"cpu": "new"}, "a.run": 1}


def test_a_refused_push_says_why_and_keeps_the_results(job, tmp_path):
    hook = tmp_path / "origin.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho protected branch; exit 1\n")
    hook.chmod(0o755)
    refused = job("refused", {"abreast/a.run": 1})
    with pytest.raises(AbreastError, match=r"(?s)protected branch.*contents: write"):
        refused.push()
    hook.unlink()
    refused.pull()
    assert refused.push() == 1


def test_the_codes_own_branch_is_refused(job):
    with pytest.raises(AbreastError, match="holds the project's code"):
        job("mistaken", branch="main")


def test_deepen_fetches_history_and_tags_but_not_the_results(job):
    job("first", {"abreast/a.run": 1}).push()
    clone = job("second", branch="other").repository
    deepen(clone, "main")
    assert not clone.shallow
    assert clone.find("v1") == clone.find("origin/main~1") is not None
    assert clone.find("results") is None


def test_the_token_reaches_the_server_once_and_is_in_no_message_or_file(job, monkeypatch):
    clone = job("first").repository
    secret = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    with GitHub() as github:
        for name, value in {**github.env, "GITHUB_TOKEN": TOKEN}.items():
            monkeypatch.setenv(name, value)
        clone.run("remote", "set-url", "origin", f"{github.url}/acme/demo")
        clone.run("config", f"http.{github.url}/.extraheader", "Authorization: left by checkout")
        with pytest.raises(AbreastError) as error:
            deepen(clone, "main")
    assert github.requests[0][2] == [f"Basic {secret}"]
    visible = str(error.value) + (clone.root / ".git/config").read_text()
    assert TOKEN not in visible
    assert secret not in visible
