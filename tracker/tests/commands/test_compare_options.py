"""Choosing cases, budgets, shards, settings and `abreast run`."""

import json
import shlex

import pytest
from sandbox import Sandbox

from abreast import case_names, store
from abreast.commands import shards
from abreast.errors import AbreastError
from abreast.model import Case, Comparison, Report, Verdict
from abreast.project.project import Project
from abreast.summary import causes

GRID = """
    import demo
    CLOCK = [0.0]
    class Grid:
        params = [[16, 64, 128], ["float16", "float32"]]
        param_names = ["channels", "dtype"]
        timer = staticmethod(lambda: CLOCK[0])
        def setup(self, channels, dtype): self.flops = channels * 1e9
        def time_conv(self, channels, dtype):
            half = demo.COST / 20 if channels > 16 else 0.5
            CLOCK[0] += channels * (half if dtype == "float16" else 1)
    class Gpu:
        def setup(self): raise NotImplementedError("no GPU")
        def time_it(self): pass
"""


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("grid"))
    box.commit({"demo.py": "COST = 10", "benchmarks/conv.py": GRID})
    box.write({"demo.py": "COST = 15"})
    return box


@pytest.fixture(scope="module")
def parts(grid):
    return [grid.compare("--shard", f"{index}/3")[0].report for index in (1, 2, 3)]


def test_one_cause_is_one_entry_and_its_command_reproduces_it(grid):
    done, _ = grid.compare()
    [entry] = [line for line in done.stdout.splitlines() if line.startswith("Slower")]
    assert entry == "Slower: +50% in 2 cases of conv.Grid.time_conv for float16, channels >= 64"
    command = next(line for line in done.stdout.splitlines() if "Reproduce" in line)
    again, cases = grid.compare(*shlex.split(command)[3:])
    assert (again.returncode, [case.verdict for case in cases.values()]) == (1, ["slower"] * 2)


def test_the_json_keeps_its_contract(grid):
    grid.compare("-b", r"time_conv\(64, 'float16'", "--threshold", "60%")
    found = json.loads((grid.root / ".asv/report.json").read_text(), parse_constant=pytest.fail)
    [case] = found["cases"]
    assert found["format"] == 1
    assert (case["benchmark"], case["params"]) == (
        "conv.Grid.time_conv",
        {"channels": "64", "dtype": "'float16'"},
    )
    assert [case[key] for key in ("verdict", "ratio", "low", "high")] == [
        "unchanged",
        *[pytest.approx(1.5)] * 3,
    ]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("nothing", "no case matches"), ("Gpu", "nothing was measured"), ("(", "valid regex")],
)
def test_measuring_nothing_is_not_a_pass(grid, pattern, message):
    done, _ = grid.compare("-b", pattern)
    assert done.returncode == 2
    assert message in done.stderr


def test_inconclusive_passes_unless_strict(costed):
    costed.commit({"benchmarks/c.py": "import random\ndef track_it(): return random.uniform(1, 100)"})
    done, cases = costed.compare("--threshold", "0.001%")
    assert (done.returncode, cases["c.track_it"].verdict) == (0, "inconclusive")
    assert "could not be decided" in done.stdout.splitlines()[0]
    assert done.report.model_copy(update={"strict": True}).exit_status == 1


def test_a_budget_that_is_spent_leaves_cases_inconclusive(costed):
    costed.commit(
        {
            "benchmarks/b.py": "import time\ndef track_it(n): time.sleep(0.3); return 1\ntrack_it.params = range(50)"
        }
    )
    done, cases = costed.compare("--budget", "3", "--strict")
    assert (done.returncode, {case.verdict for case in cases.values()}) == (1, {"inconclusive"})
    assert done.report.model_copy(update={"strict": False}).exit_status == 2
    assert "ran out" in cases["b.track_it(param1=49)"].reason


def test_shards_merge_into_the_whole_comparison(grid, parts, tmp_path):
    files = [tmp_path / f"{index}.json" for index in range(3)]
    for part, file in zip(parts, files, strict=True):
        store.save_report(part, file)
    assert grid.abreast("merge", *files, "--json", tmp_path / "all.json").returncode == 1
    merged = store.load(Report, tmp_path / "all.json")
    # The same number of pairs shows that each shard shared the allowance with all the cases.
    whole = grid.compare()[0].report
    assert sorted((c.name, c.verdict, c.pairs) for c in merged.cases) == sorted(
        (c.name, c.verdict, c.pairs) for c in whole.cases
    )
    files[1].write_text("{")
    assert "1.json is not an abreast report" in grid.abreast("merge", *files).stderr


def test_a_missing_duplicated_or_foreign_shard_is_named(parts):
    a, b, c = parts
    foreign = c.model_copy(update={"head": c.base})
    assert (
        shards.merge({"a": a, "c": c}).error == "shard 2/3 is missing. Add its file, or run that shard again."
    )
    assert (
        shards.merge({"a": a, "b": b, "c": c, "d": b}).error
        == "d duplicates shard 2, which is in b. Leave one of them out."
    )
    assert shards.merge({"x": foreign, "a": a, "b": b}).error.startswith("x is from another comparison")
    assert shards.merge({"a": a, "c": c}).exit_status != 0


def test_run_gives_time_gflops_and_a_ratio(grid, tmp_path):
    done = grid.abreast(
        "run",
        "main",
        "--python",
        "same",
        "--ratio",
        "dtype=float16",
        "--over",
        "dtype=float32",
        "--json",
        tmp_path / "run.json",
    )
    assert done.returncode == 0
    assert "2.00 GFLOPS" in done.stdout and "2x the speed" in done.stdout and "skipped: no GPU" in done.stdout
    assert [ratio["ratio"] for ratio in json.loads((tmp_path / "run.json").read_text())["ratios"]] == [
        pytest.approx(0.5)
    ] * 3


def load(tmp_path, text):
    (tmp_path / "asv.conf.json").write_bytes(text.encode())
    return Project.load(tmp_path / "asv.conf.json")


@pytest.mark.parametrize("threshold", ["5", '"5"', '"5%"', '" 5 % "', "5.0"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, threshold):
    text = f'\ufeff{{\r\n// a comment\r\n"version": 1, "repo": ".", "abreast": {{"Threshold": {threshold},}}}}\r\n'
    assert load(tmp_path, text).settings.threshold == 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('{"treshold": 5}', "no setting 'treshold'; did you mean 'threshold'"),
        ('{"threshold": 0.05}', "ambiguous: write 5% or 0.05%"),
        ('{"threshold": "big"}', "not a percentage"),
        ('{"budget": -1}', "abreast.budget"),
        ("{", "not valid JSON: line 1"),
        ("[" * 5000, "nested too deeply"),
        (" " * 300_000, "larger than the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_config_names_its_fault(tmp_path, settings, message):
    with pytest.raises(AbreastError, match=message):
        load(tmp_path, f'{{"version": 1, "repo": ".", "abreast": {settings}}}')


def test_every_printed_name_selects_its_own_case_alone():
    values = case_names.stable_values(
        map(repr, [1, "1", 10, "None", None, "a|b", "(", "a", "a", "x" * 99, "x" * 100])
    )
    cases = [Case(benchmark="b.time_it", params={"v": value}) for value in values]
    assert all(case_names.select(cases, [case.name]) == [case] for case in cases)


@pytest.mark.parametrize("pattern", ["time_it(n=1)", "Sums.time_it(n=1)", "time_it(1)"])
def test_a_name_without_its_module_selects_the_case(pattern):
    names = "b.Sums.time_it", "b.Sums.no_time_it"
    cases = [Case(benchmark=name, params={"n": n}) for name in names for n in ("1", "10")]
    assert case_names.select(cases, [pattern]) == cases[:1]


def test_benchmarks_hit_at_the_same_parameter_values_are_one_cause():
    cases = [
        Comparison(
            benchmark=name,
            params={"dtype": dtype},
            verdict="slower" if hit else "unchanged",
            ratio=1.3 if hit else 1,
        )
        for name, slow in [
            ("conv.time_a", "'float16'"),
            ("video.time_b", "'float16'"),
            ("pool.time_c", "'int8'"),
        ]
        for dtype in ("'float16'", "'int8'")
        for hit in [dtype == slow]
    ]
    found = [(cause.scope.title, cause.scope.where) for cause in causes.group(cases, Verdict.SLOWER)]
    assert found == [("conv.time_a, video.time_b", "float16"), ("pool.time_c", "int8")]


def test_the_latest_comparison_can_be_shown_again_without_measuring(grid):
    first = grid.abreast("compare", "--python", "same", "-b", "channels=64")
    again = grid.abreast("merge", ".asv/env/abreast/last.json")
    assert (first.returncode, again.returncode) == (1, 1)
    assert again.stdout.splitlines()[:4] == first.stdout.splitlines()[:4]
