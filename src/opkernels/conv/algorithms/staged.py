"""Work on a few rows at a time, so that scratch stays small and in cache whatever the image's size."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from opkernels._memory import fresh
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
    bands = round(rows * columns / max(pixels, 1))
    return Band(1, round_up(math.ceil(rows / bands), tile[0]), columns)


def each_band(problem: Problem, band: Band) -> Iterator[tuple[slice, slice]]:
    """Yield the images and the output rows of every band."""
    for image in range(0, problem.batch, band.images):
        for row in range(0, problem.rows.out, band.rows):
            images = slice(image, min(image + band.images, problem.batch))
            yield images, slice(row, min(row + band.rows, problem.rows.out))


def cached_pixels(problem: Problem, bytes_per_pixel: int) -> int:
    """How many pixels a band should hold for each thread's share of it to stay in cache."""
    return max(_BAND_BYTES // bytes_per_pixel, _LEAST_PIXELS) * min(problem.cpu.threads, 8)


def buffer(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return fresh(shape, dtype, huge_from=4 * 2**20)


def view(flat: Tensor, *shape: int) -> Tensor:
    return flat[: math.prod(shape)].view(shape)


class Stage(NamedTuple):
    """Where one band comes from and goes. Its views are made beforehand: each would cost a call microseconds."""

    images: slice
    rows: slice
    source: tuple[slice, ...]
    target: tuple[slice, ...]
    staged: Tensor
    """The padded band, indexed as [n, h, w, c]. All bands share its memory."""
    inside: Tensor
    margins: list[Tensor]


class Staged(Algorithm):
    """One copy pads a band of the input and converts its dtype and layout."""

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
        """What one band needs beside its staged input."""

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

    def load(self, inside: Tensor, source: Tensor) -> None:
        inside.copy_(source)

    def fill(self, stage: Stage, x: Tensor) -> None:
        for margin in stage.margins:
            margin.fill_(self.padding_value)
        self.load(stage.inside, x if x.shape == stage.inside.shape else x[stage.source])

    def cropped(self, stage: Stage, result: Tensor) -> Tensor:
        """A band's [n, h, w, c] result without its rows and columns to spare."""
        size = stage.rows.stop - stage.rows.start, self.problem.columns.out
        return result if result.shape[1:3] == size else result[:, : size[0], : size[1]]

    def in_layout(self, band: Tensor) -> Tensor:
        return band if self.problem.spec.channels_last else band.permute(0, 3, 1, 2)

    def stages(self) -> list[Stage]:
        rows, columns = self.problem.rows, self.problem.columns
        n, h, w, c = self.staged_shape(self.problem, self._band)
        memory = buffer(n * h * w * c, dtype=self.staged_dtype(self.problem))
        left, width = columns.before, max(min(columns.size, w - columns.before), 0)
        channels = () if self.problem.spec.channels_last else (slice(None),)

        @functools.cache
        def views(count: int, height: int, top: int, bottom: int) -> tuple[Tensor, Tensor, list[Tensor]]:
            # A short band is contiguous too, or oneDNN would copy it once more.
            if self.planar:
                staged = view(memory, count, c, height, w).permute(0, 2, 3, 1)
            else:
                staged = view(memory, count, height, w, c)
            sides = [(1, 0, top), (1, bottom, height), (2, 0, min(left, w)), (2, left + width, w)]
            margins = [staged.narrow(dim, start, stop - start) for dim, start, stop in sides if stop > start]
            return staged, self.in_layout(staged[:, top:bottom, left : left + width]), margins

        def stage(images: slice, out: slice) -> Stage:
            height = rows.reach(out.stop - out.start)
            first = out.start * rows.stride - rows.before
            start, stop = (min(max(row, 0), rows.size) for row in (first, first + height))
            top = min(max(-first, 0), height)
            source, target = (images, *channels, slice(start, stop), slice(width)), (images, *channels, out)
            return Stage(
                images,
                out,
                source,
                target,
                *views(images.stop - images.start, height, top, top + stop - start),
            )

        return [stage(*band) for band in each_band(self.problem, self._band)]
