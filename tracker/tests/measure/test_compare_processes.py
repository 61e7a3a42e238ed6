"""What workers share, and what is left when a run is cut short."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import eventually

WAITS = """
    import os, pathlib, subprocess, time
    import demo
    def track_a(): return demo.COST
    def track_b():
        gate = pathlib.Path(os.environ["GATE"])
        if gate.exists():
            child = subprocess.Popen(["sleep", "600"])
            gate.write_text(f"{os.getpid()} {os.getppid()} {child.pid}")
        while gate.exists():
            time.sleep(0.02)
        return 1
"""


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state and not state.startswith("Z")


@pytest.fixture
def stuck(costed, tmp_path):
    """A comparison that has measured one pair and is now inside a benchmark, until its gate is removed."""
    gate = tmp_path / "gate"
    gate.touch()
    costed.commit({"benchmarks/b.py": WAITS})
    costed.write({"demo.py": "COST = 20"})
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    env = {"GATE": str(gate), "TMPDIR": str(scratch)}
    # A shell that starts the tests in the background has SIGINT ignored, and children inherit that.
    process = costed.start(
        "compare",
        "--python",
        "same",
        "--json",
        tmp_path / "cut.json",
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(gate.read_text)
    yield process, gate, env
    process.kill()
    process.communicate()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_run_and_the_next_run_carries_on(costed, stuck, tmp_path, how):
    process, gate, env = stuck
    pids = gate.read_text().split()
    assert all(map(running, pids))
    process.send_signal(how)
    _, errors = process.communicate()
    eventually(lambda: not any(map(running, pids)) and not any(Path(env["TMPDIR"]).iterdir()))
    if how != signal.SIGKILL:
        assert (process.returncode, "Traceback" in errors) == (130, False)
        assert json.loads((tmp_path / "cut.json").read_text())["cases"][0]["ratio"] == pytest.approx(2)
    gate.unlink()
    done, cases = costed.compare(env=env)
    assert "Resuming" in done.stderr and "Building" not in done.stderr
    assert cases["b.track_a"].verdict == "slower"
    assert "Resuming" not in costed.compare(env=env)[0].stderr


def test_a_second_run_in_one_checkout_waits_and_names_the_first(costed, stuck):
    first, gate, env = stuck
    second = costed.start("compare", "main", "main", "--python", "same", env=env)
    assert f"process {first.pid}" in second.stderr.readline()
    gate.unlink()
    second.communicate()
    assert (first.wait(), second.returncode) == (1, 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_on_a_full_disk_the_result_still_reaches_the_terminal(costed):
    costed.write({"demo.py": "COST = 20"})
    done = costed.abreast("compare", "--python", "same", "--json", "/dev/full")
    assert done.returncode == 2
    assert "No space left" in done.stderr
    assert "1 case got worse" in done.stdout


def library(tmp_path, source):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "library.py").write_text(source)
    return {"ASV_PYTHONPATH": str(folder)}


SHARING = """
    import os
    os.environ["THREADS"] = "3"
    import demo, library
    def track_threads(): return library.THREADS
    def track_imported_before_the_host(): return int(library.PID not in (os.getpid(), os.getppid()))
"""


def test_libraries_are_imported_once_for_both_sides_with_the_suites_variables(costed, tmp_path):
    env = library(tmp_path, "import os\nPID, THREADS = os.getpid(), int(os.environ.get('THREADS', 8))")
    costed.commit({"benchmarks/b.py": SHARING})
    expected = [int(sys.platform == "linux"), 3]
    for _ in ("cold", "warm"):
        assert [case.head for case in costed.compare(env=env)[1].values()] == expected


def test_a_library_that_imports_the_project_is_not_shared(costed, tmp_path):
    env = library(tmp_path, "try:\n    from demo import COST\nexcept ImportError:\n    COST = 1")
    costed.commit({"benchmarks/b.py": "import library\ndef track_it(): return library.COST"})
    costed.write({"demo.py": "COST = 20"})
    case = costed.compare(env=env)[1]["b.track_it"]
    assert (case.base, case.head) == (10, 20)


def test_a_thread_started_on_import_is_there_in_the_worker(costed):
    pool = "from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor(1)\nPOOL.submit(int).result()"
    suite = "import demo, threading\ndef track_it(): return demo.POOL.submit(threading.active_count).result()\ntimeout = 5"
    costed.commit({"demo.py": pool, "benchmarks/b.py": suite})
    assert costed.compare()[1]["b.track_it"].head == 2


def test_the_idle_sides_threads_do_not_run(costed, tmp_path):
    suite = """
        import os, pathlib, threading, time
        import demo
        MINE, OTHER = (pathlib.Path(os.environ["SHARED"], name) for name in (["a", "b"] if demo.COST == 10 else ["b", "a"]))
        CLOCK = [0]
        def spin():
            while True:
                MINE.write_text(str(time.time_ns())); time.sleep(0.001)
        class Spins:
            setup_once = True
            timer = staticmethod(lambda: CLOCK[0])
            def setup(self):
                OTHER.touch(); threading.Thread(target=spin).start()
            def teardown(self): pass
            def time_it(self):
                time.sleep(0.01); before = OTHER.read_text(); time.sleep(0.01)
                CLOCK[0] += 1 if OTHER.read_text() == before else 100
    """
    costed.commit({"benchmarks/b.py": suite})
    costed.write({"demo.py": "COST = 20"})
    case = costed.compare(env={"SHARED": str(tmp_path)})[1]["b.Spins.time_it"]
    assert (case.base, case.head) == (1, 1)


def test_a_failure_that_does_not_repeat_is_reported_without_failing_the_run(costed, tmp_path):
    once = f"""
        import demo, pathlib
        def track_it():
            fuse = pathlib.Path({str(tmp_path / "x")!r})
            if demo.COST == 20 and fuse.exists(): fuse.rmdir(); 1 / 0
            return 1
    """
    (tmp_path / "x").mkdir()
    costed.commit({"benchmarks/b.py": once + "    def track_sound(): return 1"})
    costed.write({"demo.py": "COST = 20"})
    done, cases = costed.compare()
    assert (done.returncode, cases["b.track_it"].verdict) == (0, "inconclusive")
    assert "failed once" in done.stdout


def test_the_tracker_imports_no_torch():
    code = "import sys, abreast.cli.compare, abreast.cli.record, abreast.cli.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_base_that_is_flaky_does_not_make_a_regression_new(costed, tmp_path):
    suite = f"""
        import demo, os
        def track_it():
            if demo.COST == 10:
                with open({str(tmp_path / "calls")!r}, "a") as log:
                    log.write("x"); assert log.tell() not in (2, 3)
            return demo.COST
    """
    costed.commit({"benchmarks/b.py": suite})
    costed.write({"demo.py": "COST = 20"})
    assert costed.compare()[1]["b.track_it"].verdict == "slower"


def test_the_run_goes_on_when_the_parent_process_is_killed(costed, stuck):
    process, gate, _ = stuck
    host = gate.read_text().split()[1]
    parent = subprocess.check_output(["ps", "-o", "ppid=", "-p", host]) if sys.platform == "linux" else host
    os.kill(int(parent), signal.SIGKILL)
    gate.unlink()
    assert "1 case got worse" in process.communicate()[0]
