"""Work on a few rows at a time, so that scratch stays small and in cache whatever the image's size."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.spec import Problem, Weights

_BAND_BYTES = 2**19
_LEAST_PIXELS = 512
"""Each band reads all the filters again, which smaller ones would not repay."""


class Band(NamedTuple):
    """A block of output: several whole images, or some rows of one."""

    images: int
    rows: int
    columns: int

    @property
    def pixels(self) -> int:
        return self.images * self.rows * self.columns


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def fit_band(problem: Problem, pixels: int, tile: tuple[int, int] = (1, 1)) -> Band:
    """Divide the output evenly into bands of about this many pixels, in whole tiles."""
    rows, columns = round_up(problem.rows.out, tile[0]), round_up(problem.columns.out, tile[1])
    if rows * columns <= pixels:
        bands = math.ceil(problem.batch / (pixels // (rows * columns)))
        return Band(math.ceil(problem.batch / bands), rows, columns)
    bands = round(rows * columns / pixels)
    return Band(1, round_up(math.ceil(rows / bands), tile[0]), columns)


def each_band(problem: Problem, band: Band) -> Iterator[tuple[slice, slice]]:
    """Yield the images and the output rows of every band."""
    for image in range(0, problem.batch, band.images):
        for row in range(0, problem.rows.out, band.rows):
            yield slice(image, image + band.images), slice(row, min(row + band.rows, problem.rows.out))


def cached_pixels(problem: Problem, bytes_per_pixel: int) -> int:
    """How many pixels a band should hold for each thread's share of it to stay in cache."""
    return max(_BAND_BYTES // bytes_per_pixel, _LEAST_PIXELS) * min(problem.cpu.threads, 8)


def buffer(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu")


class Banded(Algorithm):
    """One copy pads a band of the input and converts its dtype and layout. `compute` does the rest."""

    tile_rows: ClassVar[int] = 1
    keeps_planes: ClassVar[bool] = False
    """Whether an NCHW band stays so in memory. It is always indexed as [n, h, w, c]."""

    @classmethod
    def staged_dtype(cls, problem: Problem) -> torch.dtype:
        return torch.float32

    @classmethod
    @abstractmethod
    def band(cls, problem: Problem) -> Band: ...

    @classmethod
    @abstractmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        """What `compute` needs for one band."""

    @classmethod
    def staged_shape(cls, problem: Problem, band: Band) -> tuple[int, int, int, int]:
        height, width = problem.rows.reach(band.rows), problem.columns.reach(band.columns)
        return band.images, height, width, problem.spec.in_channels

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        band = cls.band(problem)
        staged = math.prod(cls.staged_shape(problem, band)) * cls.staged_dtype(problem).itemsize
        return staged + cls.compute_bytes(problem, band)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._band = self.band(problem)
        self.padding_value = 0
        self.planar = self.keeps_planes and not problem.spec.channels_last

    def compute_scratch(self, band: Band) -> Any:
        return None

    @abstractmethod
    def compute(self, staged: Tensor, scratch: Any) -> Tensor:
        """Convolve an [n, h, w, c] band with no padding. Rows and columns to spare are dropped."""

    def windows(self, staged: Tensor) -> Tensor:
        """View a band as [n, output rows, output columns, kh, kw, c]."""
        rows, columns = self.problem.rows, self.problem.columns
        spans = staged.unfold(1, rows.span, rows.stride).unfold(2, columns.span, columns.stride)
        return spans[..., :: rows.dilation, :: columns.dilation].permute(0, 1, 2, 4, 5, 3)

    def load(self, inside: Tensor, source: Tensor) -> None:
        inside.copy_(source)

    def scratch(self) -> tuple[Tensor, Any]:
        n, h, w, c = self.staged_shape(self.problem, self._band)
        dtype = self.staged_dtype(self.problem)
        staged = (
            buffer(n, c, h, w, dtype=dtype).permute(0, 2, 3, 1)
            if self.planar
            else buffer(n, h, w, c, dtype=dtype)
        )
        # Nothing writes to the side margins again, so they are filled once.
        left, size = self.problem.columns.before, self.problem.columns.size
        if left:
            staged[:, :, :left] = self.padding_value
        if left + size < staged.shape[2]:
            staged[:, :, left + size :] = self.padding_value
        return staged, self.compute_scratch(self._band)

    def _stage(self, whole: Tensor, images: Tensor, out_rows: slice) -> Tensor:
        rows, left = self.problem.rows, self.problem.columns.before
        height = rows.reach(round_up(out_rows.stop - out_rows.start, self.tile_rows))
        staged = whole[: len(images), :height]
        first = out_rows.start * rows.stride - rows.before
        top = max(-first, 0)
        source = images[:, first + top : max(first + height, 0), : max(whole.shape[2] - left, 0)]
        bottom = top + source.shape[1]
        if top:
            staged[:, :top] = self.padding_value
        if bottom < height:
            staged[:, bottom:] = self.padding_value
        self.load(staged[:, top:bottom, left : left + source.shape[2]], source)
        return staged

    def results(self, x: Tensor, scratch: tuple[Tensor, Any]) -> Iterator[tuple[slice, slice, Tensor]]:
        """Yield each band's images, output rows and [n, h, w, c] values. The next may overwrite them."""
        problem = self.problem
        whole, rest = scratch
        if not problem.spec.channels_last:
            x = x.permute(0, 2, 3, 1)
        for images, rows in each_band(problem, self._band):
            result = self.compute(self._stage(whole, x[images], rows), rest)
            yield images, rows, result[:, : rows.stop - rows.start, : problem.columns.out]

    def run(self, x: Tensor, scratch: tuple[Tensor, Any]) -> Tensor:
        y = x.new_empty(self.problem.output_shape)
        out = y if self.problem.spec.channels_last else y.permute(0, 2, 3, 1)
        for images, rows, result in self.results(x, scratch):
            out[images, rows] = result
        return y
