"""Which results are one case, what it is called, and in which order its commits come."""

import json

import numpy as np
import pytest
from histories import Recorder, noisy, sha, step, summary, write_asv, write_table
from scipy import ndimage

from abreast import case_names
from abreast.history.build import build_history
from abreast.history.long_values import ValueLabels
from abreast.history.series.robust import running_median
from abreast.model import Benchmark, Case, Outcome, Verdict

MODELS = [
    f"<class 'pybamm.models.full_battery_models.lithium_ion.{name.lower()}.{name}'>"
    for name in ("SPM", "DFN")
]


def test_results_from_before_a_parameter_was_added_continue_under_its_first_value(tmp_path):
    (tmp_path / "benchmarks.json").write_text(json.dumps({"a.time_x": {"param_names": ["solver", "n"]}}))
    for index in range(8):
        write_asv(tmp_path, index, {"a.time_x": [1.0, 2.0]}, params=[["1", "2"]])
        write_asv(
            tmp_path, index + 8, {"a.time_x": [1.0, 2.0, 5.0, 6.0]}, params=[["'lu'", "'qr'"], ["1", "2"]]
        )
    history = build_history(tmp_path)
    counts = {series.case.name: np.isfinite(series.values).sum() for series in history.lines[0].series}
    assert counts == {
        f"a.time_x(solver={s}, n={n})": 16 if s == "lu" else 8 for s in ("lu", "qr") for n in (1, 2)
    }
    assert history.events == []
    assert "under its first value: solver=lu" in history.notes[0]


def test_unnamed_plain_results_join_the_paired_runs_that_name_them(tmp_path):
    for index in range(4):
        write_asv(tmp_path, index, {"a.time_x": [1.0]}, params=[["8"]])
    named = Benchmark(params={"n": ["8"]})
    Recorder(tmp_path, [(Case(benchmark="a.time_x", params={"n": "8"}), np.ones(6))]).record(
        [4, 5], anchor=None, about=named
    )
    [series] = build_history(tmp_path).lines[0].series
    assert (series.case.name, np.isfinite(series.level).sum()) == ("a.time_x(n=8)", 6)


def test_a_long_value_is_shown_by_its_end_and_keeps_its_identity(tmp_path):
    write_asv(tmp_path, 0, {"a.time_x": [1.0, 2.0]}, params=[MODELS])
    history = build_history(tmp_path)
    cases = [series.case for series in history.lines[0].series]
    assert [case.params["param1"] for case in cases] == case_names.stable_values(MODELS)
    assert [history.labels.apply(case.name) for case in cases] == [
        "a.time_x(param1=…SPM)",
        "a.time_x(param1=…DFN)",
    ]


@pytest.mark.parametrize("template", ["{0}", "Settings({1}, mode={0}, {1})", "<class 'a.{1}.{0}.Model'>"])
def test_labels_keep_the_difference_wherever_it_lies(template):
    reprs = [
        template.format(word + "_" * 60 * (template == "{0}"), "padding." * 8 + "x")
        for word in ("fast", "exact")
    ]
    values = case_names.stable_values(reprs)
    labels = ValueLabels(
        [Case(benchmark="b", params={"p": value}) for value in values], dict(zip(values, reprs, strict=True))
    )
    first, second = map(labels.apply, values)
    assert "fast" in first
    assert "exact" in second


@pytest.mark.parametrize(("date", "said"), [(1_700_000_000, "date in seconds"), (0, "no usable date")])
def test_an_odd_date_is_named_and_one_in_seconds_keeps_its_place(tmp_path, date, said):
    write_table(tmp_path, step(12, 9, 2)[:, None])
    [path] = tmp_path.rglob(f"{sha(11)[:8]}*")
    path.write_text(json.dumps({**json.loads(path.read_text()), "date": date and date + 11}))
    history = build_history(tmp_path)
    assert [note for note in history.notes if said in note and sha(11)[:7] in note]
    assert summary(history) == ([("regression", "open", 8, 9)] if date else [])


def test_an_edit_that_moves_one_case_of_a_benchmark_breaks_all_of_them_even_at_the_newest_commit(tmp_path):
    for index in range(10):
        values = [1.0, 9.0 if index == 9 else 2.0]
        write_asv(tmp_path, index, {"a.time_x": values}, params=[["1", "2"]], version=str(index // 9))
    assert [series.breaks for series in build_history(tmp_path).lines[0].series] == [(9,), (9,)]


def test_the_first_commit_may_be_measured_alone_and_the_anchor_may_start_late(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": step(7, 1, 1.4)})
    recorder.run(0, outcomes={"a.time_x": Outcome(verdict=Verdict.NEW, head=1.0)})
    recorder.record([1, 2, 3], anchor=None)
    recorder.record([4, 5, 6])
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 0, 1)]
    assert history.lines[0].series[0].level == pytest.approx(step(7, 1, 1.4), rel=0.02)


@pytest.mark.parametrize(
    ("fields", "margin"),
    [
        ({}, 0.02),
        ({"level": 0.9}, 0.02 * 1.96 / 1.645),
        ({"standard_error": 0.005, "pairs": 4}, 0.005 * 3.182),
    ],
)
def test_the_band_comes_from_the_runs_own_error_or_level(tmp_path, fields, margin):
    measured = Outcome(
        verdict=Verdict.UNCHANGED, ratio=1, low=np.exp(-0.02), high=np.exp(0.02), base=1, head=1, **fields
    )
    Recorder(tmp_path, {"a.time_x": np.ones(2)}).record(outcomes={"a.time_x": measured})
    assert build_history(tmp_path).lines[0].series[0].margin[1] == pytest.approx(margin, rel=1e-3)


def test_a_suite_too_large_to_fit_whole_still_has_its_runner_taken_out(tmp_path):
    rng = np.random.default_rng(0)
    runners = np.exp(rng.normal([[-0.15], [0], [0.15]], 0.05, (3, 160)))
    table = noisy(80, 160) * runners[rng.integers(0, 3, 80)]
    table[40:, ::40] *= 1.08
    write_table(tmp_path, table)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 39, 40)]
    assert len(history.events[0].cases) == 4
    assert max(series.noise for series in history.lines[0].series) < 0.02


@pytest.mark.parametrize("length", [3, 4, 50])
def test_the_running_median_agrees_with_scipys(length):
    values = noisy(length, 1)[:, 0]
    np.testing.assert_array_equal(running_median(values), ndimage.median_filter(values, 5, mode="mirror"))


def test_a_recorded_long_value_is_shown_by_the_part_that_differs(costed):
    suite = f"def track_it(model): return 1\ntrack_it.params = {[name * 2 for name in MODELS]!r}"
    costed.commit({"benchmarks/b.py": suite})
    costed.abreast("record", "HEAD", "--python", "same")
    history = build_history(costed.root / ".asv/results")
    first, second = (history.labels.apply(series.case.name) for series in history.lines[0].series)
    assert "spm" in first.lower() and "dfn" in second.lower()
