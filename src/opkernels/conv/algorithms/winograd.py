"""Winograd's minimal filtering for 3x3 kernels: an m x m tile costs (m + 2)**2 products, not 9 * m**2.

The products of all tiles are one grouped 1x1 convolution, which reads packed filters at nearly the CPU's full rate.
"""

import math
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels import _private
from opkernels._arrays import HALVES, cast, without_autocast
from opkernels._layouts import to_nchw, to_nhwc
from opkernels._memory import fresh
from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.staged import Band, each_band, fit_band
from opkernels.conv.algorithms.tiles import Extent, Points, Transforms, toom_cook, transforms
from opkernels.conv.spec import Problem, Weights

_BAND_VALUES = 2**20
"""The transformed inputs and outputs of a band this size stay in cache."""
_LEAST_TILES = 128
"""Each band reads all the filters again, which fewer tiles would not repay."""
_MOST_TILES = 512
"""Bounds the transforms' sparse matrices, which grow with the tiles however few the channels are."""
_MOST_VALUES = 2**22
_ONE, _ZERO = (1, 1), (0, 0)


class _Step(NamedTuple):
    """Where one band comes from and goes, in the caller's layout."""

    source: tuple[slice, ...]
    target: tuple[slice, ...]
    transforms: Transforms
    filters: Tensor
    shape: tuple[int, int, int, int]
    """Of the result, as NHWC."""


class Winograd(Algorithm):
    """F(4, 3)."""

    name = "winograd"
    dtypes = (torch.float32, *HALVES)
    tile: ClassVar[int] = 4
    # 1/2 and -2 keep the matrices' entries closer in size than the usual 2 and -2, and so the error smaller.
    points: ClassVar[Points] = (1, 0, -1, 0.5, -2)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec = problem.spec
        if (spec.kernel, spec.stride, spec.dilation, spec.groups) != ((3, 3), _ONE, _ONE, 1):
            return "needs a 3x3 kernel, stride 1, dilation 1 and one group"
        return None

    @classmethod
    def _tile_values(cls, problem: Problem) -> int:
        return (cls.tile + 2) ** 2 * (problem.spec.in_channels + problem.spec.out_channels)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        values = cls._tile_values(problem)
        wanted = max(_BAND_VALUES // values, _LEAST_TILES) * problem.cpu.threads
        tiles = min(wanted, _MOST_TILES, _MOST_VALUES // values)
        return fit_band(problem, tiles * cls.tile**2, (cls.tile, cls.tile))

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        # A pass holds its source and its result, and neither is larger than the wider side's transformed tiles.
        channels = max(problem.spec.in_channels, problem.spec.out_channels)
        return 2 * 4 * cls.band(problem).pixels // cls.tile**2 * (cls.tile + 2) ** 2 * channels

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._products = (self.tile + 2) ** 2
        self._steps = [self._step(weights, *each) for each in each_band(problem, self.band(problem))]
        self._convolve = _private.packed_conv if _private.has_onednn(torch.float32) else _public_conv
        # The first point is 1, whose product reaches every pixel of a tile with a weight of one.
        others = 0, (self._products - 1) * problem.spec.out_channels
        self._bias = None if weights.bias is None else F.pad(weights.bias.float(), others)

    def held_bytes(self) -> int:
        return 0  # Each pass allocates its own result.

    def _step(self, weights: Weights, images: slice, out: slice) -> _Step:
        spec, rows, columns = self.problem.spec, self.problem.rows, self.problem.columns
        count, height, first = images.stop - images.start, out.stop - out.start, out.start - rows.before
        # A band that is all padding still takes one row, which its transforms then leave out.
        start = min(max(first, 0), rows.size - 1)
        stop = min(max(first + height + 2, start + 1), rows.size)
        extents = (
            Extent(stop - start, start - first, height),
            Extent(columns.size, columns.before, columns.out),
        )
        channels = () if spec.channels_last else (slice(None),)
        return _Step(
            (images, *channels, slice(start, stop)),
            (images, *channels, out),
            transforms(self.points, count, *extents),
            self._filters(
                weights, count * math.ceil(height / self.tile) * math.ceil(columns.out / self.tile)
            ),
            (count, height, columns.out, spec.out_channels),
        )

    def _filters(self, weights: Weights, tiles: int) -> Tensor:
        """The transformed filters, as [product * out, in, 1, 1], packed for a band of this many tiles."""
        channels = self.problem.spec.in_channels

        def transform() -> Tensor:
            taps = weights.oriented(self.problem).permute(2, 3, 0, 1).reshape(9, -1).float()
            with without_autocast(taps):
                return (torch.from_numpy(toom_cook(self.points)[1]).float() @ taps).view(-1, channels, 1, 1)

        def pack() -> Tensor:
            shape = 1, self._products * channels, tiles, 1
            packed = _private.pack_filters(transform(), _ZERO, _ONE, _ONE, self._products, shape)
            # oneDNN picks the blocks by the number of tiles, and would reorder other blocks on every call.
            # Most numbers pick the same, and then share one copy.
            return weights.derive((self.name, _private.packing(packed)), lambda: packed)

        if _private.has_onednn(torch.float32):
            return weights.derive((self.name, tiles, self.problem.cpu), pack)
        return weights.derive(self.name, transform)

    def _solve_band(self, x: Tensor, step: _Step) -> Tensor:
        spec, passes = self.problem.spec, step.transforms
        # Every pass rebinds x, which frees its source for the next pass to reuse while it is still in cache.
        x = cast(x, torch.float32)
        x = x.contiguous() if spec.channels_last else to_nhwc(x)
        x = passes.inputs_down.times(x.view(-1, spec.in_channels))
        x = passes.inputs_across.times(x)
        tiles, width = x.shape[0] // self._products, self._products * spec.in_channels
        x = x.as_strided((1, width, tiles, 1), (tiles * width, 1, width, width))
        x = self._convolve(x, step.filters, self._bias, _ZERO, _ONE, _ONE, self._products)
        x = passes.outputs_across.times(x.permute(0, 2, 3, 1).reshape(-1, spec.out_channels))
        x = passes.outputs_down.times(x).view(step.shape)
        return x if spec.channels_last else to_nchw(x)

    def run(self, x: Tensor, scratch: None) -> Tensor:
        if len(self._steps) == 1:
            return cast(self._solve_band(x, self._steps[0]), x.dtype)
        y = fresh(self.problem.output_shape, x.dtype)
        for step in self._steps:
            y[step.target] = self._solve_band(x[step.source], step)
        return y


def _public_conv(x: Tensor, filters: Tensor, bias: Tensor | None, *window: object) -> Tensor:
    with without_autocast(x):
        return torch.conv2d(x, filters, bias, groups=x.shape[1] // filters.shape[1])


class Winograd2(Winograd):
    """Smaller tiles have smaller filters, which wins when there are few tiles to share them."""

    name = "winograd2"
    tile = 2
    points = (1, 0, -1)


class Winograd3(Winograd):
    name = "winograd3"
    tile = 3
    points = (1, 0, -1, 0.5)


class Winograd6(Winograd):
    name = "winograd6"
    tile = 6
    points = (1, 0, -1, 0.5, -0.5, 2, -2)


BY_TILE = Winograd2, Winograd3, Winograd, Winograd6
