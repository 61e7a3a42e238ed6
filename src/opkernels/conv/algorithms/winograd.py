"""Winograd's minimal filtering for 3x3 kernels: an m x m tile costs (m + 2)**2 products, not 9 * m**2."""

import functools
import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from opkernels._arrays import HALVES
from opkernels._blas import multiply_into
from opkernels.conv.algorithms.banded import Band, Banded, buffer, fit_band
from opkernels.conv.spec import Problem, Weights

_TILES = 192
_MOST_BYTES = 24 * 2**20


@functools.cache
def _transforms(points: tuple[float, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """Toom-Cook at these points and infinity: the matrices for an input tile, a filter and an output tile.

    Each is the Kronecker square of its one-dimensional form. That is more arithmetic than two passes, but
    one well-shaped matrix product, where two thin ones wait on memory.
    """

    def evaluate(terms: int) -> np.typing.NDArray[np.float64]:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    size = len(points) + 1
    matrices = np.linalg.inv(evaluate(size)).T, evaluate(3), evaluate(size - 2).T
    inputs, filters, outputs = (
        torch.from_numpy(np.kron(m, m).astype(np.float32, order="C")) for m in matrices
    )
    return inputs, filters, outputs


class Winograd(Banded):
    """F(4, 3)."""

    name = "winograd"
    dtypes = (torch.float32, *HALVES)
    tile_rows = 4
    # 1/2 and -2 keep the matrices' entries closer in size than the usual 2 and -2, and so the error smaller.
    points: ClassVar[tuple[float, ...]] = (1.0, 0.0, -1.0, 0.5, -2.0)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec = problem.spec
        if (spec.kernel, spec.stride, spec.dilation, spec.groups) != ((3, 3), (1, 1), (1, 1), 1):
            return "needs a 3x3 kernel, stride 1, dilation 1 and one group"
        return None

    @classmethod
    def _values_per_tile(cls, problem: Problem) -> int:
        return (cls.tile_rows + 2) ** 2 * max(problem.spec.in_channels, problem.spec.out_channels)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        m = cls.tile_rows
        tiles = min(_TILES * problem.cpu.threads, _MOST_BYTES // (8 * cls._values_per_tile(problem)))
        return fit_band(problem, max(tiles, 1) * m * m, (m, m))

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        return 8 * cls._values_per_tile(problem) * band.pixels // cls.tile_rows**2

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._to_tiles, to_filters, self._to_pixels = _transforms(self.points)

        def transform() -> Tensor:
            taps = weights.oriented(problem).permute(2, 3, 1, 0).reshape(9, -1).float()
            filters = buffer(len(to_filters), problem.spec.in_channels, problem.spec.out_channels)
            multiply_into(filters.flatten(1), to_filters, taps, problem.cpu)
            return filters

        self._filters = weights.derive(self.name, transform)
        self._bias = None if weights.bias is None else weights.bias.float()

    def compute_scratch(self, band: Band) -> Tensor:
        return buffer(2, self.compute_bytes(self.problem, band) // 8)

    def compute(self, staged: Tensor, scratch: Tensor) -> Tensor:
        m, cpu = self.tile_rows, self.problem.cpu
        products, inputs, outputs = self._filters.shape
        windows = staged.unfold(1, m + 2, m).unfold(2, m + 2, m).permute(4, 5, 0, 1, 2, 3)
        images, rows, columns = windows.shape[2:5]
        tiles = images * rows * columns

        # Each step reads one half of the scratch and writes the other.
        def half(which: int, *shape: int) -> Tensor:
            return scratch[which, : math.prod(shape)].view(shape)

        gathered = half(0, *windows.shape).copy_(windows).view(products, -1)
        spectra = half(1, products, tiles * inputs)
        multiply_into(spectra, self._to_tiles, gathered, cpu)
        sums = half(0, products, tiles, outputs)
        multiply_into(sums, spectra.view(products, tiles, inputs), self._filters, cpu)
        if self._bias is not None:
            # The first point is 1, whose product reaches every pixel of a tile with a weight of one.
            sums[0].add_(self._bias)
        pixels = half(1, m * m, tiles * outputs)
        multiply_into(pixels, self._to_pixels, sums.view(products, -1), cpu)
        y = half(0, images, rows, m, columns, m, outputs)
        y.copy_(pixels.view(m, m, images, rows, columns, outputs).permute(2, 3, 0, 4, 1, 5))
        return y.view(images, rows * m, columns * m, outputs)


class Winograd2(Winograd):
    """F(2, 3). Its filters are less than half as large, which wins when there are few tiles to share them."""

    name = "winograd2"
    tile_rows = 2
    points = (1.0, 0.0, -1.0)
