"""The peer benchmark's logic, on a fake clock, and that its contenders compute the same thing."""

import itertools
from dataclasses import replace

import pytest

from opkernels._cpu import Cpu
from peers import measure, report, selection, timing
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
    [line] = report.standings(results + others, CPU)
    assert line.startswith("MISSED float32 grid")
    assert "geometric mean 1.41x, 1.00x to 2.00x; 1 of 2 under" in line
    [line] = report.standings([result("grid channels=512 size=14", 2)], CPU)
    assert line.startswith("met ")


def test_selection_draws_the_same_varied_shapes_for_a_seed():
    first, again = (list(itertools.islice(selection.shapes(0), 100)) for _ in range(2))
    assert first == again
    assert len({(shape.dtype, shape.layout) for shape in first}) >= 8
