"""Comparing, recording and examining benchmarks that are pytest tests. Neither plugin needs to be installed."""

import json

import pytest
from pytest_sandbox import PytestSandbox

OPTIONS = """
[tool.pytest.ini_options]
addopts = '''--strict-markers --strict-config -x -m "not benchmark" --cov demo --cov-report=html -n 4 --timeout 0.001
    --benchmark-skip --benchmark-columns min,max -p no:doctest --randomly-seed=1'''
required_plugins = ["pytest-cov"]
filterwarnings = ["error"]
timeout = 1
pythonpath = ["."]
"""
LIBRARY = """
    import clock
    def work(n=1):
        clock.now += COST * n
        return n
    def answer(): return ANSWER
    def spin(): return sum(range(COST * 2000))
    class Thing:
        def __repr__(self): return f"Thing{COST}"
"""
CONFTEST = """
    import os, pytest

    def pytest_benchmark_update_json(config, benchmarks, output_json): pass

    def pytest_collection_modifyitems(config, items):
        assert not config.getoption("--benchmark-skip")
        note("collected")

    def note(event):
        with open(os.environ["EVENTS"], "a") as file:
            print(event, file=file)

    @pytest.fixture(scope="session")
    def resource():
        note("opened")
        yield 3
        note("closed")
"""
TESTS = """
    import itertools, sys, unittest, pathlib, pytest
    import clock, demo, unpackaged
    from . import helper

    exact = pytest.mark.benchmark(timer=lambda: clock.now, group="exact")

    @exact
    @pytest.mark.parametrize("thing", [demo.Thing()], ids=["small"])
    @pytest.mark.parametrize("n", [1, 10])
    def test_called(benchmark, n, thing, resource):
        benchmark.extra_info["size"] = n
        assert benchmark(demo.work, n=n * resource) == n * 3
        assert benchmark.group == "exact" and benchmark.stats.stats.mean >= 3 * n
        assert sys.gettrace() is None and pathlib.Path("pyproject.toml").exists()

    class TestKinds:
        @exact
        def test_decorator(self, codspeed_benchmark):
            @codspeed_benchmark
            def result():
                clock.now += helper.COST
                return 7
            assert result == 7

        @exact
        def test_pedantic(self, benchmark):
            inputs, held = [5] * 4, []
            def setup():
                clock.now += 1000
                held.append(1)
                return (), {"n": inputs.pop()}
            def teardown(n):
                clock.now += 1000
                held.pop()
            assert benchmark.pedantic(demo.work, setup=setup, teardown=teardown, rounds=3, warmup_rounds=1) == 5
            assert not held

        @exact
        def test_fresh_inputs(self, benchmark):
            sizes = itertools.chain([1, 1], itertools.repeat(6))
            benchmark.pedantic(demo.work, setup=lambda: ((next(sizes),), {}), rounds=2)

        @exact
        def test_once(self, benchmark):
            once = iter([2])
            assert benchmark.pedantic(lambda a, b: demo.work(next(once) + a + b), (1,), {"b": 1}) == 4

    @exact
    def test_marker(resource):
        demo.work(resource)

    @exact
    class TestUnit(unittest.TestCase):
        def test_marker(self): demo.work(2)

    @exact
    def test_unpackaged(benchmark):
        benchmark(unpackaged.work)

    def test_assertion(benchmark):
        assert benchmark(demo.answer) == 42

    def test_unused(benchmark): pass

    @pytest.mark.skipif(True, reason="not here")
    def test_skipped(benchmark): benchmark(int)

    def test_skips_inside(benchmark): benchmark(pytest.skip, "not now")

    @pytest.mark.xfail(reason="a known bug")
    def test_xfail(benchmark): benchmark(lambda: 1 / 0)

    def test_plain(): raise SystemExit("this is no benchmark")
"""
FILE = "demo/tests/test_speed.py"


def revision(cost, answer):
    return {
        "demo/__init__.py": f"    COST, ANSWER = {cost}, {answer}" + LIBRARY,
        "unpackaged.py": f"import clock\ndef work(): clock.now += {cost}",
        "demo/tests/helper.py": f"COST = {cost}",
    }


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The head doubles each cost. The tests lie inside the package, so each wheel has its own copy of them."""
    folder = tmp_path_factory.mktemp("pytest")
    box = PytestSandbox(folder / "demo", OPTIONS)
    box.write({"clock.py": "now = 0.0", "conftest.py": CONFTEST, "demo/tests/__init__.py": "", FILE: TESTS})
    box.write({"demo/tests/test_optional.py": "import pytest\npytest.importorskip('absent_library')"})
    box.commit(revision(1, 42) | {"demo/tests/test_old.py": "def test_gone(benchmark): benchmark(int)"})
    (box.root / "demo/tests/test_old.py").unlink()
    box.write(revision(2, 43) | {"demo/tests/test_broken.py": "import absent_library"})
    done, cases = box.compare("--pytest", "demo/tests", "--jobs", "1", env={"EVENTS": str(folder / "events")})
    done.events, done.box = (folder / "events").read_text().split(), box
    return done, {name.removeprefix(f"{FILE}::"): case for name, case in cases.items()}


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("test_called(n=1, thing=small)", 3),
        ("test_called(n=10, thing=small)", 30),
        ("TestKinds::test_pedantic", 5),
        ("TestKinds::test_fresh_inputs", 6),
        ("TestKinds::test_once", 4),
        ("test_marker", 3),
        ("TestUnit::test_marker", 2),
        ("test_unpackaged", 1),
    ],
)
def test_each_side_times_its_own_code_and_nothing_around_it(compared, name, base):
    case = compared[1][name]
    assert (case.verdict, case.base, case.head) == ("slower", pytest.approx(base), pytest.approx(2 * base))


def test_both_sides_run_the_tests_and_helpers_of_the_head(compared):
    case = compared[1]["TestKinds::test_decorator"]
    assert (case.verdict, case.base, case.head) == ("unchanged", pytest.approx(2), pytest.approx(2))


def test_an_assertion_that_fails_on_the_head_alone_fails_the_case(compared):
    done, cases = compared
    assert (done.returncode, cases["test_assertion"].verdict) == (3, "failed")
    assert "assert 43 == 42" in cases["test_assertion"].reason
    assert f'"{FILE}"' in cases["test_assertion"].detail and "_pytest" not in cases["test_assertion"].detail


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("test_skipped", "skipped", "not here"),
        ("test_skips_inside", "skipped", "not now"),
        ("test_xfail", "skipped", "expected to fail: a known bug"),
        ("test_unused", "skipped", "never called the benchmark fixture"),
        ("demo/tests/test_optional.py", "skipped", "could not import 'absent_library'"),
        (
            "demo/tests/test_broken.py",
            "failed",
            "No module named 'absent_library'. If it is a test dependency",
        ),
        ("demo/tests/test_old.py::test_gone", "removed", ""),
    ],
)
def test_a_case_without_a_time_says_why(compared, name, verdict, reason):
    assert compared[1][name].verdict == verdict and reason in compared[1][name].reason


def test_only_benchmarks_are_cases_and_their_parameters_are_kept(compared):
    assert "test_plain" not in compared[1]
    case = compared[1]["test_called(n=10, thing=small)"]
    assert (case.benchmark, case.params) == (f"{FILE}::test_called", {"n": "10", "thing": "'small'"})


def test_collection_is_shared_by_a_round_and_fixtures_are_torn_down(compared):
    done, cases = compared
    assert done.events.count("opened") == done.events.count("closed") > 0
    assert done.events.count("collected") < sum(case.pairs for case in cases.values())


def test_the_checkout_is_left_clean_and_follow_up_commands_name_the_tests(compared):
    done, _ = compared
    assert ".abreast" not in done.box.git("status", "--porcelain")
    assert not (done.box.root / ".pytest_cache").exists()
    assert done.report.options == ["--python", "same", "--pytest", "demo/tests"]


def test_the_other_commands_work_from_the_settings_in_pyproject(tmp_path):
    settings = '[tool.abreast]\npytest = "perf.py"\njobs = 1\nthreshold = "50%"\n'
    box = PytestSandbox(
        tmp_path / "demo", settings + '[tool.pytest.ini_options]\naddopts = "--import-mode=importlib"'
    )
    tests = """
        import demo, pytest
        @pytest.mark.parametrize("text", ["a(b"])
        def test_work(benchmark, text):
            benchmark.pedantic(demo.work, setup=lambda: ((text,), {}), rounds=100)
        def test_sort(benchmark):
            benchmark(list(range(999, 0, -1)).sort)
    """
    library = "def work(text):\n    sum(range({}))\n"
    good = box.commit({"perf.py": tests, "demo/__init__.py": library.format(2_000)})
    bad = box.commit({"demo/__init__.py": library.format(40_000)}, "Count further")

    def abreast(*args, status=0):
        done = box.abreast(*args, *["--python", "same"] * (args[0] not in ("history", "publish")))
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    [name] = abreast("list", "-b", "work").splitlines()
    assert name == "perf.py::test_work(text='a(b')"
    abreast("record", "--last", "2", "-b", name)
    assert "Count further" in abreast("history") and "1 event" in abreast("publish")
    assert (box.root / ".abreast/html/index.html").exists() and not box.git("status", "--porcelain")
    assert "demo/__init__.py:2" in abreast("explain", good, bad, "-b", name, "--budget", "2")
    abreast("check", "--budget", "0", "-b", "sort", "--json", tmp_path / "check.json", status=1)
    [case] = json.loads((tmp_path / "check.json").read_text())["cases"]
    assert (case["benchmark"], [each["kind"] for each in case["findings"]]) == (
        "perf.py::test_sort",
        ["mutated"],
    )


def test_check_gives_remedies_that_exist_in_pytest(tmp_path):
    box = PytestSandbox(tmp_path / "demo", '[tool.abreast]\npytest = "perf.py"\njobs = 1\n')
    tests = """
        import random, time
        def test_error(benchmark): benchmark(lambda: 1 / 0)
        def test_mutated(benchmark): benchmark(lambda items: items.append(sum(range(5000))), [])
        def test_unseeded(benchmark): benchmark(sorted, [random.random() for _ in range(500)])
        def test_setup(benchmark):
            benchmark.pedantic(lambda: sum(range(5000)), setup=lambda: time.sleep(0.05), rounds=20)
    """
    box.commit({"perf.py": tests})
    done = box.abreast("check", "--python", "same", "--budget", "0")
    for remedy in (
        "pytest.skip()",
        "use the `setup` of benchmark.pedantic",
        'extra_info["check_result"]',
        "build them in the test or a fixture",
    ):
        assert remedy in done.stdout
    assert not [word for word in ("setup_once", "setup_cache", "NotImplementedError") if word in done.stdout]


def test_a_slow_setup_that_leaves_a_case_undecided_gets_a_remedy_that_exists_in_pytest(tmp_path):
    box = PytestSandbox(tmp_path / "demo", '[tool.abreast]\npytest = "perf.py"\njobs = 1\n')
    tests = """
        import time
        def test_work(benchmark):
            benchmark.pedantic(lambda: sum(range(5000)), setup=lambda: time.sleep(1.1))
    """
    box.commit({"perf.py": tests})
    box.write({"demo/__init__.py": "EDITED = True"})
    reason = box.compare("--budget", "7")[1]["perf.py::test_work"].reason
    assert "Most of its time went to the setup" in reason
    assert "benchmark.pedantic" in reason and "setup_once" not in reason
