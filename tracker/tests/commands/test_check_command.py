"""Each fault beside a sound twin. They share one run, since starting it costs more than a case does."""

import json

import pytest
from sandbox import Sandbox

from abreast.commands.check.diagnose import detectable
from abreast.stats.verdict import Rules

SUITE = """
import functools, os, random, threading, time
def work(): return sum(range(5000))
def items(): yield from range(5000)
@functools.cache
def memo(): return sum(range(2_000_000))
def fan_out(count):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
DATA = list(range(5000, 0, -1))
NOISE = [random.random() for _ in range(5000)]

def time_sound(): return work()
def time_raises(): raise ValueError("no good")
def time_generator(): return items()
def time_consumed(): return list(items())
def time_cached(): return memo()
def time_empty(): pass
def time_global(): DATA.sort()
def time_unseeded(): return sum(NOISE)
def time_draws(): [random.random() for _ in range(500)]
def time_crowd(): fan_out(os.cpu_count() + 1)
def time_thread(): fan_out(1)
def track_value(): return 3
class Cleared:
    def setup(self): memo.cache_clear()
    def time_it(self): return memo()
class Rebuilt:
    def setup(self): self.data = random.Random(0).sample(range(5000), 2000)
    def time_it(self): self.data.sort()
class Once(Rebuilt):
    setup_once = True
class Memoised(Rebuilt):
    def setup(self):
        if not hasattr(self, "data"): super().setup()
class Buffer:
    setup_once = True
    def setup(self): self.out = [0] * 5000
    def time_it(self): self.out[:] = range(5000)
class Slow:
    def setup(self): time.sleep(0.03)
    def time_it(self): return work()
class SlowOnce(Slow):
    setup_once = True
class Cuda:
    params = [False, True]
    param_names = ["waits"]
    def setup(self, waits):
        import sys, types
        self.queue = queue = []
        stream = types.SimpleNamespace(query=lambda: not queue)
        self._cuda = types.SimpleNamespace(
            is_initialized=lambda: True, synchronize=queue.clear, current_stream=lambda: stream
        )
        sys.modules["torch"] = types.SimpleNamespace(
            cuda=self._cuda, Tensor=type("Tensor", (), {}), get_num_threads=lambda: 1,
            default_generator=types.SimpleNamespace(get_state=lambda: memoryview(b"")),
        )
    def time_it(self, waits):
        self.queue.append(work())
        if waits: self._cuda.synchronize()
"""
FAULTS = {
    "time_raises": "error",
    "time_generator": "unconsumed",
    "time_cached": "cached",
    "time_empty": "clock-floor",
    "time_global": "mutated",
    "Once.time_it": "mutated",
    "Memoised.time_it": "mutated",
    "time_unseeded": "unseeded",
    "time_draws": "unseeded",
    "Slow.time_it": "setup-dominates",
    "Cuda.time_itFalse": "unsynchronised",
    "time_crowd": "oversubscribed",
}
SOUND = ["time_sound", "time_consumed", "time_thread", "track_value", "Cuda.time_itTrue"]
SOUND += [f"{name}.time_it" for name in ("Cleared", "Rebuilt", "Buffer", "SlowOnce")]


def check(box, *args):
    file = box.root.parent / "check.json"
    done = box.abreast("check", "--python", "same", "--json", file, *args)
    cases = json.loads(file.read_text())["cases"]
    return done, {c["benchmark"].removeprefix("b.") + "".join(c["params"].values()): c for c in cases}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("check") / "project")
    box.commit()
    box.write({"benchmarks/b.py": SUITE})
    return check(box, "--budget", "0")


@pytest.mark.parametrize(("name", "kind"), FAULTS.items())
def test_a_fault_is_named_with_its_remedy(checked, name, kind):
    done, cases = checked
    assert [finding["kind"] for finding in cases[name]["findings"]] == [kind]
    assert cases[name]["findings"][0]["remedy"] in done.stdout
    assert done.returncode == 1


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_twin_has_no_finding(checked, name):
    case = checked[1][name]
    assert (case["findings"], case["skipped"]) == ([], None)


def test_a_sound_suite_passes_and_an_exact_value_has_no_noise(costed):
    done, cases = check(costed)
    assert (done.returncode, cases["track_cost"]["detectable"]) == (0, 0)
    assert "Smallest change" in done.stdout


def test_noise_and_a_larger_suite_both_raise_the_detectable_change():
    quiet, noisy, one, many = [0.01, -0.01], [0.05, -0.05], Rules(0.03, 1), Rules(0.03, 100)
    assert 0 < detectable(quiet, one) < detectable(quiet, many) < detectable(noisy, many)
