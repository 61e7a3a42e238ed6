"""`abreast history` and the asv export, on real repositories."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from histories import Recorder, write_asv
from sandbox import Sandbox

from abreast.cli.history import load_history
from abreast.errors import AbreastError
from abreast.history.build import build_history
from abreast.history.results.asv_export import export
from abreast.model import Case, Outcome, Verdict
from abreast.render.history_text import history_text

LEVELS = [(Case(benchmark="a.time_x", params={"n": n}), [1, 1, 1.5, 1.5]) for n in ("1", "2")]


@pytest.fixture
def project(tmp_path):
    box = Sandbox(tmp_path / "project")
    box.commits = [box.commit(message=f"Step {index} \x1b[2J[red]") for index in range(4)]
    box.results = box.root / ".asv" / "results"
    box.recorder = Recorder(box.results, LEVELS, box.commits)
    return box


def asv(box, *args):
    done = subprocess.run([sys.executable, "-m", "asv", *args], cwd=box.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_verdict_comes_first_and_the_json_keeps_its_contract(project):
    project.recorder.record()
    done = project.abreast("history", "--json", "out.json")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "main: 1 open regression")
    assert '"Step 2 \\x1b[2J[red]"' in done.stdout
    assert f"abreast compare {project.commits[1][:10]} {project.commits[2][:10]} -b" in done.stdout
    content = json.loads((project.root / "out.json").read_text(), parse_constant=pytest.fail)
    [event] = content["events"]
    assert (content["format"], event["kind"], event["status"]) == (1, "regression", "open")
    assert [event["previous"], event["commit"]] == project.commits[1:3]
    assert {case["params"]["n"] for case in event["cases"]} == {"1", "2"}
    assert event["cases"][0]["ratio"] == pytest.approx(1.5, abs=0.03)


def test_a_results_folder_needs_no_config_or_repository_and_may_be_another_projects(
    project, tmp_path, monkeypatch
):
    Recorder(tmp_path / "elsewhere", LEVELS).record()
    for folder in (tmp_path, project.root):
        monkeypatch.chdir(folder)
        history = load_history(tmp_path / "elsewhere", None)
        assert (history.project, len(history.events), history.off_branch) == (tmp_path.name, 1, 0)


def test_a_config_that_cannot_be_read_is_named_when_the_results_are_given(project):
    project.recorder.record()
    project.write({"asv.conf.json": "{,"})
    done = project.abreast("history", "--results", project.results)
    assert done.returncode == 0
    assert "continuing without the config" in done.stderr


def test_commits_that_left_the_branch_are_kept_and_left_out(project):
    project.recorder.record()
    project.git("reset", "--hard", project.commits[1])
    project.git("tag", "v1")
    history = load_history(None, project.root / "asv.conf.json")
    assert (history.events, history.off_branch, history.commits[-1].tags) == ([], 2, ("v1",))
    assert len(list(project.results.rglob("*.run"))) == 4


def test_a_shallow_clone_keeps_the_older_commits(project, tmp_path):
    project.recorder.record()
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    history = load_history(project.results, tmp_path / "clone" / "asv.conf.json")
    assert (len(history.commits), len(history.events)) == (4, 1)


def test_an_accepted_slowdown_is_not_open(project):
    accepted = project.abreast("accept", "a.time_x", "--up-to", "60%", "--reason", "More exact")
    assert accepted.returncode == 0, accepted.stderr
    commits = [*project.commits, project.commit()]
    Recorder(project.results, {"a.time_x": [1, 1, 1, 1, 1.5]}, commits).record()
    history = load_history(None, project.root / "asv.conf.json")
    assert [(event.status, event.reason) for event in history.events] == [("accepted", "More exact")]
    assert history_text(history).startswith("main: no open regression")


@pytest.mark.parametrize("name", ["abreast/cut.run", "ci/cut.json", "stray.json"])
@pytest.mark.parametrize(
    "content", [b'{"format":1,"revi', b"[]", b'{"a": 1}', b"\xff\xfe", b"", b"[" * 100_000], ids=range(6)
)
def test_a_truncated_or_stray_file_is_named_and_passed_over(tmp_path, name, content):
    Recorder(tmp_path, LEVELS).record()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    history = build_history(tmp_path)
    assert len(history.events) == 1
    assert f"Skipped the file {name}: " in history_text(history)
    assert str(tmp_path) not in history.passed_over[0].reason


@pytest.mark.parametrize(("pattern", "key"), [("*.run", "format"), ("*.json", "version")])
def test_a_newer_format_is_refused_by_name(tmp_path, pattern, key):
    Recorder(tmp_path, LEVELS).run(0)
    write_asv(tmp_path, 1, {"a.time_x": 1.0})
    [path] = tmp_path.rglob(pattern)
    path.write_text(json.dumps({**json.loads(path.read_text()), key: 9}))
    with pytest.raises(AbreastError, match=f"{path.name} has .*format 9"):
        build_history(tmp_path)


def test_no_results_is_an_error_that_says_what_to_do(project):
    done = project.abreast("history")
    assert done.returncode == 2
    assert "abreast record" in done.stderr


def test_asv_publishes_and_compares_the_export_and_history_does_not_count_it_twice(project):
    for run in project.recorder.record():
        export(run, project.results)
    assert "1.5" in asv(project, "compare", *project.commits[1:3], "--machine", "ci")
    asv(project, "publish")
    [graph] = (project.root / ".asv/html/graphs").glob("branch-main/**/a.time_x.json")
    assert [values for _, values in json.loads(graph.read_text())] == [[1, 1]] * 2 + [[1.5, 1.5]] * 2
    [line] = build_history(project.results).lines
    assert (line.paired, len(line.events)) == (True, 1)


def test_an_export_keeps_what_another_tier_measured(tmp_path):
    export(Recorder(tmp_path, [*LEVELS, ("b.time_y", [7] * 4)]).run(2), tmp_path)
    failed = {"a.time_x(n=2)": Outcome(verdict=Verdict.FAILED)}
    export(Recorder(tmp_path, LEVELS[1:]).run(2, outcomes=failed), tmp_path)
    shutil.rmtree(tmp_path / "abreast")
    values = {series.case.name: series.values[0] for series in build_history(tmp_path).lines[0].series}
    np.testing.assert_equal(values, {"a.time_x(n=1)": 1.5, "a.time_x(n=2)": np.nan, "b.time_y": 7})


def test_two_jobs_that_record_one_commit_at_once_both_land(project):
    branch = Sandbox(project.results)
    (project.results / "asv.conf.json").unlink()
    branch.commit()
    branch.git("branch", "other")
    for name, own in [("other", "b.time_y"), ("main", "c.time_z")]:
        branch.git("switch", name)
        recorder = Recorder(project.results, [*LEVELS, (own, [1] * 4)], project.commits)
        for run in recorder.record():
            export(run, project.results)
        branch.commit()
    branch.git("merge", "--no-edit", "other")
    suite = json.loads((project.results / "benchmarks.json").read_text())
    assert suite.keys() == {"a.time_x", "b.time_y", "c.time_z", "version"}
    history = load_history(None, project.root / "asv.conf.json")
    assert (len(history.lines[0].series), len(history.events), history.passed_over) == (4, 1, [])
