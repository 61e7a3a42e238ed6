"""Winograd's minimal filtering for 3x3 kernels: an m x m tile costs (m + 2)**2 products, not 9 * m**2.

Between the transforms, the products of all tiles are one call. That is a stack of matrix products where torch's BLAS is
tuned for the CPU, and elsewhere a grouped 1x1 convolution with packed filters.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels import _private
from opkernels._arrays import HALVES, cast
from opkernels._blas import stacked_products
from opkernels._layouts import to_nchw, to_nhwc
from opkernels._memory import fresh
from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.staged import Band, buffer, each_band, fit_band, view
from opkernels.conv.algorithms.tiles import Extent, Points, toom_cook, transforms, vertical_transforms
from opkernels.conv.spec import Problem, Weights

_Convolve: TypeAlias = Callable[[Tensor], Tensor]
"""From one band's inputs to its outputs, both as [pixels, channels]."""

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
    extents: tuple[int, Extent, Extent]
    """Its images, rows and columns."""
    tiles: int
    filters: Tensor
    shape: tuple[int, int, int, int]
    """Of the result, as NHWC."""


def _uses_blas(problem: Problem) -> bool:
    """Few pixels leave the time to reading the filters, which goes faster when they are packed."""
    spec = problem.spec
    few_pixels = 4 * problem.pixels < min(spec.in_channels, spec.out_channels)
    return (problem.cpu.has_tuned_blas and not few_pixels) or not _private.has_onednn(torch.float32)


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
    def _buffer_values(cls, problem: Problem) -> int:
        """The transformed tiles of a band's wider side, which no pass exceeds."""
        channels = max(problem.spec.in_channels, problem.spec.out_channels)
        return cls.band(problem).pixels // cls.tile**2 * (cls.tile + 2) ** 2 * channels

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        # A sparse pass allocates its result. Beside it are its source, or the two buffers of the dense passes.
        values = (3 if _uses_blas(problem) else 2) * cls._buffer_values(problem)
        return 4 * (
            values + cls._buffer_values(problem) * cls.tile // (cls.tile + 2)
        )  # And the band's pixels.

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._products, self._blas = (self.tile + 2) ** 2, _uses_blas(problem)
        self._steps = [self._step(weights, *each) for each in each_band(problem, self.band(problem))]
        self._bias = None if weights.bias is None else weights.bias.float()

    def held_bytes(self) -> int:
        return self._blas * 2 * 4 * self._buffer_values(self.problem)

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
        tiles = count * math.ceil(height / self.tile) * math.ceil(columns.out / self.tile)
        channels = () if spec.channels_last else (slice(None),)
        return _Step(
            (images, *channels, slice(start, stop)),
            (images, *channels, out),
            (count, *extents),
            tiles,
            self._filters(weights, tiles),
            (count, height, columns.out, spec.out_channels),
        )

    def _filters(self, weights: Weights, tiles: int) -> Tensor:
        """The transformed filters: [product, in, out], or packed for a band of this many tiles."""
        channels = self.problem.spec.in_channels

        def transform(*order: int) -> Tensor:
            taps = weights.oriented(self.problem).permute(2, 3, *order).float()
            matrix = torch.from_numpy(toom_cook(self.points)[1]).float()
            result = fresh((self._products, *taps.shape[2:]), torch.float32, huge_from=2**21)
            flat = result.view(1, self._products, -1)
            stacked_products(flat, matrix[None], taps.reshape(1, 9, -1), self.problem.cpu)
            return result

        def pack() -> Tensor:
            shape, filters = (
                (1, self._products * channels, tiles, 1),
                transform(0, 1).view(-1, channels, 1, 1),
            )
            packed = _private.pack_filters(filters, _ZERO, _ONE, _ONE, self._products, shape)
            # oneDNN picks the blocks by the number of tiles, and would reorder other blocks on every call.
            # Most numbers pick the same, and then share one copy.
            return weights.derive((self.name, _private.packing(packed)), lambda: packed)

        if self._blas:
            return weights.derive(self.name, lambda: transform(1, 0))
        return weights.derive((self.name, tiles, self.problem.cpu), pack)

    def _by_blas(self, step: _Step, first: Tensor, second: Tensor) -> _Convolve:
        """The views are made here, since each would cost a call microseconds."""
        side, tiles, (products, inputs, outputs) = self.tile + 2, step.tiles, step.filters.shape
        to_tiles, _, to_pixels = (
            torch.from_numpy(each).float().contiguous().expand(side, -1, -1)
            for each in toom_cook(self.points)
        )
        gather, scatter = vertical_transforms(self.points, *step.extents)
        spectra, sums = view(first, products, tiles, inputs), view(second, products, tiles, outputs)
        halfway = view(first, side, self.tile, tiles * outputs)
        spectra_rows, sums_rows = spectra.view(side, side, -1), sums.view(side, side, -1)
        # The first point is 1, whose product reaches every pixel of a tile with a weight of one.
        biased, table, bias, cpu = sums[0], halfway.view(-1, outputs), self._bias, self.problem.cpu

        def convolve(x: Tensor) -> Tensor:
            stacked_products(spectra_rows, to_tiles, gather.times(x).view(side, side, -1), cpu)
            stacked_products(sums, spectra, step.filters, cpu)
            if bias is not None:
                biased.add_(bias)
            stacked_products(halfway, to_pixels, sums_rows, cpu)
            return scatter.times(table)

        return convolve

    def _by_onednn(self, step: _Step) -> _Convolve:
        spec, passes, products = self.problem.spec, transforms(self.points, *step.extents), self._products
        bias = None if self._bias is None else F.pad(self._bias, (0, (products - 1) * spec.out_channels))
        tiles, width = step.tiles, products * spec.in_channels

        def convolve(x: Tensor) -> Tensor:
            # Every pass rebinds x, which frees its source for the next pass to reuse while it is still in cache.
            x = passes.inputs_down.times(x)
            x = passes.inputs_across.times(x).as_strided(
                (1, width, tiles, 1), (tiles * width, 1, width, width)
            )
            x = _private.packed_conv(x, step.filters, bias, _ZERO, _ONE, _ONE, products)
            x = passes.outputs_across.times(x.permute(0, 2, 3, 1).reshape(-1, spec.out_channels))
            return passes.outputs_down.times(x)

        return convolve

    def scratch(self) -> list[_Convolve]:
        bind: Callable[[_Step], _Convolve] = self._by_onednn
        if self._blas:
            values = self._buffer_values(self.problem)
            bind = partial(self._by_blas, first=buffer(values), second=buffer(values))
        alike = {step.extents: step for step in self._steps}
        calls = {extents: bind(step) for extents, step in alike.items()}
        return [calls[step.extents] for step in self._steps]

    def _solve_band(self, x: Tensor, step: _Step, convolve: _Convolve) -> Tensor:
        spec, x = self.problem.spec, cast(x, torch.float32)
        x = x.contiguous() if spec.channels_last else to_nhwc(x)
        x = convolve(x.view(-1, spec.in_channels)).view(*step.shape)
        return x if spec.channels_last else to_nchw(x)

    def run(self, x: Tensor, scratch: list[_Convolve]) -> Tensor:
        if len(scratch) == 1:
            return cast(self._solve_band(x, self._steps[0], scratch[0]), x.dtype)
        y = fresh(self.problem.output_shape, x.dtype)
        for step, convolve in zip(self._steps, scratch, strict=True):
            y[step.target] = self._solve_band(x[step.source], step, convolve)
        return y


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
