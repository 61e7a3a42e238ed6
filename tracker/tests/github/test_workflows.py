"""Runs the workflows' own command lines, on detached, shallow clones and against the stand-in."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from github_stand_in import TOKEN, GitHub
from sandbox import Sandbox

from abreast.errors import AbreastError
from abreast.github import pages

FOLDER = Path(__file__).parents[3] / ".github/workflows"
WORKFLOWS = {file.stem: yaml.safe_load(file.read_text()) for file in FOLDER.glob("*.yml")}
JOBS = {**WORKFLOWS["abreast"]["jobs"], **WORKFLOWS["abreast-forks"]["jobs"]}
INPUTS = WORKFLOWS["abreast"][True]["workflow_call"]["inputs"]  # YAML 1.1 reads `on` as true.
SUITE = "import demo\ndef track_cost(): return demo.COST\ndef track_other(): return 1\n"


class Actions:
    """Just enough of a runner. Checkouts and artifacts are imitated, and abreast is installed already."""

    def __init__(self, root, github):
        self.root, self.github, self.jobs = root, github, 0
        self.artifacts, self.caches_saved, self.inputs = {}, 0, {}
        # As on macOS, xargs runs nothing when its input is empty.
        (xargs := root / "bin/xargs").parent.mkdir()
        xargs.write_text(f'#!/bin/sh\nexec {shutil.which("xargs")} -r "$@"\n')
        xargs.chmod(0o755)
        self.box = Sandbox(root / "project")
        self.box.commit({"demo.py": "COST = 100", "benchmarks/suite.py": SUITE}, "Start")
        self.box.git("init", "--bare", "../origin.git")
        self.origin = (root / "origin.git").as_uri()

    def push(self, files):
        commit = self.box.commit(files)
        self.box.git("push", self.origin, "--all")
        return commit

    def run(self, name, commit, event=None, shard=1, shards=1, fork=False):
        """Whether the job passed."""
        self.jobs += 1
        self.temp = self.root / f"job {self.jobs}"
        self.temp.mkdir()
        (self.temp / "event.json").write_text(json.dumps(event))
        context = {f"inputs.{key}": about["default"] for key, about in INPUTS.items()}
        context |= {f"inputs.{verb}-args": "--python same -b 'cost|other'" for verb in ("compare", "record")}
        context |= {"github.token": TOKEN, "runner.temp": self.temp, "job.check_run_id": self.jobs}
        context |= {"matrix.shard": shard, "strategy.job-total": shards}
        context |= {f"inputs.{key}": value for key, value in self.inputs.items()}
        queue = (event or {}).get("merge_group", {})
        context |= {f"github.event.merge_group.{key}": queue.get(key, "") for key in ("base_ref", "base_sha")}
        context["steps.pages.outputs.base_url"] = "https://acme.example/demo"
        context["steps.upload.outputs.artifact_id"] = self.jobs
        (outputs := self.temp / "outputs").touch()
        env = {
            **{key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")},
            **self.github.env,
            "PATH": f"{self.root}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.github.url}/identity",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": TOKEN,
            "GITHUB_OUTPUT": str(outputs),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            "GITHUB_BASE_REF": "main" if event and not queue else "",
            "GITHUB_REF_NAME": "7/merge" if event else "main",
        }

        def fill(text):
            return re.sub(r"\$\{\{ (.*?) }}", lambda match: str(context[match[1]]), text)

        passed, failed = True, set()
        for step in JOBS[name]["steps"]:
            conditions = {
                None: passed,
                "steps.merge.outcome == 'failure'": passed and "merge" in failed,
                "always() && steps.pull.outcome == 'success'": "pull" not in failed,
                "${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}": (
                    not fork and not queue
                ),
                "inputs.more-pythons != ''": False,
                "steps.work.outputs.built == '1' && steps.cache.outputs.cache-hit != 'true'": (
                    passed and "built=1" in outputs.read_text()
                ),
            }
            if not conditions[step.get("if")] or step.get("name") == "Install abreast":
                continue
            if "uses" in step:
                self._imitate(step["uses"].partition("@")[0], step.get("with"), fill, commit)
                continue
            done = subprocess.run(
                ["bash", "-e", "-c", step["run"]],
                cwd=self.temp / fill(step.get("working-directory", ".")),
                env=env | {key: fill(value) for key, value in step.get("env", {}).items()},
                capture_output=True,
                text=True,
            )
            print(step["run"], done.stdout, done.stderr)
            assert TOKEN not in done.stdout + done.stderr
            if done.returncode:
                failed.add(step.get("id"))
                passed &= step.get("continue-on-error", False)
        return passed

    def _imitate(self, action, given, fill, commit):
        if action == "actions/checkout" and "repository" not in given:
            clone = str(self.temp / given["path"])
            self.box.git("init", clone)
            self.box.git("-C", clone, "remote", "add", "origin", self.origin)
            self.box.git("-C", clone, "fetch", "--depth=1", "origin", commit)
            self.box.git("-C", clone, "checkout", "--detach", commit)
        elif action == "actions/cache/save":
            self.caches_saved += 1
        elif action == "actions/upload-artifact":
            self.artifacts[fill(given["name"])] = fill(given["path"])
        elif action == "actions/download-artifact":
            (folder := Path(fill(given["path"]))).mkdir()
            for name, file in self.artifacts.items():
                if Path(name).match(given.get("pattern") or given["name"]):
                    shutil.copy(file, folder)


@pytest.fixture
def actions(tmp_path):
    with GitHub() as github:
        yield Actions(tmp_path, github)


def pull_request(actions, files, source="acme/demo"):
    actions.box.git("switch", "--create", "topic")
    commit = actions.push(files)
    actions.box.git("switch", "main")
    actions.push({"demo.py": "COST = 10"})  # Main got faster meanwhile.
    return commit, {"pull_request": actions.github.open_pull(7, commit, source)}


def test_a_sharded_slowdown_is_commented_on_and_then_fails_the_check(actions):
    commit, event = pull_request(actions, {"demo.py": "COST = 135"})
    assert all(actions.run("measure", commit, event, shard, 2) for shard in (1, 2))
    assert not actions.run("verdict", commit, event)
    (comment,) = actions.github.comments
    for text in (comment["body"], (actions.temp / "summary").read_text()):
        assert "1 case got worse" in text
        assert "+35%" in text
        assert "1 unchanged" in text


def test_a_forks_docs_change_passes_unmeasured_and_the_second_workflow_says_so(actions):
    commit, event = pull_request(actions, {"README.md": "Hello"}, "eve/demo")
    actions.github.read_only = True
    assert actions.run("measure", commit, event)
    assert actions.run("verdict", commit, event, fork=True)
    actions.github.read_only = False
    run = {"event": "pull_request", "head_sha": commit, "head_branch": "topic", "html_url": "/run"}
    assert actions.run(
        "comment", None, {"workflow_run": {**run, "head_repository": {"full_name": "eve/demo"}}}
    )
    assert "Nothing to measure" in actions.github.comments[0]["body"]
    assert actions.caches_saved == 0


def test_a_merge_queue_is_checked_with_no_arguments_after_the_setup_though_repo_is_a_url(actions):
    config = actions.box.config | {"repo": actions.origin, "environment_type": "existing"}
    suite = """
        import demo, pathlib
        def track_it(): return demo.COST * int((pathlib.Path(__file__).parents[1] / "made").read_text())
    """
    base = actions.push({"asv.conf.json": json.dumps(config), "benchmarks/suite.py": suite})
    actions.box.git("switch", "--create", "gh-readonly-queue/main/pr-7")
    commit = actions.push({"demo.py": "COST = 135"})
    event = {"merge_group": {"base_ref": "refs/heads/main", "base_sha": base, "head_sha": commit}}
    actions.inputs = {"compare-args": "", "setup": "echo 2 > made"}
    assert actions.run("measure", commit, event)
    assert not actions.run("verdict", commit, event)
    [case] = json.loads((actions.temp / "report.json").read_text())["cases"]
    assert (case["base"], case["head"], actions.caches_saved, actions.github.comments) == (200, 270, 1, [])
    assert all("merge_group" in JOBS[name]["if"] for name in ("measure", "verdict"))


def test_a_comparison_that_could_not_tell_does_not_pass(actions):
    commit, event = pull_request(actions, {"demo.py": "COST = 135"})
    actions.inputs = {"compare-args": "--python same --budget 0.001"}
    assert actions.run("measure", commit, event)
    assert not actions.run("verdict", commit, event)
    assert "could not tell" in actions.github.comments[0]["body"].lower()


def test_a_lost_runner_is_commented_on_and_fails_the_check(actions):
    commit, event = pull_request(actions, {"demo.py": "COST = 135"})
    assert not actions.run("verdict", commit, event)
    assert "did not finish" in actions.github.comments[0]["body"]


def test_history_starts_catches_up_after_a_cancelled_job_and_is_published(actions):
    commits = [actions.box.git("rev-parse", "HEAD")]
    actions.box.git("push", actions.origin, "main")
    assert actions.run("record", commits[0])
    commits += [actions.push({"demo.py": f"COST = {cost}"}) for cost in (100.0, 150)]
    assert actions.run("record", commits[-1])
    assert actions.run("publish", commits[-1])
    recorded = [file.name[:12] for file in actions.temp.glob("results/abreast/*.run")]
    assert sorted(recorded) == sorted(commit[:12] for commit in commits)
    assert (actions.temp / "site/index.html").is_file()
    assert "https://acme.example/demo/" in (actions.temp / "site/feed.xml").read_text()
    # Named after the results, so that a later run on the same commit of the code reaches the site too.
    results = actions.box.git("ls-remote", actions.origin, "benchmark-results").split()[0]
    assert actions.github.deployments == {results: actions.jobs}
    assert "page_url=https://acme.example/demo/" in (actions.temp / "outputs").read_text()


def test_a_deployment_that_fails_is_an_error(monkeypatch):
    with GitHub() as github:
        identity = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{github.url}/identity",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": TOKEN,
        }
        for key, value in {**github.env, **identity, "GITHUB_TOKEN": TOKEN}.items():
            monkeypatch.setenv(key, value)
        github.deployment_status = "deployment_content_failed"
        with pytest.raises(AbreastError, match="deployment_content_failed"):
            pages.deploy(1, "abc")
        github.faults["POST"] = [(404, {"message": "Not Found"}, {})]
        with pytest.raises(AbreastError, match="Settings, Pages"):
            pages.deploy(1, "abc")


def test_no_expression_is_pasted_into_a_shell_line():
    jobs = [job for workflow in WORKFLOWS.values() for job in workflow["jobs"].values()]
    assert not [step for job in jobs for step in job.get("steps", []) if "${{" in step.get("run", "")]


def test_a_pull_requests_code_runs_only_where_the_token_is_read_only():
    assert JOBS["measure"]["permissions"] == {"contents": "read"}
    for name in ("verdict", "comment"):
        (checkout,) = [step for step in JOBS[name]["steps"] if "checkout" in step.get("uses", "")]
        assert checkout["with"]["ref"] == "${{ job.workflow_sha }}"
