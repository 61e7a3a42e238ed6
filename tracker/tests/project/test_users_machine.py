"""A run leaves the user's repository and machine as they were, and what the user does meanwhile leaves the run alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import Sandbox, eventually

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.measure import cache_size
from abreast.model import Case
from abreast.project import objects, revisions
from abreast.project.git import LARGEST_UNTRACKED, Repository
from abreast.project.project import Project

SUITE = """
    import os, pathlib, subprocess, sys
    import demo
    HERE, NOTES = pathlib.Path(__file__).parent, pathlib.Path(os.environ["NOTES"])

    def track_cost():
        # What a `git checkout` during the run would do.
        pathlib.Path(os.environ["CHECKOUT"], "benchmarks/b.py").write_text("raise ImportError")
        return demo.COST
    track_cost.pretty_name = "Cost (per item"

    def track_data():
        return int((HERE / "ignored/n").read_text()) + int((HERE.parent / "data/n").read_text())

    def track_daemon():
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"], start_new_session=True)
        (NOTES / f"daemon {child.pid}").touch()
        return 1

    class Skips:
        def setup(self): raise NotImplementedError
        def teardown(self): (NOTES / "torn down").touch()
        def time_it(self): pass
"""


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    box, notes = (
        Sandbox(tmp_path_factory.mktemp("a b"), launch_method="spawn"),
        tmp_path_factory.mktemp("notes"),
    )
    data = {".gitignore": ".asv\nignored\n", "benchmarks/ignored/n": "3", "data/n": "4"}
    box.commit({"demo.py": "COST = 10", "benchmarks/b.py": SUITE, **data})
    box.write({"demo.py": "COST = 20", "new.py": "", "dump.bin": "0" * (LARGEST_UNTRACKED + 1)})
    before = files_in(box.root / ".git")
    patterns = ["-b", "Cost (per item", "-b", "track_da|Skips"]
    done, cases = box.compare(*patterns, env={"NOTES": str(notes), "CHECKOUT": str(box.root)})
    return box, before, done, cases, notes


def test_nothing_is_written_into_the_repository(run):
    box, before, done, *_ = run
    assert done.report.head.dirty
    assert files_in(box.root / ".git") == before


def test_a_large_untracked_file_is_left_out_and_named(run):
    box, _, done, *_ = run
    built = {path.name for path in box.root.glob(".asv/env/abreast/builds/*/source/*")}
    assert ("new.py" in built, "dump.bin" in built) == (True, False)
    assert any("dump.bin" in note for note in done.report.notes)


def test_benchmarks_run_from_a_snapshot_that_still_reaches_their_data(run):
    box, _, _, cases, _ = run
    assert (box.root / "benchmarks/b.py").read_text() == "raise ImportError"
    assert (cases["b.track_cost"].verdict, cases["b.track_data"].head) == ("slower", 7)


def test_teardown_follows_a_setup_that_skips(run):
    *_, cases, notes = run
    assert (cases["b.Skips.time_it"].verdict, (notes / "torn down").exists()) == ("skipped", True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_child_in_a_new_session_ends_with_the_run(run):
    def running(pid):
        return subprocess.run(["grep", "-qs", "sleep", f"/proc/{pid}/cmdline"]).returncode == 0

    pids = [path.name.split()[1] for path in run[-1].glob("daemon *")]
    assert pids
    eventually(lambda: not any(map(running, pids)))


def test_the_next_edit_is_compared_with_the_last_one_measured(costed):
    costed.write({"demo.py": "COST = 20"})
    with pytest.raises(AbreastError, match="there is none"):
        revisions.choose(Project.load(costed.root / "asv.conf.json"), "@last", None)
    costed.compare()
    costed.write({"demo.py": "COST = 15"})
    done, cases = costed.compare("@last")
    assert (cases["b.track_cost"].base, cases["b.track_cost"].head) == (20, 15)
    # The commands that a report prints name the base by this hash.
    repository = Project.load(costed.root / "asv.conf.json").repository
    assert repository.read(repository.revision(done.report.base.commit), "demo.py") == "COST = 20"


def test_a_commit_from_before_the_benchmarks_runs_the_checkouts(tmp_path):
    box = Sandbox(tmp_path)
    (box.root / "benchmarks/__init__.py").unlink()
    box.commit({"demo.py": "COST = 10", "benchmarks/README.md": "To come"})
    box.write({"benchmarks/__init__.py": "", "benchmarks/b.py": "def track_it(): return 4"})
    assert box.compare("HEAD", "HEAD")[1]["b.track_it"].head == 4


def test_a_pretty_name_picks_its_benchmark_and_hides_no_other_match():
    cases = [Case(benchmark=name) for name in ("time_a", "time_sort", "time_c")]
    assert case_names.require(cases, ["sort"], {"time_a": "sort", "time_c": ""}) == cases[:2]
    assert case_names.require(cases, ["^Quick"], {"time_c": "Quick sort"}) == cases[2:]


def test_the_cache_drops_what_is_oldest_and_not_in_use(tmp_path, monkeypatch):
    monkeypatch.setitem(cache_size._MOST_BYTES, "builds", 250)
    monkeypatch.setattr(objects, "_MOST_BYTES", 250)
    for age, name in enumerate(["b1", "b2", "b3", "b4"]):
        (file := tmp_path / "builds" / name / "file").parent.mkdir(parents=True)
        file.write_bytes(bytes(100))
        for path in (file, file.parent):
            os.utime(path, (1000 - age, 1000 - age))
    cache_size.prune(tmp_path, {tmp_path / "builds/b4"})
    assert sorted(path.name for path in tmp_path.glob("builds/*")) == ["b1", "b2", "b4"]
    objects.make_ready(tmp_path / "builds")
    assert sorted(path.parent.name for path in tmp_path.glob("builds/*/file")) == ["b1", "b2"]


def test_a_size_limit_binds_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, bytes(101))
    with pytest.raises(AbreastError, match="larger than the limit"):
        store.read_text(Path(f"/dev/fd/{reading}"), 100)
    os.close(reading)
    os.close(writing)


def test_a_mirror_that_nothing_has_touched_is_not_checked_again(costed, tmp_path, monkeypatch):
    file = Sandbox(tmp_path / "suite", repo=costed.root.as_uri()).root / "asv.conf.json"
    assert Project.load(file).repository.bare
    words, real = [], Repository.run
    monkeypatch.setattr(
        Repository, "run", lambda self, *args, **kw: words.extend(args) or real(self, *args, **kw)
    )
    assert Project.load(file).repository.bare
    assert "fetch" in words and "fsck" not in words


def test_a_url_means_the_clone_around_the_config_if_that_has_the_same_history(tmp_path):
    upstream = Sandbox(tmp_path / "upstream", repo=(tmp_path / "upstream").as_uri())
    upstream.commit()
    upstream.git("clone", "--quiet", upstream.root.as_uri(), tmp_path / "clone")
    clone = Sandbox.at(tmp_path / "clone")

    def root():
        return Project.load(clone.root / "asv.conf.json").repository.root

    assert root() == clone.root
    clone.git("checkout", "--quiet", "--orphan", "benchmarks")
    clone.commit(message="Only benchmarks")
    assert root().name == "mirror.git"
    clone.git("checkout", "--quiet", "main")
    clone.git("remote", "set-url", "origin", str(tmp_path / "fork"))
    assert root() == clone.root
