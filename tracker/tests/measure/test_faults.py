"""One fault at a seeded point of a command. Nothing is lost or left over, and the next run is right.

FAULT_SEEDS=N runs N seeds of every command and fault, in place of the few below.
"""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
from fault_launcher import STRUCK, Fault, Launch
from sandbox import Sandbox, eventually, small_disk

from abreast import store
from abreast.model import Report, Run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

COMMANDS = {
    "compare": ["compare", "HEAD~2", "HEAD~1", "--python", "same", "--json", ".asv/report.json"],
    "record": ["record", "HEAD~2..HEAD~1", "--python", "same"],
    "publish": ["publish"],
}
FAULTS = ["kill", "ctrl-c", "full-disk", "full-cache", "damaged-cache", "twice"]
POINTS = [
    (command, fault, seed)
    for seed in range(int(os.environ.get("FAULT_SEEDS", 0)))
    for command, fault in itertools.product(COMMANDS, FAULTS)
    if not (command == "publish" and "cache" in fault)
] or [("record", "kill", 0), ("compare", "ctrl-c", 0), ("publish", "full-disk", 0)]


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stamp(site):
    """What sets the pages of one publish apart from those of another, of the same results."""
    return re.search(rb'data-version="(\w+)"', site["index.html"])[1]


def same_but_for_its_stamp(site, old):
    pages = [name for name in old if name.endswith(".html")]
    return {name: len(site[name]) for name in site} == {name: len(old[name]) for name in old} and all(
        stamp(site) in site[name] for name in pages
    )


class Scene:
    """A copy of the project, with a temporary folder by which its processes are known."""

    def __init__(self, project, root, cache):
        self.box = Sandbox.at(shutil.copytree(project.root, root / "project"))
        self.site, self.results = self.box.root / ".asv/html", self.box.root / ".asv/results"
        self.tmp, self.cache = cache / "tmp", cache / "env"
        self.tmp.mkdir()
        self.cache.mkdir()
        (self.box.root / ".asv/env").symlink_to(self.cache)

    def launch(self, command, fault=None):
        return Launch(COMMANDS[command], self.box.root, self.tmp, fault or Fault())

    def processes(self):
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.tmp}".encode() in environ.read_bytes():
                    yield environ.parent.name

    def check_result(self, command, done):
        assert done.returncode == (command == "compare"), done.stderr
        if command == "compare":
            [case] = store.load(Report, self.box.root / ".asv/report.json").cases
            assert (case.verdict, case.base, case.head) == ("slower", 10, 20)
        if command == "record":
            runs = [store.load(Run, file) for file in store.run_files(self.results)]
            found = {(c.previous.base, c.previous.head) for run in runs for c in run.cases}
            assert (len(runs), found) == (2, {(None, 10), (10, 20)})
            exported = [json.loads(file.read_text()) for file in self.results.glob("*/*-*.json")]
            assert sorted(data["results"]["b.track_cost"][0] for data in exported) == [[10], [20]]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The first of three commits is recorded and published. Only the last has the checkout's benchmarks."""
    box = Sandbox(tmp_path_factory.mktemp("project"))
    box.commit({"demo.py": "COST = 10", "benchmarks/b.py": "import demo\ndef track_cost(): return demo.COST"})
    for args in (["record", "--python", "same"], ["publish"]):
        assert Launch(args, box.root, tmp_path_factory.mktemp("tmp"), Fault()).wait().returncode == 0
    shutil.rmtree(box.root / ".asv/env")
    box.write({".asv/html/CNAME": "example.com"})
    box.commit({"demo.py": "COST = 20"})
    box.commit({"benchmarks/__init__.py": "# Changed."})
    return box


@pytest.fixture(scope="module")
def steps():
    """How many each command takes when nothing goes wrong."""
    return {}


def damage(cache, rng):
    found = sorted(p for p in cache.rglob("*") if ".git" not in p.parts and not p.is_symlink())
    for path in rng.sample(found, min(len(found), rng.choice([1, 4, 16]))):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.exists() and rng.random() < 0.7:
            os.truncate(path, rng.randint(0, path.stat().st_size))
        else:
            path.unlink(missing_ok=True)


@pytest.mark.parametrize(("command", "fault", "seed"), POINTS)
def test_a_fault_loses_nothing_and_the_next_run_is_right(
    project, steps, tmp_path, request, record_property, command, fault, seed
):
    rng = random.Random(f"{command} {fault} {seed}")
    if command not in steps:
        done = Scene(project, tmp_path / "whole", tmp_path / "whole").launch(command).wait()
        steps[command] = int(done.stderr.rpartition("steps: ")[2])
    disk = tmp_path
    if fault.startswith("full"):
        disk, mounts = tmp_path / "disk", contextlib.ExitStack()
        request.addfinalizer(mounts.close)
        mounts.enter_context(small_disk(disk))
    scene = Scene(project, disk if fault == "full-disk" else tmp_path, disk)
    old_site, old_runs = files(scene.site), files(scene.results / "abreast")

    if fault == "twice":
        both = [scene.launch(command) for _ in range(2)]
        for done in [launch.wait() for launch in both]:
            scene.check_result(command, done)
    else:
        first = 2 * steps[command] // 3 if fault == "damaged-cache" else 1  # Late, when the cache is full.
        plan = Fault(
            "kill" if fault == "damaged-cache" else fault,
            step=rng.randint(first, steps[command]),
            delay=rng.choice(
                [0, rng.uniform(0, 0.002), rng.uniform(0, 0.002 if command == "publish" else 0.03)]
            ),
            filler=disk / "filler",
            spare=4096 * rng.choice([0, 0, 1, 2, 8]),
        )
        done = scene.launch(command, plan).wait()
        record_property("struck", STRUCK in done.stderr)
        if STRUCK not in done.stderr or (fault.startswith("full") and done.returncode != 2):
            scene.check_result(command, done)
        elif fault.startswith("full"):
            assert "space" in done.stderr and files(scene.site) == old_site, done.stderr
        else:
            assert done.returncode == (130 if fault == "ctrl-c" else -9), done.stderr
    eventually(lambda: not any(scene.processes()))
    (disk / "filler").unlink(missing_ok=True)
    assert not list(scene.tmp.glob("abreast-*"))
    assert old_runs.items() <= files(scene.results / "abreast").items()
    site = files(scene.site)
    assert site == old_site or (command == "publish" and same_but_for_its_stamp(site, old_site))
    if fault == "damaged-cache":
        damage(scene.cache, rng)

    scene.check_result(command, scene.launch(command).wait())
    assert same_but_for_its_stamp(files(scene.site), old_site)
    assert (stamp(files(scene.site)) != stamp(site)) == (command == "publish")
    assert not [*scene.box.root.rglob("*.partial"), *scene.cache.rglob("*.partial")]
    assert not list(scene.cache.glob("abreast/unfinished/*"))
    assert set(files(scene.box.root / ".asv/.html.abreast")) <= {".gitignore", "lock"}
    assert not scene.box.git("status", "--porcelain")
