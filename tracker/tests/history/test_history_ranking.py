"""Which harm is still open, and how that titles and orders the events."""

import json
import re

import numpy as np
import pytest
from histories import Recorder, noisy, outcome, sha, step, summary, write_asv, write_table

from abreast.history.build import build_history
from abreast.model import Comparison, Verdict
from abreast.render import event_words
from abreast.render.history_json import history_json
from abreast.render.history_text import history_text
from abreast.summary import causes, words


def test_the_worst_case_titles_and_ranks_an_event_whatever_its_median_or_age(tmp_path):
    levels = {f"a.time_{index}": step(6, 2, 1.09) for index in range(5)}
    Recorder(tmp_path, {**levels, "b.time_form": step(6, 2, 139), "c.time_new": step(6, 4, 1.5)}).record()
    history = build_history(tmp_path)
    assert [event.worst.benchmark for event in history.events] == ["b.time_form", "c.time_new"]
    assert re.match(r"Worst: b.time_form 1(38|39|40)x .* and 5 other", history_text(history).splitlines()[1])
    # The JSON keeps its released order, newest first, and gives the reports' order in a field.
    assert [event["rank"] for event in json.loads(history_json(history))["events"]] == [2, 1]


def test_cases_that_recovered_say_so_and_no_longer_lead(tmp_path):
    levels = {"a.time_fixed": step(8, 2, 3) / step(8, 5, 3), "a.time_left": step(8, 2, 1.1)}
    Recorder(tmp_path, {**levels, "b.time_other": step(8, 3, 1.3)}).record()
    history = build_history(tmp_path)
    assert [event.worst.benchmark for event in history.events] == ["b.time_other", "a.time_left"]
    assert [(case.status, case.recovered) for case in history.events[1].cases] == [
        ("open", None),
        ("recovered", sha(5)),
    ]
    assert history.events[1].scope.patterns == ["a.time_left"]
    assert "2 cases: 1 open, 1 recovered" in history_text(history)


def test_a_partly_fixed_slowdown_ranks_by_what_is_left(tmp_path):
    Recorder(tmp_path, {"a.time_x": step(8, 2, 4) / step(8, 5, 3), "b.time_y": step(8, 3, 1.6)}).record()
    first, second = (event.worst for event in build_history(tmp_path).events[:2])
    assert (first.benchmark, first.remaining) == ("b.time_y", None)
    assert (second.ratio, second.remaining) == pytest.approx((4, 4 / 3), rel=0.02)


def test_a_comparison_ranks_by_the_same_rule():
    def slower(name, ratio, accepted=None):
        return Comparison(benchmark=name, verdict=Verdict.SLOWER, ratio=ratio, accepted=accepted)

    cases = [
        slower("a.time_x", 9, "Intended"),
        slower("b.time_x", 1.1),
        slower("c.time_x", 1.05),
        slower("c.time_y", 2),
    ]
    assert [cause.worst.name for cause in causes.group(cases, Verdict.SLOWER)] == [
        "c.time_y",
        "b.time_x",
        "a.time_x",
    ]


def test_small_unpaired_regressions_are_doubtful_and_paired_ones_are_not(tmp_path):
    write_table(
        tmp_path / "plain", noisy(60, 2, 0.004) * np.column_stack([step(60, 40, 1.04), step(60, 20, 1.2)])
    )
    history = build_history(tmp_path / "plain")
    assert [event.worst.doubtful for event in history.events] == [False, True]
    assert "Small and doubtful" in history_text(history).split("OPEN")[1]
    Recorder(tmp_path / "paired", {"a.time_x": step(4, 2, 1.05)}).record()
    assert [event.worst.doubtful for event in build_history(tmp_path / "paired").events] == [False]


@pytest.mark.parametrize(("listed", "expected"), [(["1"], []), (["1", "2"], [("regression", "open", 5, 6)])])
def test_a_case_that_the_suite_no_longer_has_is_not_open(tmp_path, listed, expected):
    (tmp_path / "benchmarks.json").write_text(
        json.dumps({"a.time_x": {"param_names": ["n"], "params": [listed]}})
    )
    for index in range(12):
        write_asv(tmp_path, index, {"a.time_x": [1.0, 2.0 if index >= 6 else 1.0]}, params=[["1", "2"]])
    write_asv(tmp_path, 12, {"a.time_x": [1.0]}, params=[["1"]])
    assert summary(build_history(tmp_path)) == expected


def test_a_fix_counts_for_a_line_that_had_stopped_measuring(tmp_path):
    levels = step(30, 8, 2) / step(30, 22, 2)
    write_table(tmp_path, levels[:16, None], lambda index: {"python": "3.11"})
    write_table(tmp_path, levels[:, None])
    [event] = build_history(tmp_path).events
    assert (len(event.lines), event.status, event.recovered) == (2, "recovered", sha(22))


def test_no_accept_command_has_a_bound_far_above_any_of_its_cases(tmp_path):
    levels = {f"a.time_{index}": step(4, 2, 1.09) for index in range(40)}
    Recorder(tmp_path, {**levels, "b.time_form": step(4, 2, 139)}).record()
    [event] = build_history(tmp_path).events
    worst, rest = (command.text for command in event_words.accept(event))
    assert worst.startswith("abreast accept b.time_form --commit")
    assert "--up-to 15%" in rest
    assert event_words.reproduce(event)[0].text.endswith(f"{sha(2)[:10]} -b b.time_form")


def test_a_comparisons_accept_command_gives_an_extreme_case_its_own_bound():
    ratios = {"a.time_x": 1.09, "a.time_y": 1.08, "a.time_form": 139}
    cases = [
        Comparison(benchmark=name, verdict=Verdict.SLOWER, ratio=ratio) for name, ratio in ratios.items()
    ]
    assert words.accept_command(["^a"], cases).splitlines() == [
        "abreast accept a.time_form --up-to 13805% --reason ...",
        "abreast accept '^a' --up-to 15% --reason ...",
    ]


def test_a_step_that_only_the_anchor_shows_has_the_anchors_interval(tmp_path):
    recorder = Recorder(tmp_path, {"a.time_x": step(14, 6, 1.75)})
    recorder.record([index for index in range(14) if index != 6])
    recorder.run(6, anchor=None, outcomes={"a.time_x": outcome(1, 1.75, error=0.64)})
    [event] = build_history(tmp_path).events
    assert (event.commit, event.status) == (sha(6), "open")
    assert 1.6 < event.worst.low < 1.75 < event.worst.high < 1.9


def test_the_interval_widens_where_the_slow_side_is_noisier(tmp_path):
    table = noisy(120, 1, 0.005)
    table[100:] *= 3 * noisy(20, 1, 0.3, seed=1)
    write_table(tmp_path, table)
    worst = build_history(tmp_path).events[0].worst
    assert worst.high / worst.low > 1.1  # The quiet side's noise alone would give about 1.01.
