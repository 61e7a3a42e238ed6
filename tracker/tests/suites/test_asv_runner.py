"""Each private name of asv_runner that the worker uses still means what `in_worker/runner.py` takes it to."""

import sys

import pytest

from abreast.suites.asv.in_worker import runner

timeout = 7


class Example:
    params, param_names = ((1, 2), ("a", "b")), ("n", "kind")
    skip_params = ((2, "a"),)

    def setup(self, *_):
        self.number = 3

    def teardown(self, *_):
        pass

    def setup_cache(self):
        return 1

    def time_it(self, *_):
        pass

    def timeraw_it(self, n, kind):
        return f"import time; time.sleep({n} / 100)"


class ReadsSelf(Example):
    size = 1

    def setup_cache(self):
        return self.size


def benchmark(owner=Example, name="time_it"):
    return runner.make_benchmark(name, sys.modules[__name__], owner, getattr(owner, name))


def test_attributes_parameters_and_hooks():
    found = benchmark()
    assert isinstance(found, runner.TimeBenchmark)
    assert (runner.attribute(found, "timeout"), runner.attribute(found, "absent", 5)) == (7, 5)
    assert [runner.choose_case(found, index) for index in (1, 2)] == [(1, "b"), None]
    runner.param_values(found)[0].reverse()
    assert runner.choose_case(found, 1) == (2, "b")
    [setup], [teardown] = runner.hooks(found)
    assert (setup.__name__, teardown.__name__, found.number) == ("setup", "teardown", 0)
    setup()
    runner.reload_timing_attributes(found)
    assert found.number == 3
    assert runner.description(found)["params"] == [["1", "2"], ["'a'", "'b'"]]


def test_a_timeraw_benchmark_is_timed_in_a_new_process():
    assert runner.time_in_new_process(benchmark(name="timeraw_it"), (2, "a")) >= 0.02


@pytest.mark.parametrize(("parent", "shared"), [(Example, True), (ReadsSelf, False)])
def test_subclasses_share_a_cache_only_if_it_does_not_read_self(parent, shared):
    keys = {runner.cache_key(benchmark(type(name, (parent,), {}))) for name in "AB"}
    assert (len(keys) == 1) == shared
