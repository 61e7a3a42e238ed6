"""One real comparison of a suite that holds every awkward kind of benchmark."""

import pytest
from sandbox import Sandbox

BASE = """
import ctypes, os, signal, time
HEAD = False
def work(n): return sum(range(n))
"""
HEAD = BASE.replace("False", "True") + "def added(): return 1\n"

SUITE = {
    "benchmarks/faults.py": """
        import ctypes, os, signal, time
        import demo
        from asv_runner.benchmarks.mark import skip_for_params

        def time_raises():
            if demo.HEAD: raise KeyError("gone")
        def time_aborts():
            if demo.HEAD: os.abort()
        def time_segfaults():
            if demo.HEAD: ctypes.string_at(0)
        def time_killed():
            if demo.HEAD: os.kill(os.getpid(), signal.SIGKILL)
        def time_exits():
            if demo.HEAD: raise SystemExit(0)
        def time_hangs():
            if demo.HEAD: time.sleep(600)
        time_hangs.timeout = 2
        def time_broken(): 1 / 0
        def time_new_api(): demo.added()
        def time_spoiled(): pass

        class Skips:
            def setup(self):
                if demo.HEAD: raise NotImplementedError("no backend")
            def time_it(self): pass

        class AlwaysSkips:
            def setup(self): raise NotImplementedError("needs a GPU")
            def time_it(self): pass

        @skip_for_params([(1,)])
        def track_some(n): return n
        track_some.params = [1, 2]
    """,
    "benchmarks/needs_head.py": "from demo import added\ndef time_it(): added()",
    "benchmarks/needs_base.py": "import demo\nassert not demo.HEAD\ndef time_it(): pass",
    "benchmarks/crashes_on_import.py": "import os\nos.abort()",
    "benchmarks/values.py": """
        import os, random, time
        import demo

        def time_wrong(): return demo.work(10 if demo.HEAD else 10000)
        def time_unseeded(): return random.random()
        def time_own_path(): return demo.__file__
        def time_unchecked(): return demo.HEAD
        time_unchecked.check_result = False
        def time_slower(): time.sleep(0.02 if demo.HEAD else 0.002)
        def time_noisy(): time.sleep(random.uniform(0.001, 0.004) * (3 if demo.HEAD else 1))
        def track_gflops(): return 20 if demo.HEAD else 10
        def track_rate(): return 10 if demo.HEAD else 20
        track_rate.unit = "rows/s"
        def track_score(): return 20 if demo.HEAD else 10
        track_score.higher_is_better = True
        def track_zero(): return 0
        def track_negative(): return -1 if demo.HEAD else -5
        def track_nan(): return float("nan")
        def mem_list(): return [None] * (2000 if demo.HEAD else 1000)
        def timeraw_import(): return "import demo, time; time.sleep(0.2 if demo.HEAD else 0.01)"

        class Memory:
            def setup(self):
                self.held = b"x" * 100_000_000
                b"y" * 100_000_000  # A peak that is over before the call.
            def peakmem_call(self): b"x" * ((21 if demo.HEAD else 1) << 20)

        class Odd:
            params = [[object(), [object()], "a" * 10000, type("Lines", (), {"__repr__": lambda _: "a\\nb"})()]]
            def track_it(self, value): return 1
    """,
    "benchmarks/hooks.py": """
        import fcntl, itertools, os, pathlib, sys, threading, time
        import demo

        CLOCK = [0.0]
        def timer(): return CLOCK[0]  # Each call sets its own duration, so these verdicts are exact.
        def tick(seconds=1.0): CLOCK[0] += seconds

        class Mutates:
            def setup(self): self.data = [3, 2, 1]
            def time_sort(self):
                assert self.data == [3, 2, 1]
                self.data.sort()
                tick()

        class Once:
            setup_once, setups = True, 0
            def setup(self): self.setups += 1
            def time_it(self): tick(self.setups)

        class Exclusive:
            def setup(self): os.mkdir(os.environ["SHARED"] + "/held")
            def teardown(self): os.rmdir(os.environ["SHARED"] + "/held")
            def time_it(self): tick()

        class Cached:
            params = [1, 2]
            def setup_cache(self):
                with open(os.environ["SHARED"] + "/caches", "a") as log: log.write("x")
                pathlib.Path("data").write_text(str(demo.HEAD))
                return {"head": demo.HEAD}
            def time_it(self, cache, n):
                assert pathlib.Path("data").read_text() == str(cache["head"]) == str(demo.HEAD)
                tick(n)

        def time_timer(): tick(1.5 if demo.HEAD else 1)
        def time_stalls(calls=itertools.count(1)): tick(100 if demo.HEAD and next(calls) % 50 == 0 else 1)
        def time_first_call(calls=itertools.count()): tick(5 if demo.HEAD and next(calls) == 0 else 1)
        time_first_call.number, time_first_call.repeat, time_first_call.warmup_time = 1, 1, 0

        class Locks:
            lock = None
            def setup(self):
                if not self.lock:
                    self.lock = open(os.environ["SHARED"] + "/lock", "w")
                    fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            def time_it(self): tick()

        def time_prints():
            print("x" * 2_000_000); os.write(2, b"\\xff" * 1000); tick()
        def time_reads_stdin():
            sys.stdin.read(); tick()
        def time_starts_threads():
            threading.Thread(target=time.sleep, args=[600]).start(); tick()
    """,
    "benchmarks/dropped.py": "def time_it(): pass",
}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    box = Sandbox(shared / "mon projet é")
    box.commit({"demo.py": BASE, **SUITE})
    box.git("rm", "--quiet", "benchmarks/dropped.py")
    spoiled = SUITE["benchmarks/faults.py"].replace("time_spoiled(): pass", "time_spoiled(): typo")
    box.commit(
        {"demo.py": HEAD, "benchmarks/faults.py": spoiled, "benchmarks/fresh.py": "def time_it(): typo"}
    )
    (shared / "home").mkdir()
    env = {"SHARED": str(shared), "HOME": str(shared / "home")}
    done, cases = box.compare("HEAD~", "HEAD", "--threshold", "20", env=env)
    return done, cases, shared


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("faults.time_raises", "failed", "KeyError: 'gone'"),
        ("faults.time_aborts", "failed", "SIGABRT"),
        ("faults.time_segfaults", "failed", "SIGSEGV"),
        ("faults.time_killed", "failed", "SIGKILL, as happens when memory runs out"),
        ("faults.time_exits", "failed", "SystemExit"),
        ("faults.time_hangs", "failed", "timed out after 2 s"),
        ("faults.time_spoiled", "failed", "NameError"),
        ("faults.Skips.time_it", "failed", "now skips: no backend"),
        ("needs_base.time_it", "failed", "AssertionError"),
        ("fresh.time_it", "failed", "the case is new, and it fails"),
        ("faults.time_broken", "skipped", "already broken"),
        ("crashes_on_import", "skipped", "already broken on the base: killed by SIGABRT"),
        ("faults.AlwaysSkips.time_it", "skipped", "needs a GPU"),
        ("faults.track_some(param1=1)", "skipped", "skips these parameters"),
        ("faults.track_some(param1=2)", "unchanged", ""),
        ("faults.time_new_api", "new", "AttributeError"),
        ("needs_head.time_it", "new", "ImportError"),
        ("dropped.time_it", "removed", "no such case"),
        ("values.time_wrong", "wrong", "different answers"),
        ("values.time_slower", "slower", ""),
        ("values.timeraw_import", "slower", ""),
        ("values.mem_list", "slower", ""),
        ("values.Memory.peakmem_call", "slower", ""),
        ("values.track_gflops", "faster", ""),
        ("values.track_score", "faster", ""),
        ("values.track_rate", "slower", ""),
        ("values.track_zero", "unchanged", "by difference"),
        ("values.track_negative", "slower", "by difference"),
        ("values.track_nan", "skipped", "nan"),
        ("hooks.Mutates.time_sort", "unchanged", ""),
        ("hooks.Exclusive.time_it", "unchanged", ""),
        ("hooks.Cached.time_it(param1=2)", "unchanged", ""),
        ("hooks.time_timer", "slower", ""),
        ("hooks.time_stalls", "slower", ""),
        ("hooks.time_first_call", "slower", ""),
        ("hooks.Locks.time_it", "unchanged", ""),
        ("hooks.time_prints", "unchanged", ""),
        ("hooks.time_reads_stdin", "unchanged", ""),
        ("hooks.time_starts_threads", "unchanged", ""),
    ],
)
def test_each_situation_gets_its_verdict(compared, name, verdict, reason):
    case = compared[1][name]
    assert case.verdict == verdict, case
    assert reason in case.reason


@pytest.mark.parametrize("name", ["unseeded", "own_path", "unchecked"])
def test_answers_that_may_differ_are_not_wrong(compared, name):
    assert compared[1][f"values.time_{name}"].verdict in ("unchanged", "inconclusive")


def test_a_noisy_case_that_triples_is_not_left_out(compared):
    done, cases, _ = compared
    assert cases["values.time_noisy"].verdict in ("slower", "inconclusive")
    assert "values.time_noisy" in done.stdout


def test_a_failure_carries_its_traceback_without_this_machines_paths(compared):
    done, cases, shared = compared
    assert 'File "benchmarks/faults.py", line 7, in time_raises' in cases["faults.time_raises"].detail
    assert "in time_segfaults" in cases["faults.time_segfaults"].detail
    assert str(shared) not in done.stdout


def test_the_calls_own_memory_is_compared(compared):
    case = compared[1]["values.Memory.peakmem_call"]
    assert case.base < 3e6 and 20e6 < case.head < 25e6


def test_hooks_run_as_often_as_asv_runs_them(compared):
    _, cases, shared = compared
    assert (shared / "caches").read_text() == "xx"
    assert cases["hooks.Once.time_it"].head == 1
    assert cases["hooks.time_timer"].ratio == pytest.approx(1.5)


def test_odd_parameters_get_short_names_that_select_them_in_another_run(compared):
    _, cases, shared = compared
    odd = [name for name in cases if name.startswith("values.Odd")]
    assert len(odd) == 4
    assert all(len(name) < 100 and name.isprintable() and "0x" not in name for name in odd)
    box = Sandbox.at(shared / "mon projet é")
    assert list(box.compare("HEAD~", "HEAD", *(word for name in odd for word in ("-b", name)))[1]) == odd


def test_the_verdict_comes_first_and_sets_the_exit_status(compared):
    done, _, _ = compared
    assert done.returncode == 3
    assert done.stdout.startswith("1 case gave a different answer, 10 cases failed, ")
    assert "\x1b" not in done.stdout + done.stderr
