import json
import signal

import pytest
from sandbox import QUICK_BUILD, Sandbox, eventually

from abreast import store
from abreast.model import Run


def record(box, *args, **options):
    done = box.abreast("record", *args, "--python", "same", **options)
    assert done.returncode == 0, done.stderr
    return done


def runs(box):
    found = [store.load(Run, file) for file in store.run_files(box.root / ".asv/results")]
    return sorted(found, key=lambda run: run.started)


def test_commits_are_paired_with_the_previous_one_and_an_anchor_and_broken_ones_are_bridged(costed):
    sources = ["COST = 20", "def broken(", "raise ImportError", "COST = 30"]
    first = costed.git("rev-parse", "HEAD")
    commits = [first, *(costed.commit({"demo.py": source}) for source in sources)]
    record(costed)
    found = runs(costed)
    assert [run.revision.commit for run in found] == commits
    assert [run.previous for run in found] == [None, first, None, None, commits[1]]
    assert "SyntaxError" in found[2].error and "ImportError" in found[3].error
    assert str(costed.root) not in found[2].error
    [case] = found[4].cases
    assert (found[4].anchor, case.previous.ratio) == (None, pytest.approx(1.5))  # The chain is still short.
    assert [(case.previous.verdict, case.previous.head) for case in found[0].cases] == [("new", 10)]
    assert found[4].machine.cpu and "asv-runner" in found[4].machine.libraries

    assert "Nothing new" in record(costed).stdout
    costed.git("tag", "v1")
    later = [costed.commit({"demo.py": f"COST = {cost}"}) for cost in (40, 10)]
    record(costed)
    assert [(run.previous, run.anchor) for run in runs(costed)[5:]] == [
        (commits[4], commits[4]),
        (later[0], commits[4]),
    ]

    costed.abreast("history", "--json", ".asv/events.json")
    events = json.loads((costed.root / ".asv/events.json").read_text())["events"]
    assert (commits[4], commits[1]) in [
        (e["commit"], e["previous"]) for e in events if e["kind"] == "regression"
    ]


def test_with_no_tag_the_first_commit_becomes_the_anchor_once_it_is_three_back(costed):
    first = costed.git("rev-parse", "HEAD")
    for cost in (10.1, 10.2, 10.25):
        costed.commit({"demo.py": f"COST = {cost}"})
    record(costed)
    assert [run.anchor for run in runs(costed)] == [None, None, None, first]
    assert runs(costed)[-1].cases[0].anchor.ratio == pytest.approx(1.025)


def test_a_wider_selection_is_recorded_again_and_one_new_benchmark_is_not(costed):
    costed.write({"benchmarks/c.py": "def track_it(n): return n\ntrack_it.params = [1, 2, 3]"})
    record(costed, "HEAD", "-b", "track_cost")
    record(costed, "HEAD")
    costed.write({"benchmarks/d.py": "def track_it(): return 1"})
    record(costed, "HEAD")
    assert [len(run.cases) for run in runs(costed)] == [1, 4]


def test_recording_resumes_after_a_kill(costed, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    suite = f"""
        import pathlib, time
        import demo
        def track_cost():
            gate = pathlib.Path({str(gate)!r})
            if demo.COST == 20 and gate.exists():
                gate.write_text("reached"); time.sleep(600)
            return demo.COST
    """
    costed.commit({"demo.py": "COST = 20", "benchmarks/b.py": suite})
    process = costed.start("record", "--python", "same")
    eventually(gate.read_text)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    [kept] = runs(costed)
    gate.unlink()
    record(costed)
    first, second = runs(costed)
    assert (first, second.previous) == (kept, kept.revision.commit)


@pytest.mark.parametrize(("span", "message"), [("HEAD..HEAD", "no commits"), ("nowhere", "not a commit")])
def test_a_range_without_commits_is_refused(costed, span, message):
    done = costed.abreast("record", span, "--python", "same")
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_mistake_in_the_checkouts_benchmarks_marks_no_commit_as_broken(costed):
    costed.write({"benchmarks/b.py": "def broken("})
    done = costed.abreast("record", "--python", "same")
    assert (done.returncode, "SyntaxError" in done.stderr, runs(costed)) == (2, True, [])


def test_a_shallow_clone_does_not_break_the_chain(costed, tmp_path):
    record(costed)
    costed.commit({"demo.py": "COST = 90"})
    costed.git("clone", "--quiet", "--depth=1", costed.root.as_uri(), tmp_path / "clone")
    done = Sandbox.at(tmp_path / "clone").abreast(
        "record", "--python", "same", "--results", costed.root / ".asv/results"
    )
    assert (done.returncode, "--unshallow" in done.stderr, len(runs(costed))) == (2, True, 1)


def test_an_outage_stores_nothing_and_a_broken_commit_is_tried_again(tmp_path):
    """A file stands for the package index. At first every build needs it, and then only the newest one does."""
    offline = tmp_path / "offline"
    check = f"python -c \"import demo, os; assert open('{offline}').read() not in ('all', str(demo.COST))\""
    box = Sandbox(tmp_path / "project", build_command=[check, *QUICK_BUILD["build_command"]])
    offline.write_text("")
    box.commit({"demo.py": "COST = 10", "benchmarks/b.py": "import demo\ndef track_cost(): return demo.COST"})
    record(box)
    slower = box.commit({"demo.py": "COST = 20"})
    offline.write_text("all")
    done = box.abreast("record", "--python", "same")
    assert (done.returncode, "may be this machine" in done.stderr, len(runs(box))) == (2, True, 1)

    offline.write_text("20")
    record(box)
    assert [run.error is None for run in runs(box)] == [True, False]
    offline.write_text("")
    record(box)
    box.abreast("history", "--json", ".asv/events.json")
    events = json.loads((box.root / ".asv/events.json").read_text())["events"]
    assert [(event["kind"], event["commit"]) for event in events] == [("regression", slower)]
