"""Shows where `algorithm="auto"` differs from `"fastest"` on this machine, on seeded shapes outside the suite."""

import argparse
import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

import opkernels as ok
from abreast.worker.layout import fix_thresholds
from opkernels import _cpu
from opkernels.conv.spec import pose
from opkernels.conv.tuning import TUNINGS, kind
from peers.fitting import Sample, fit, slowdown
from peers.timing import Call, race, speedup, threads

_FLOPS = 2e6, 6e9
_SIZES = [7, 10, 17, 20, 33, 40, 60, 75, 112, 150, 224, 300, 540]
_MOST_VALUES = 2**24
_NOTABLE = 1.1


class Shape(NamedTuple):
    dtype: str
    layout: str
    batch: int
    inputs: int
    outputs: int
    height: int
    width: int
    kernel: int
    stride: int
    groups: int
    transposed: bool

    def __str__(self) -> str:
        kind = " transposed" * self.transposed + " depthwise" * (self.groups > 1)
        image = f"{self.batch}x{self.height}x{self.width}, {self.inputs} to {self.outputs}"
        return f"{self.dtype} {self.layout} {image}, {self.kernel}x{self.kernel}/{self.stride}{kind}"


def shapes(seed: int) -> Iterator[Shape]:
    """Layers like those of real networks, without end."""
    pick = random.Random(seed).choice
    channels = [3, 4, 12, 24, 40, 48, 72, 80, 96, 112, 144, 160, 224, 320, 448]
    while True:
        form, inputs, height = (
            pick(["regular"] * 6 + ["depthwise", "transposed"]),
            pick(channels),
            pick(_SIZES),
        )
        dtype = pick(["float32"] * 6 + ["float16", "bfloat16", "float64", "int8"])
        outputs = inputs if form == "depthwise" else pick([inputs, pick(channels)])
        stride, groups = (
            2 if form == "transposed" else pick([1, 1, 1, 2]),
            inputs if form == "depthwise" else 1,
        )
        batch, width, kernel = (
            pick([1, 1, 2, 5]),
            height * pick([3, 3, 4, 5]) // 3,
            pick([1, 3, 3, 3, 3, 5, 7]),
        )
        pixels = batch * height * width * (4 if form == "transposed" else 1)
        flops = 2 * pixels // stride**2 * kernel**2 * inputs * outputs // groups
        if _FLOPS[0] <= flops <= _FLOPS[1] and pixels * max(inputs, outputs) <= _MOST_VALUES:
            image = pick(["NCHW", "NHWC"]), batch, inputs, outputs, height, width
            yield Shape(dtype, *image, kernel, stride, groups, form == "transposed")


def shapes_to_fit(seed: int) -> Iterator[Shape]:
    """Every second one suits Winograd, on which a third of the table's numbers bear."""
    source = shapes(seed)
    while True:
        yield next(source)
        yield next(
            each
            for each in source
            if (each.kernel, each.stride, each.groups) == (3, 1, 1) and each.dtype not in ("float64", "int8")
        )


def _operands(shape: Shape) -> tuple[torch.Tensor, torch.Tensor, dict[str, Any]]:
    """The input, the filters and the options."""

    def ones(first: int, channels: int, *size: int) -> torch.Tensor:
        order = (first, channels, *size) if shape.layout == "NCHW" else (first, *size, channels)
        return torch.ones(order, dtype=getattr(torch, shape.dtype))

    whole, each = (shape.inputs, shape.outputs) if shape.transposed else (shape.outputs, shape.inputs)
    options = {
        "stride": shape.stride,
        "padding": shape.kernel // 2,
        "groups": shape.groups,
        "layout": shape.layout,
        "quantization": ok.Quantization(8, 1) if shape.dtype == "int8" else None,
    }
    x = ones(shape.batch, shape.inputs, shape.height, shape.width)
    return x, ones(whole, each // shape.groups, shape.kernel, shape.kernel), options


def _prepared(shape: Shape, algorithm: str) -> ok.Conv2d | ok.ConvTranspose2d:
    _, filters, options = _operands(shape)
    return (ok.ConvTranspose2d if shape.transposed else ok.Conv2d)(filters, algorithm=algorithm, **options)


def _clock() -> Callable[[], float]:
    """One thread's CPU time leaves out the time that other processes take."""
    return time.thread_time if torch.get_num_threads() == 1 else time.perf_counter


def sample(shape: Shape, prepared: bool, seconds: float) -> Sample:
    """Time every algorithm that applies, as a pinned operator or through the function."""
    (x, filters, options), conv = _operands(shape), _prepared(shape, "auto")
    function: Callable[..., object] = ok.conv_transpose2d if shape.transposed else ok.conv2d
    calls: dict[str, Call] = {
        name: partial(_prepared(shape, name).pin(x.shape), x)
        if prepared
        else partial(function, x, filters, algorithm=name, **options)
        for name in conv.explain(x.shape).candidates
        # Without VNNI this is a scalar loop, which no rule picks and which takes seconds.
        if name != "int8_im2col" or _cpu.current().vnni
    }
    for call in calls.values():
        call()
    times = {name: statistics.median(each) for name, each in race(calls, seconds, _clock()).items()}
    return Sample(pose(conv._spec, x.shape, _cpu.current()), prepared, times)


def regret(shape: Shape, seconds: float) -> tuple[str, str, float]:
    """Both choices, and auto's time over the other's. That is timed anew, since a race favours its winner."""
    x = _operands(shape)[0]
    auto, fastest = (_prepared(shape, name).pin(x.shape) for name in ("auto", "fastest"))
    if auto.algorithm == fastest.algorithm:
        return auto.algorithm, auto.algorithm, 1
    auto(x), fastest(x)
    times = race({"fastest": partial(fastest, x), "auto": partial(auto, x)}, seconds, _clock())
    return auto.algorithm, fastest.algorithm, speedup(*times.values())


def print_regrets(chosen: Sequence[Shape]) -> None:
    print(f"{'':62} {'auto':14} {'fastest':14} auto's time over fastest's")
    ratios = []
    for shape in chosen:
        auto, fastest, ratio = regret(shape, 0.2)
        ratios.append(ratio)
        if auto != fastest:
            print(f"{shape!s:62} {auto:14} {fastest:14} {ratio:.2f}", flush=True)
    close, mean = sum(each <= _NOTABLE for each in ratios), statistics.geometric_mean(ratios)
    print(f"\nauto is within 10% of fastest on {close} of {len(ratios)} shapes.")
    print(f"It takes {mean:.2f}x as long (geometric mean), and at worst {max(ratios):.2f}x.")


def print_fit(chosen: Sequence[Shape]) -> None:
    # Every fifth shape goes through the function, whose rules differ.
    samples = [sample(shape, i % 5 > 0, 0.1) for i, shape in enumerate(chosen)]
    name = kind(_cpu.current())
    fitted = fit(TUNINGS[name], samples)
    before, after = (slowdown(each, samples) for each in (TUNINGS[name], fitted))
    print(
        f"On these shapes auto takes {before:.3f}x the best time, and {after:.3f}x with this row for {name!r}"
    )
    print(f"in opkernels/conv/tuning.py. Check it on another --seed.\n\n{fitted}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m peers.selection", description=__doc__)
    parser.add_argument("--shapes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--fit", action="store_true", help="print the thresholds that suit this kind of CPU")
    options = parser.parse_args()
    if min(options.shapes, options.threads) < 1:
        parser.error("--shapes and --threads must be at least 1")
    fix_thresholds(keep=True)
    with threads(options.threads):
        print(_cpu.current())
        report, source = (print_fit, shapes_to_fit) if options.fit else (print_regrets, shapes)
        report(list(itertools.islice(source(options.seed), options.shapes)))


if __name__ == "__main__":
    main()
