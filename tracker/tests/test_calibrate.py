"""The counting behind `make calibrate`."""

from pathlib import Path

import pytest

CASES = [
    "arrays.Elementwise.time_op(op=sin, size=320)",
    "arrays.Elementwise.time_op(op=sinh, size=320)",
    "arrays.Elementwise.time_op(op=leaky_relu, size=320)",
    "layers.Pooling.time_pool(op=avg, layout=NCHW)",
    "layers.Pooling.time_pool(op=avg, layout=NHWC)",
]


@pytest.fixture
def calibrate(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    return __import__("calibrate")


def by_pattern(**sizes):
    return {__import__("planting").Opkernels.targets[name]: size for name, size in sizes.items()}


def test_a_flag_is_a_catch_only_where_something_was_planted(calibrate):
    score, sizes = calibrate.Score(), by_pattern(sin=5, relu=10, avg_pool2d=50)
    in_asvs_spelling = ["layers.Pooling.time_pool('avg', 'NHWC')", "arrays.Elementwise.time_op('sinh', 320)"]
    assert score.add(calibrate.Said(in_asvs_spelling, [], None), CASES, sizes, 7) == in_asvs_spelling[1:]
    assert score.add(calibrate.Said(CASES[:1], [], None), CASES, sizes, 9) == []
    lines = [" ".join(line.split()) for line in calibrate.summary({("asv", "busy", "planted"): score})]
    assert lines[1] == "asv, busy, planted 1 of 2 1 of 4 0 8.0"
    assert lines[3:] == ["+5% |########## | 1 of 2", "+50% |##### | 1 of 4"]


def test_a_planted_case_called_unchanged_earns_nothing(calibrate):
    score = calibrate.Score()
    score.add(calibrate.Said([], [], CASES[:2]), CASES, by_pattern(sin=2), 1)
    assert (score.unchanged, score.untouched, score.caught[2]) == (1, 4, 0)
