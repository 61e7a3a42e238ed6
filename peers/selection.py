"""Shows where `algorithm="auto"` differs from `"fastest"` on this machine, on seeded shapes outside the suite."""

import argparse
import itertools
import random
import statistics
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import torch

import opkernels as ok
from abreast.worker.steady import fix_allocator
from opkernels import _cpu
from peers.timing import race, speedup, threads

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
        kind, inputs, height = (
            pick(["regular"] * 6 + ["depthwise", "transposed"]),
            pick(channels),
            pick(_SIZES),
        )
        dtype = pick(["float32"] * 6 + ["float16", "bfloat16", "float64", "int8"])
        outputs = inputs if kind == "depthwise" else pick([inputs, pick(channels)])
        stride, groups = (
            2 if kind == "transposed" else pick([1, 1, 1, 2]),
            inputs if kind == "depthwise" else 1,
        )
        batch, width, kernel = (
            pick([1, 1, 2, 5]),
            height * pick([3, 3, 4, 5]) // 3,
            pick([1, 3, 3, 3, 3, 5, 7]),
        )
        pixels = batch * height * width * (4 if kind == "transposed" else 1)
        flops = 2 * pixels // stride**2 * kernel**2 * inputs * outputs // groups
        if _FLOPS[0] <= flops <= _FLOPS[1] and pixels * max(inputs, outputs) <= _MOST_VALUES:
            image = pick(["NCHW", "NHWC"]), batch, inputs, outputs, height, width
            yield Shape(dtype, *image, kernel, stride, groups, kind == "transposed")


def regret(shape: Shape, seconds: float) -> tuple[str, str, float]:
    """Both choices, and auto's time over the other's. That is timed anew, since a race favours its winner."""

    def ones(first: int, channels: int, *size: int) -> torch.Tensor:
        order = (first, channels, *size) if shape.layout == "NCHW" else (first, *size, channels)
        return torch.ones(order, dtype=getattr(torch, shape.dtype))

    whole, each = (shape.inputs, shape.outputs) if shape.transposed else (shape.outputs, shape.inputs)
    filters = ones(whole, each // shape.groups, shape.kernel, shape.kernel)
    x = ones(shape.batch, shape.inputs, shape.height, shape.width)
    prepare = partial(
        ok.ConvTranspose2d if shape.transposed else ok.Conv2d,
        *(filters, None, shape.stride, shape.kernel // 2, 1, shape.groups),
        layout="NCHW" if shape.layout == "NCHW" else "NHWC",
        quantization=ok.Quantization(8, 1) if shape.dtype == "int8" else None,
    )
    auto, fastest = (prepare(algorithm=name).pin(x.shape) for name in ("auto", "fastest"))
    if auto.algorithm == fastest.algorithm:
        return auto.algorithm, auto.algorithm, 1
    auto(x), fastest(x)
    times = race({"fastest": partial(fastest, x), "auto": partial(auto, x)}, seconds)
    return auto.algorithm, fastest.algorithm, speedup(*times.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m peers.selection", description=__doc__)
    parser.add_argument("--shapes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if min(options.shapes, options.threads) < 1:
        parser.error("--shapes and --threads must be at least 1")
    fix_allocator(keep=True)
    ratios = []
    with threads(options.threads):
        print(f"{_cpu.current()}\n{'':62} {'auto':14} {'fastest':14} auto's time over fastest's")
        for shape in itertools.islice(shapes(options.seed), options.shapes):
            auto, fastest, ratio = regret(shape, 0.2)
            ratios.append(ratio)
            if auto != fastest:
                print(f"{shape!s:62} {auto:14} {fastest:14} {ratio:.2f}", flush=True)
    print(
        f"\nauto is within 10% of fastest on {sum(each <= _NOTABLE for each in ratios)} of {len(ratios)} shapes."
    )
    print(
        f"It takes {statistics.geometric_mean(ratios):.2f}x as long (geometric mean), and at worst {max(ratios):.2f}x."
    )


if __name__ == "__main__":
    main()
