"""What a median of warm calls would miss, and where the time goes. Clocks are fake, or effects are huge."""

import time

import pytest
from sandbox import Sandbox

BASE = """
    import functools, itertools, time
    HEAD = False
    calls = itertools.count(1)
    def spin(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end: pass
    def stalls(): spin(0.0002)
    def starts(): spin(0.001)
    def remembers(): spin(0.01)
    CACHE = {}
    def cached():
        if 0 not in CACHE: CACHE[0] = 1
        return CACHE[0]
    def edited():
        # A comment.
        return 1
    def reworded():
        return 1
"""
HEAD = (
    BASE.replace("False", "True")
    .replace("spin(0.0002)", "spin(0.0002 + 0.01 * (next(calls) % 50 == 0))")
    .replace("spin(0.001)", "spin(0.001 + 0.3 * (next(calls) == 1))")
    .replace("def remembers(): spin(0.01)", "@functools.cache\n    def remembers(): spin(0.03)")
    .replace("# A comment.\n        return 1", "return 2")
    .replace("def reworded():", "def reworded():\n        'A docstring.'")
)
SUITE = """
    import functools, os, time
    import demo

    def time_stalls(): demo.stalls()
    def time_starts(): demo.starts()
    def time_remembers(): demo.remembers()
    def time_waits_on_one_side():
        demo.spin(0.001)
        if demo.HEAD: time.sleep(0.005)

    CLOCK = [0.0]
    class Exact:
        timer = staticmethod(lambda: CLOCK[0])
        def tick(self, seconds): CLOCK[0] += seconds

    class Code(Exact):
        def time_edited(self): self.tick(demo.edited())
        def time_constant(self): self.tick(demo.reworded() + demo.HEAD)

    class Limited(Exact):
        repeat, number, warmup_time = 10, 1, 0
        inputs = list(range(12))
        def setup(self): self.input = self.inputs.pop()
        def time_it(self): self.tick(1 + demo.HEAD)

    @functools.cache
    def memo(): return 1
    SETUPS = [0]
    class Costly(Exact):
        "A call's time is the number of setups in its process, so it shows whether the setup was reused."
        def setup(self):
            time.sleep(0.02); memo.cache_clear(); demo.CACHE.clear()
            SETUPS[0] += 1
            self.data, self.setups = {"rows": [3, 2, 1]}, min(SETUPS[0], 4)
        def time_reads(self): self.tick(self.setups * len(self.data))
        def time_sorts(self): self.data["rows"].sort(); self.tick(self.setups)
        def time_caches(self): self.tick(self.setups * memo())
        def time_library_caches(self): self.tick(self.setups * demo.cached())

    class Unseeded(Exact):
        def setup_cache(self): return os.urandom(8)
        def time_it(self, data): self.tick(1); return data

    def track_count(): return 5
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("edits"))
    box.commit({"demo.py": BASE, "benchmarks/b.py": SUITE})
    box.write({"demo.py": HEAD})
    return box.compare("--threshold", "20")


def test_a_stall_in_one_call_of_fifty_doubles_the_mean(compared):
    case = compared[1]["b.time_stalls"]
    assert (case.verdict, case.ratio) == ("slower", pytest.approx(2, rel=0.15))
    assert "a few calls take much longer" in case.reason and case.calls > 100


def test_a_new_cost_on_the_first_call_is_reported(compared):
    done, cases = compared
    case = cases["b.time_starts"]
    assert (case.verdict, case.first_call.slower, case.first_call.cached) == ("unchanged", True, False)
    assert case.first_call.head > 0.3
    assert "The first call is slower: " in done.stdout


def test_a_slower_function_behind_a_new_cache_is_not_simply_faster(compared):
    done, cases = compared
    first = cases["b.time_remembers"].first_call
    assert (first.cached, first.slower) == (True, True)
    assert "Calls after the first only return a cached result. The first call is slower: " in done.stdout
    assert "-100%" not in done.stdout
    assert [name for name, case in cases.items() if case.first_call] == ["b.time_remembers", "b.time_starts"]


def test_waiting_on_one_side_counts(compared):
    assert compared[1]["b.time_waits_on_one_side"].verdict == "slower"


def test_a_slower_case_names_the_changed_functions_that_it_runs_or_says_that_there_are_none(compared):
    _, cases = compared
    edited, constant = cases["b.Code.time_edited"], cases["b.Code.time_constant"]
    assert (edited.verdict, edited.changed_functions) == ("slower", ["demo.edited"])
    assert (constant.verdict, constant.changed_functions) == ("slower", [])


def test_a_benchmark_gets_no_more_calls_than_asv_would_give_it(compared):
    case = compared[1]["b.Limited.time_it"]
    assert (case.verdict, case.ratio) == ("slower", pytest.approx(2))


def test_a_costly_setup_is_reused_only_where_the_call_leaves_nothing_behind(compared):
    setups = {name.partition("time_")[2]: case.base for name, case in compared[1].items() if "Costly" in name}
    assert setups.pop("reads") == 1 < min(setups.values()) and len(setups) == 3


def test_random_data_in_each_sides_setup_cache_is_not_a_wrong_answer(compared):
    assert compared[1]["b.Unseeded.time_it"].verdict == "unchanged"


def test_a_value_that_repeats_exactly_takes_two_pairs(compared):
    case = compared[1]["b.track_count"]
    assert (case.verdict, case.pairs) == ("unchanged", 2)


def test_the_budget_stops_a_benchmark_that_hangs_and_the_others_are_still_decided(costed):
    costed.commit({"benchmarks/a.py": "import time\ndef time_hangs(): time.sleep(600)\ntimeout = 600"})
    costed.write({"demo.py": "COST = 10.0"})
    start = time.monotonic()
    done, cases = costed.compare("--budget", "6")
    assert time.monotonic() - start < 100
    assert (done.returncode, cases["b.track_cost"].verdict) == (2, "unchanged")
    assert "stopped for lack of time" in cases["a.time_hangs"].reason
    assert done.stdout.startswith("Could not tell: of 2 cases, 1 was never measured")
    assert "`a.time_hangs` used" in done.stdout


def test_cases_run_at_once_unless_they_hold_resources_or_use_threads(costed, tmp_path):
    suite = f"""
        import os, pathlib, threading, time
        HERE = pathlib.Path({str(tmp_path / "running")!r})
        def others():
            mine = HERE / str(os.getpid())
            mine.touch(); time.sleep(0.2)
            count = len(list(HERE.iterdir())) - 1
            mine.unlink()
            return count
        def track_free(n):
            if others(): (HERE.parent / "overlapped").touch()
            return 1
        track_free.params = [1, 2]
        class Holds:
            def teardown(self): pass
            def track_it(self): return 1 + others()
        def track_threads():
            thread = threading.Thread(target=sum, args=[range(10**7)])
            thread.start(); thread.join()
            return 1 + others()
    """
    (tmp_path / "running").mkdir()
    costed.commit({"benchmarks/b.py": suite})
    _, cases = costed.compare("--jobs", "2")
    assert (tmp_path / "overlapped").exists()
    assert [(cases[name].base, cases[name].head) for name in ("b.Holds.track_it", "b.track_threads")] == [
        (1, 1)
    ] * 2
