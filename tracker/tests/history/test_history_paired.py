"""Events from the runs of `abreast record`."""

import numpy as np
import pytest
from histories import Recorder, outcome, sha, step, summary

from abreast.history.build import build_history
from abreast.model import Benchmark, Case, Hotspot, Machine, Outcome, Verdict


def grid(levels):
    cases = [(dtype, size) for dtype in ("'float16'", "'float32'") for size in ("32", "64", "128")]
    return [(Case(benchmark="conv.time_it", params={"dtype": d, "size": s}), levels(d, s)) for d, s in cases]


def test_one_cause_is_one_event_with_its_scope_interval_and_hotspots(tmp_path):
    recorder = Recorder(tmp_path, grid(lambda d, s: step(6, 3, 1.35 if "16" in d and s != "32" else 1)))
    spot = Hotspot(what="copy", seconds=0.3)
    recorder.record([0, 1, 2, 4, 5])
    recorder.run(3, outcomes={"conv.time_it(dtype=float16, size=128)": outcome(1, 1.37, hotspots=[spot])})
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 2, 3)]
    [event] = history.events
    assert set(event.scope.where.split(", ")) == {"float16", "size >= 64"}
    assert all(case.low < case.ratio < case.high for case in event.cases)
    assert event.worst.ratio == pytest.approx(1.36, abs=0.02)
    assert event.hotspots == [spot]


@pytest.mark.parametrize("anchor", [0, None])
@pytest.mark.parametrize("seed", range(3))
def test_one_percent_at_each_of_forty_commits_is_one_creep(tmp_path, anchor, seed):
    slow = 1.01 ** np.clip(np.arange(70) - 15, 0, 40)
    levels = {"a.time_x": slow, "a.time_y": slow, "b.time_flat": np.ones(70)}
    Recorder(tmp_path, levels, error=0.008, seed=seed).record(anchor=anchor)
    [event] = build_history(tmp_path).events
    assert (event.kind, event.status, len(event.cases)) == ("creep", "open", 2)
    assert event.worst.ratio == pytest.approx(1.01**40, rel=0.15)
    assert 30 <= event.span <= 55


def test_slower_then_fixed_is_recovered_with_both_commits(tmp_path):
    Recorder(tmp_path, {"a.time_x": step(12, 3, 1.5) / step(12, 9, 1.5)}).record()
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "recovered", 2, 3)]
    assert (history.events[0].recovered, history.events[0].lasted) == (sha(9), 6)


def test_half_a_fix_leaves_the_regression_open(tmp_path):
    Recorder(tmp_path, {"a.time_x": step(12, 3, 2) / step(12, 9, 1.3)}).record()
    assert summary(build_history(tmp_path)) == [("regression", "open", 2, 3), ("improvement", "open", 8, 9)]


def test_a_slowdown_that_the_anchor_does_not_bear_out_does_not_stay_open(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": np.ones(12)})
    recorder.record([index for index in range(12) if index != 4])
    recorder.run(4, outcomes={"a.time_x": outcome(1, 1.06)})
    assert summary(build_history(tmp_path)) == [("regression", "recovered", 3, 4)]


def test_noise_over_a_long_history_is_no_creep_and_the_band_stays_narrow(tmp_path):
    Recorder(tmp_path, {f"m{i}.time_x": np.ones(300) for i in range(8)}, error=0.007).record()
    history = build_history(tmp_path)
    assert history.events == []
    series = history.lines[0].series[0]
    assert np.ptp(np.log(series.level)) < 0.04
    assert np.exp(2 * series.margin[-1]) < 1.03


def test_a_replaced_and_renamed_runner_is_a_marker_on_one_line(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": np.ones(12), "b.time_y": np.ones(12)})
    recorder.record(range(6))
    recorder.record(range(6, 12), speed=1.18, machine=Machine(label="new", cpu="Xeon"), environment="py3.13")
    [line] = build_history(tmp_path).lines
    [marker] = line.markers
    assert (line.events, marker.kind, marker.commit) == ([], "runner", sha(6))
    assert "EPYC -> Xeon" in marker.text
    assert marker.ratio == pytest.approx(1.18, abs=0.02)
    assert line.series[0].level == pytest.approx(1.18, rel=0.02)


def test_an_old_change_that_is_larger_on_another_cpu_is_not_a_new_event(tmp_path):
    Recorder(tmp_path, {"a.time_x": step(30, 2, 1.1)}).record(range(15))
    Recorder(tmp_path, {"a.time_x": step(30, 2, 1.6)}).record(
        range(15, 30), machine=Machine(label="ci", cpu="Xeon")
    )
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 1, 2)]
    assert np.ptp(history.lines[0].series[0].level[2:]) < 0.05


def test_two_pools_are_two_lines_and_a_cause_that_both_see_is_one_event(tmp_path):
    for label in ("cpu", "gpu"):
        Recorder(tmp_path, {"a.time_x": step(5, 2, 1.4)}).record(machine=Machine(label=label))
    history = build_history(tmp_path)
    assert sorted(line.label for line in history.lines) == ["cpu", "gpu"]
    [event] = history.events
    assert {*event.lines} == {"cpu", "gpu"}


def test_an_edited_comment_goes_on_and_a_new_workload_is_a_break(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": np.ones(9)})
    recorder.record(range(3))
    recorder.record(range(3, 6), about=Benchmark(version="2", workload="1"))
    recorder.record(range(6, 9), about=Benchmark(version="3", workload="2"), speed=10)
    [line] = build_history(tmp_path).lines
    assert (line.events, line.series[0].breaks) == ([], (6,))
    assert [(marker.kind, marker.commit) for marker in line.markers] == [("workload", sha(6))]
    assert line.series[0].level == pytest.approx(step(9, 6, 10), rel=0.02)


def test_tiers_and_racing_jobs_tell_one_slowdown_once(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_quick": step(9, 3, 1.3), "a.time_full": step(9, 3, 1.3)})
    recorder.record(only=["a.time_quick"])
    recorder.run(3, only=["a.time_quick"])
    for index, previous in [(0, None), (4, 0), (8, 4)]:
        recorder.run(index, previous)
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 2, 3)]
    assert [case.ratio for case in history.events[0].cases] == pytest.approx([1.3, 1.3], abs=0.02)


@pytest.mark.parametrize("at", [2, 3])
def test_a_commit_recorded_late_narrows_the_range(tmp_path, at):
    recorder = Recorder(tmp_path, {"a.time_x": step(5, at, 1.3)})
    for index, previous in [(0, None), (1, 0), (3, 1), (4, 3), (2, 1)]:
        recorder.run(index, previous)
    commits = build_history(tmp_path).commits
    assert summary(build_history(tmp_path, sorted(commits, key=lambda c: c.hash))) == [
        ("regression", "open", at - 1, at)
    ]


def test_the_anchor_finds_a_step_inside_a_gap(tmp_path):
    Recorder(tmp_path, {"a.time_x": step(12, 5, 1.3)}).record([0, 1, 2, 3, 8, 9, 10, 11])
    assert summary(build_history(tmp_path)) == [("regression", "open", 3, 7)]


def test_a_commit_that_does_not_build_is_bridged(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": step(5, 2, 1.3)})
    recorder.record([0, 1])
    recorder.run(2, error="no wheel")
    recorder.run(3, previous=1)
    recorder.run(4, error="no wheel")
    history = build_history(tmp_path)
    assert summary(history) == [("regression", "open", 1, 3)]
    assert [marker.kind for marker in history.lines[0].markers] == ["unbuilt", "unbuilt"]
    assert history.lines[0].latest.error == "no wheel"


def test_a_case_that_began_to_fail_or_to_be_wrong_shows_at_the_latest_commit(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": np.ones(4), "a.time_y": np.ones(4), "a.time_z": np.ones(4)})
    recorder.record([0, 1])
    recorder.run(2, outcomes={"a.time_x": Outcome(verdict=Verdict.FAILED, base=1, reason="KeyError")})
    broken = Outcome(verdict=Verdict.SKIPPED, reason="already broken")
    recorder.run(
        3, outcomes={"a.time_x": broken, "a.time_y": Outcome(verdict=Verdict.WRONG, head=1, reason="differs")}
    )
    latest = build_history(tmp_path).lines[0].latest
    assert [(case.benchmark, case.verdict, case.reason) for case in latest.problems] == [
        ("a.time_y", "wrong", "differs"),
        ("a.time_x", "failed", f"since {sha(2)[:7]}: already broken"),
    ]
    assert (latest.ran, latest.total) == (2, 3)


def test_a_rate_that_falls_is_the_regression(tmp_path):
    rate = Benchmark(unit="GFLOPS", higher_is_better=True)
    Recorder(tmp_path, {"a.track_x": step(6, 3, 0.5)}).record(about=rate)
    assert summary(build_history(tmp_path)) == [("regression", "open", 2, 3)]


def test_values_that_reach_zero_are_judged_by_difference(tmp_path):
    recorder = Recorder(tmp_path, {"a.track_x": np.ones(3)})
    for index, (verdict, base, head) in enumerate(
        [("unchanged", 0, 0), ("slower", 0, 5), ("unchanged", 5, 5)]
    ):
        recorder.run(
            index, anchor=None, outcomes={"a.track_x": Outcome(verdict=verdict, base=base, head=head)}
        )
    history = build_history(tmp_path)
    [case] = history.events[0].cases
    assert (case.ratio, case.base, case.head) == (None, 0, 5)
    assert history.lines[0].series[0].level == pytest.approx([0, 5, 5])


def test_a_single_wild_pair_is_no_regression(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": np.ones(3)})
    recorder.record([0, 1], anchor=None)
    wild = Outcome(verdict=Verdict.INCONCLUSIVE, ratio=1.5, base=1, head=1.5, pairs=1)
    recorder.run(2, anchor=None, outcomes={"a.time_x": wild})
    assert not build_history(tmp_path).events


@pytest.mark.parametrize(("left", "status"), [(1.0, "recovered"), (1.14, "open")])
def test_the_anchor_decides_whether_a_fix_that_measures_small_was_whole(tmp_path, left, status):
    recorder = Recorder(tmp_path, {"a.time_x": np.array([1, 1, 1.62, 1.62, left])})
    recorder.record([0, 1, 2, 3])
    recorder.run(4, outcomes={"a.time_x": outcome(1.62, 1.14, error=0.025)})
    [regression] = [event for event in build_history(tmp_path).events if event.kind == "regression"]
    assert regression.status == status
