"""The peer benchmark's logic, on a fake clock, and that its contenders compute the same thing."""

import itertools
from dataclasses import replace

import pytest
import torch

import opkernels as ok
from opkernels._cpu import Cpu
from opkernels.conv.spec import pose
from opkernels.conv.tuning import TUNINGS
from peers import fitting, measure, networks, report, selection, timing
from peers.model import Result
from peers.workloads import workloads

CPU = Cpu(avx512=True, vnni=False, bf16=False, amd=False, threads=1)
WORKLOADS = {each.name: each for each in workloads([16])}


def test_a_race_cancels_a_machine_that_slows_down():
    now, order = [0.0], []

    def call(name, cost):
        order.append(name)
        now[0] += cost * (1 + now[0] / 100)

    times = timing.race({"a": lambda: call("a", 0.1), "b": lambda: call("b", 0.3)}, 50, lambda: now[0])
    assert order[:6] == list("abbaab")
    assert times["a"][-1] > 1.4 * times["a"][0]
    assert timing.speedup(times["a"], times["b"]) == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    "name",
    [
        *(name for name in WORKLOADS if name.endswith("size=16") or "inner=16 " in name),
        "grid channels=128 size=14",
        "grid channels=32 size=14 dtype=bfloat16",
        "memory_modes mode=simple channels=8",
        "video kernel=3 width=80",
        "cross_entropy dtype=float16",
    ],
)
def test_the_peers_agree_with_us(name):
    workload = WORKLOADS[name]
    field = workload.build(**workload.parameters)
    assert field.alike in field.peers
    measure.check(name, field)
    with pytest.raises(SystemExit, match="different results"):
        measure.check(name, replace(field, ours=lambda: field.ours() * 1.5 + 1))


def test_a_target_is_judged_against_the_fastest_peer_on_its_own_cases():
    def result(name, onnxruntime, threads=1):
        speedups = {"torch": 4, "onnxruntime": onnxruntime}
        return Result(WORKLOADS[name], threads, "", 1e-5, speedups, 4, 1)

    results = [result("grid channels=128 size=14", 1), result("grid channels=512 size=14", 2)]
    others = [result("grid channels=64 size=14", 9), result("grid channels=128 size=14", 9, threads=2)]
    table = list(report.table(results + others, CPU))
    assert table[0] == "| workload | against | 1 thread | 2 threads |"
    assert table[2] == "| 3x3 from 128 channels | the fastest peer | 1.41x (1.00 to 2.00) | 4.00x |"
    [line] = report.misses(results + others, CPU)
    assert line == "MISSED 3x3 from 128 channels, against the fastest peer, threads=1: 2 of 2 under 2.3x"
    assert not list(report.misses([result("grid channels=512 size=14", 2.4)], CPU))


def test_the_peers_agree_on_a_whole_network():
    field = networks.network("resnet18", size=32)
    assert set(field.peers) == {"torch NCHW", "torch channels-last", "onnxruntime"}
    measure.check("resnet18", field)


def test_fitting_moves_the_threshold_that_the_times_contradict_and_no_other():
    def sample(channels, packed_seconds):
        spec = ok.Conv2d(torch.ones(channels, 5, 5, channels), layout="NHWC")._spec
        problem = pose(spec, (1, 40, 40, channels), CPU)
        return fitting.Sample(problem, True, {"direct": 1, "packed": packed_seconds})

    start, samples = TUNINGS["avx512"], [sample(20, 1.3), sample(28, 0.7), sample(64, 0.7)]
    fitted = fitting.fit(start, samples)
    assert fitting.slowdown(start, samples) > 1.1
    assert fitting.slowdown(fitted, samples) == 1
    assert fitted == start._replace(packed_weights_nhwc=fitted.packed_weights_nhwc)


@pytest.mark.parametrize("prepared", [False, True])
def test_a_sample_times_whatever_auto_may_choose(prepared):
    shape = selection.Shape("float32", "NHWC", 1, 4, 4, 7, 7, 3, 1, 1, False)
    sample = selection.sample(shape, prepared, 0)
    assert {"direct", "winograd"} <= sample.seconds.keys()
    assert fitting.slowdown(TUNINGS["avx2"], [sample]) >= 1


def test_selection_draws_the_same_varied_shapes_for_a_seed():
    first, again = (list(itertools.islice(selection.shapes(0), 100)) for _ in range(2))
    assert first == again
    assert len({(shape.dtype, shape.layout) for shape in first}) >= 8
