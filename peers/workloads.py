"""Which workloads are raced."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from benchmarks._networks import NETWORKS
from benchmarks.arrays import ELEMENTWISE, REDUCTIONS
from benchmarks.conv import CHANNELS
from benchmarks.video import KERNELS
from peers import arrays, convolutions, networks
from peers.model import Field, Workload

_HALVES = ["float16", "bfloat16"]


def _each(build: Callable[..., Field], **values: Sequence[Any]) -> Iterator[Workload]:
    for chosen in itertools.product(*values.values()):
        yield Workload(build.__name__, dict(zip(values, chosen, strict=True)), build)


def workloads(sizes: Sequence[int]) -> Iterator[Workload]:
    """`sizes` are the points of every sweep."""
    yield from _each(networks.network, name=list(NETWORKS))
    yield from _each(
        convolutions.grid, channels=[32, 64, 128, 192, 256, 384, 512], size=[14, 26, 52, 104, 208]
    )
    # Where the CPU lacks the type, torch takes minutes over the larger shapes.
    yield from _each(convolutions.grid, channels=[32, 64, 128], size=[14, 26, 52], dtype=_HALVES)
    yield from _each(convolutions.video, kernel=KERNELS, width=[1280])
    yield from _each(convolutions.video, kernel=[3], width=[80, 160, 320, 640])
    yield from _each(convolutions.video, kernel=KERNELS, width=[640], transposed=[True])
    for size in (14, 28, 56):
        yield from _each(convolutions.video, kernel=[3], width=[size], height=[size], channels=[128, 256])
    yield from _each(convolutions.video, kernel=[7], width=[128], height=[128], channels=[64])
    yield from _each(convolutions.memory_modes, mode=["simple", "with_filters", "pinned"], channels=CHANNELS)
    yield from _each(convolutions.memory_modes, batch=[8], channels=CHANNELS)
    yield from _each(convolutions.int8, channels=CHANNELS)
    yield from _each(convolutions.large_kernel, kind=["regular", "transposed", "depthwise"], size=sizes)
    yield from _each(convolutions.pointwise, channels=[64, 256, 1024], dtype=["float32"])
    yield from _each(convolutions.pointwise, channels=[64], dtype=["float16"])
    yield from _each(arrays.matmul, inner=sizes, dtype=["float32"])
    yield from _each(arrays.matmul, inner=[size for size in sizes if size <= 512], dtype=_HALVES)
    yield from _each(
        arrays.matmul, rows=[64], inner=[1595, 1600, 1605], columns=[2048], dtype=["float32", "float16"]
    )
    yield from _each(arrays.batch_norm, size=sizes)
    yield from _each(arrays.pooling, op=["max", "min", "avg"], size=sizes)
    yield from _each(arrays.elementwise, op=ELEMENTWISE, size=sizes)
    yield from _each(arrays.reduction, op=REDUCTIONS, size=sizes)
    yield from _each(arrays.cross_entropy, dtype=["float32", "float16"])
