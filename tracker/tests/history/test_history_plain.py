"""Events from plain asv results."""

import json
import math
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from histories import Recorder, noisy, sha, summary, write_asv, write_table

from abreast.history.build import build_history
from abreast.history.series.steps import find_steps

ROOT = Path(__file__).parents[3]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data sets are not beside the repository"
)


def mixed_pool(commits, benchmarks, seed=0):
    """Three types of runner, each of which moves each benchmark by its own amount."""
    rng = np.random.default_rng(seed)
    types = rng.normal([[-0.15], [0], [0.15]], 0.05, (3, benchmarks))
    return noisy(commits, benchmarks, seed=seed + 1) * np.exp(types[rng.integers(0, 3, commits)])


def test_a_small_step_is_found_under_a_mixed_pool_of_runners(tmp_path):
    table = mixed_pool(150, 30)
    table[90:, 4] *= 1.05
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 89, 90)]
    [case] = history.events[0].cases
    assert case.low < 1.05 < case.high < 1.06


@pytest.mark.parametrize("pool", [noisy, mixed_pool])
def test_half_of_the_suite_slowing_at_once_does_not_praise_the_other_half(tmp_path, pool):
    table = pool(200, 30)
    table[100:, :15] *= 1.1
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 99, 100)]
    assert len(history.events[0].cases) == 15


def test_a_step_under_noise_that_a_few_benchmarks_share_is_blamed_on_its_own_case(tmp_path):
    table = noisy(150, 3, noise=0.005) * noisy(150, 1, noise=0.05, seed=1)
    table[70:, 1] *= 1.05
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 69, 70)]
    assert [case.benchmark for case in history.events[0].cases] == ["m1.time_it"]


def test_huge_outliers_in_two_benchmarks_do_not_pass_for_a_runner(tmp_path):
    table = mixed_pool(200, 30)
    table[5::14, :2] *= 100
    table[100:, 0] *= 1.05
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 99, 100)]
    assert history.events[0].worst.ratio == pytest.approx(1.05, abs=0.01)
    assert history.lines[0].series[1].level[5] > 50 * history.lines[0].series[1].level[4]


def test_a_step_smaller_than_the_gap_between_two_modes_is_placed_at_its_commit():
    rng = np.random.default_rng(0)
    for _ in range(10):
        series = rng.normal(0, 0.004, 400) + 0.08 * (rng.random(400) < 0.4) + 0.05 * (np.arange(400) >= 200)
        assert [step.after for step in find_steps(series, 0.03)] == [200]


@pytest.mark.parametrize("benchmarks", [1, 6])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_one_percent_at_each_of_forty_commits_is_one_creep(tmp_path, benchmarks, noise):
    table = noisy(80, benchmarks, noise)
    table[:, 0] *= 1.01 ** np.clip(np.arange(80) - 20, 0, 40)
    write_table(tmp_path, table)
    [event] = build_history(tmp_path).events
    assert event.kind == "creep"
    assert event.worst.ratio == pytest.approx(1.01**40, rel=0.04)


def test_slower_then_fixed_is_recovered_and_a_lone_outlier_is_nothing(tmp_path):
    table = noisy(200, 2)
    table[50:56, 0] *= 1.5
    table[120, 1] *= 3
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "recovered", 49, 50)]
    assert history.events[0].recovered == sha(56)


def test_a_jump_in_the_newest_run_is_undecided_not_silent(tmp_path):
    table = noisy(30, 1)
    table[-1] *= 2
    write_table(tmp_path, table)
    [line] = build_history(tmp_path).lines
    assert (line.events, [case.verdict for case in line.latest.problems]) == ([], ["inconclusive"])


@pytest.mark.parametrize("benchmarks", [1, 3, 12])
def test_a_renamed_machine_is_a_marker_and_its_name_is_never_shown(tmp_path, benchmarks):
    table = noisy(40, benchmarks)
    table[20:] *= np.linspace(1.1, 1.3, benchmarks)
    write_table(tmp_path, table, lambda index: {"machine": "secret-a" if index < 20 else "secret-b"})
    history = build_history(tmp_path)
    [line] = history.lines
    assert (line.events, [(m.kind, m.commit) for m in line.markers]) == ([], [("runner", sha(20))])
    assert "secret" not in repr(history)


@pytest.mark.parametrize("benchmarks", [3, 5, 30])
def test_everything_moving_is_told_once(tmp_path, benchmarks):
    table = noisy(60, benchmarks)
    table[30:] *= np.linspace(1.12, 1.25, benchmarks)
    write_table(tmp_path, table)
    [line] = build_history(tmp_path).lines
    assert (line.events, [(m.kind, m.commit) for m in line.markers]) == ([], [("everything", sha(30))])


def test_a_machine_name_for_each_job_is_one_line_that_still_shows_steps(tmp_path):
    table = noisy(30, 1)
    table[15:] *= 1.3
    write_table(tmp_path, table, lambda index: {"machine": f"job-{index}"})
    history = build_history(tmp_path)
    assert (summary(history), history.lines[0].markers) == ([("regression", "open", 14, 15)], [])


def test_a_new_version_is_a_break_only_where_the_values_move(tmp_path):
    table = noisy(45, 1)
    table[30:] *= 4
    write_table(tmp_path, table, lambda index: {"version": str(index // 15)})
    [line] = build_history(tmp_path).lines
    assert (line.events, line.series[0].breaks) == ([], (30,))
    assert not np.isnan(line.series[0].values).any()


def test_parameters_are_matched_by_value_through_nulls_and_nan(tmp_path):
    (tmp_path / "benchmarks.json").write_text(json.dumps({"a.time_x": {"param_names": ["n"]}, "version": 2}))
    for index in range(10):
        write_asv(tmp_path, index, {"a.time_x": [1.0, 2.0]}, params=[["1", "2"]])
        write_asv(
            tmp_path, index + 10, {"a.time_x": [math.nan, 2.0, None, 1.0]}, params=[["4", "2", "3", "1"]]
        )
    [line] = build_history(tmp_path).lines
    values = {series.case.name: set(series.values) for series in line.series[:2]}
    assert (line.events, values) == ([], {"a.time_x(n=1)": {1.0}, "a.time_x(n=2)": {2.0}})
    assert [(case.params["n"], case.verdict) for case in line.latest.problems] == [
        ("3", "failed"),
        ("4", "skipped"),
    ]


def test_a_malformed_entry_of_benchmarks_json_is_named_and_costs_no_results(tmp_path):
    write_table(tmp_path, np.repeat([[1.0], [2.0]], 6, axis=0))
    (tmp_path / "benchmarks.json").write_text(json.dumps({"m0.time_it": {"unit": 5}}))
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 5, 6)]
    [passed] = history.passed_over
    assert (passed.file, passed.reason) == (
        "benchmarks.json",
        "its entry for m0.time_it has a malformed unit.",
    )


def test_format_1_is_read_in_all_its_shapes(tmp_path):
    for index in range(12):
        value = 2.0 if index >= 6 else 1.0
        shapes = [value, {"result": value}, {"result": [value], "params": [], "stats": None}]
        path = write_asv(tmp_path, index, {})
        content = json.loads(path.read_text())
        del content["result_columns"], content["env_name"]
        content |= {"version": 1, "results": {"a.time_x": shapes[index % 3], "a.time_broken": None}}
        path.write_text("\ufeff" + json.dumps(content), encoding="utf-8")
    assert summary(build_history(tmp_path)) == [("regression", "open", 5, 6)]


def test_two_environments_are_two_lines(tmp_path):
    for python in ("3.12", "3.13"):
        write_table(tmp_path, noisy(3, 1), lambda index, python=python: {"python": python})
    assert [line.label for line in build_history(tmp_path).lines] == ["Python 3.12", "Python 3.13"]


def test_paired_runs_carry_on_the_plain_history_and_can_end_its_regression(tmp_path):
    truth = np.repeat([1.0, 1.5, 1.0], [10, 13, 3])
    write_table(tmp_path, truth[:20, None] * noisy(20, 1))
    Recorder(tmp_path, {"m0.time_it": truth}).record(range(20, 26), anchor=None, speed=3)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "recovered", 9, 10)]
    [line] = history.lines
    assert line.series[0].level == pytest.approx(3 * truth, rel=0.05)


@needs_data
def test_the_plain_steps_of_a_real_series_are_found_and_its_outlier_is_not():
    series = json.loads((DATA / "changepoints" / "tigerbeetle.json").read_text())
    places = [step.after for step in find_steps(np.log(series["values"]), 0.03)]
    assert set(series["expected"]) <= set(places)
    assert not {10, 11} & set(places)


@needs_data
def test_planted_steps_are_found_in_djangos_noise(tmp_path):
    with tarfile.open(DATA / "asv" / "django.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    script = ROOT / "tracker" / "bench" / "planted_steps.py"
    command = [sys.executable, script, tmp_path / "django" / "results", "--trials", "1"]
    words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    found, planted, false = int(words[3]), int(words[5]), int(words[words.index("false") - 1])
    assert found >= 0.95 * planted
    assert false <= planted / 30
