"""`abreast explain` and `--explain`, as people run them. Every planted cost is too large to miss."""

import json

import pytest
from sandbox import Sandbox

BASE = """\
import time


def wait():
    time.sleep(0.001)


def work():
    wait()
    return 1
"""
HEAD = """\
import time


def added():
    return 1


def work():
    wait()
    time.sleep(0.01)  # </script><b>
    return 1


def wait():
    time.sleep(0.001)
"""
SUITE = """\
import os
import sys
import time

import demo

IMPORTER = os.getpid()


class Work:
    def setup(self):
        if hasattr(demo, "added"):
            time.sleep(0.02)

    def time_work(self):
        demo.work()


def time_added():
    demo.added()


def time_shy():
    assert sys.gettrace() is None, "traced"
    demo.work()


def time_unforked():
    assert os.getpid() == IMPORTER, "forked"
    demo.work()


def time_same():
    demo.wait()


def track_size():
    return 1


def timeraw_import():
    return "import demo"
"""
SLEEP = "time.sleep(0.01)  # </script><b>"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("explain"))
    project.commit({"demo.py": BASE, "benchmarks/suite.py": SUITE})
    project.commit({"demo.py": HEAD})
    return project


def explain(project, *args):
    return project.abreast("explain", "HEAD~1", "HEAD", "--python", "same", *args)


@pytest.fixture(scope="module")
def explained(project):
    done = explain(
        project, "-b", "time_work", "--budget", "2", "--json", ".asv/x.json", "--html", ".asv/x.html"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, json.loads((project.root / ".asv/x.json").read_text())


def test_the_added_line_comes_first_and_is_marked(explained):
    out, found = explained
    top = found["lines"][0]
    assert (top["what"], top["where"], top["touched"]) == (SLEEP, "demo.py:10", True)
    assert (top["base_count"], top["head_count"]) == (0, 1)
    assert f"* {SLEEP}   demo.py:10 in work" in out


def test_a_line_that_moved_is_one_row(explained):
    [row] = [row for row in explained[1]["lines"] if row["what"] == "time.sleep(0.001)"]
    assert (row["where"], row["touched"], row["base_count"], row["head_count"]) == ("demo.py:15", False, 1, 1)


def test_functions_have_call_counts_that_leave_setup_out(explained):
    top = explained[1]["functions"][0]
    assert (top["what"], top["base_count"], top["head_count"]) == ("time.sleep", 1, 2)
    assert {frame["function"] for frame in explained[1]["frames"]} == {"Work.time_work", "work", "wait"}


def test_the_page_keeps_code_as_text_and_needs_no_network(project, explained):
    page = (project.root / ".asv/x.html").read_text()
    assert "&lt;/script&gt;&lt;b&gt;" in page
    assert "</script><b>" not in page
    assert "http" not in page


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("time_wrok", "no case matches 'time_wrok'"),
        ("time_s", "matches 2 cases, and explain takes one"),
        ("track_size", "is not a `time_` benchmark"),
        ("timeraw_import", "is not a `time_` benchmark"),
        ("time_added", "has no attribute 'added'"),
    ],
)
def test_a_case_that_cannot_be_explained_gets_the_reason(project, pattern, message):
    done = explain(project, "-b", pattern)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_case_that_does_not_survive_a_fork_is_profiled_too(project):
    done = explain(project, "-b", "time_unforked", "--budget", "1")
    assert f"* {SLEEP}   demo.py:10 in work" in done.stdout, done.stderr


def test_sides_with_the_same_content_are_refused(project):
    done = project.abreast("explain", "-b", "time_work")
    assert done.returncode == 2
    assert "have the same content" in done.stderr


def test_an_unchanged_case_gets_no_ranking(project):
    done = explain(project, "-b", "time_same", "--threshold", "90%")
    assert done.returncode == 0
    assert done.stdout.startswith("No difference to explain")
    assert "By line" not in done.stdout


def compare(project, pattern):
    args = ["HEAD~1", "HEAD", "-b", pattern, "--explain", "--python", "same", "--json", ".asv/c.json"]
    return project.abreast("compare", *args), json.loads((project.root / ".asv/c.json").read_text())


def test_compare_carries_the_top_lines(project):
    done, report = compare(project, "time_work")
    assert done.returncode == 1
    assert report["cases"][0]["hotspots"][0]["where"] == "demo.py:10"


def test_a_profiling_failure_is_a_note_and_the_verdict_stands(project):
    done, report = compare(project, "time_shy")
    assert (done.returncode, report["cases"][0]["verdict"], report["error"]) == (1, "slower", None)
    assert "could not be profiled" in report["notes"][-1]


def test_record_stores_the_top_lines(project):
    project.abreast(
        "record", "--last", "2", "-b", "time_work", "--explain", "--python", "same", "--threshold", "50%"
    )
    runs = [json.loads(file.read_text()) for file in project.root.glob(".asv/results/abreast/*.run")]
    [second] = [run for run in runs if "previous" in run]
    assert second["cases"][0]["previous"]["hotspots"][0]["what"] == SLEEP


def test_an_accepted_slowdown_is_passed_over_for_a_smaller_open_one(tmp_path):
    box = Sandbox(tmp_path)
    suite = (
        "import time, demo\ndef time_big(): time.sleep(demo.BIG)\ndef time_small(): time.sleep(demo.SMALL)"
    )
    box.commit({"demo.py": "BIG = SMALL = 0.001", "benchmarks/suite.py": suite})
    box.write({"demo.py": "BIG, SMALL = 0.03, 0.008"})
    box.abreast("accept", "time_big", "--up-to", "9000%", "--reason", "Safer")
    box.commit()
    _, report = compare(box, "time_")
    assert [(case["accepted"], bool(case["hotspots"])) for case in report["cases"]] == [
        ("Safer", False),
        (None, True),
    ]
