"""Winograd's minimal filtering for 3x3 kernels: an m x m tile costs (m + 2)**2 products, not 9 * m**2.

The transforms wait on memory, so they work on bands that fit the cache. The products between them read all the
filters, so they wait for a group of bands.
"""

import functools
import math
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from opkernels._arrays import HALVES
from opkernels._blas import TINY, Call, product, stacked_products
from opkernels._memory import fresh
from opkernels.conv.algorithms.staged import Band, Stage, Staged, buffer, fit_band, view
from opkernels.conv.spec import Problem, Weights

_BAND_VALUES = 2**17
_GROUP_TILES = 256


@functools.cache
def _transforms(points: tuple[float, ...]) -> tuple[Tensor, ...]:
    """Toom-Cook at these points and infinity: the matrices for an input's axis, a whole filter and an output's axis."""

    def evaluate(terms: int) -> np.typing.NDArray[np.float64]:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    size = len(points) + 1
    # The filters take the denominators, which leaves the other two matrices exact in float32.
    scale = np.array([math.prod(p - q for q in points if q != p) for p in points] + [1])[:, None]
    inputs, filters = np.round(scale * np.linalg.inv(evaluate(size)).T, 9), evaluate(3) / scale
    matrices = inputs, np.kron(filters, filters), evaluate(size - 2).T
    return tuple(torch.from_numpy(each.astype(np.float32, order="C")) for each in matrices)


class _Part(NamedTuple):
    """A band's way to the products and back."""

    stage: Stage
    forward: list[Call]
    backward: list[Call]
    result: Tensor


class _Group(NamedTuple):
    parts: list[_Part]
    multiply: list[Call]


class Winograd(Staged):
    """F(4, 3)."""

    name = "winograd"
    dtypes = (torch.float32, *HALVES)
    tile_rows = 4
    group_bytes: ClassVar[int] = 28 * 2**20
    # 1/2 and -2 keep the matrices' entries closer in size than the usual 2 and -2, and so the error smaller.
    points: ClassVar[tuple[float, ...]] = (1, 0, -1, 0.5, -2)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec = problem.spec
        if (spec.kernel, spec.stride, spec.dilation, spec.groups) != ((3, 3), (1, 1), (1, 1), 1):
            return "needs a 3x3 kernel, stride 1, dilation 1 and one group"
        return None

    @classmethod
    def band(cls, problem: Problem) -> Band:
        channels = max(problem.spec.in_channels, problem.spec.out_channels)
        pixels = _BAND_VALUES * math.ceil(problem.cpu.threads / 4) // channels
        return fit_band(problem, pixels, (cls.tile_rows, cls.tile_rows))

    @classmethod
    def _values(cls, problem: Problem, band: Band) -> tuple[int, int]:
        """How many a band has once transformed, for its inputs and for its outputs."""
        each = band.pixels // cls.tile_rows**2 * (cls.tile_rows + 2) ** 2
        return each * problem.spec.in_channels, each * problem.spec.out_channels

    @classmethod
    def _bands_per_group(cls, problem: Problem, band: Band) -> int:
        by_tiles = _GROUP_TILES * cls.tile_rows**2 // band.pixels
        most = max(min(by_tiles, cls.group_bytes // (4 * sum(cls._values(problem, band)))), 1)
        bands = math.ceil(problem.batch / band.images) * math.ceil(problem.rows.out / band.rows)
        return math.ceil(bands / math.ceil(bands / most))

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        values = cls._values(problem, band)
        pixels = band.pixels * problem.spec.out_channels
        return 4 * (cls._bands_per_group(problem, band) * sum(values) + max(values) + pixels)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._to_tiles, to_filters, self._to_pixels = _transforms(self.points)

        def transform() -> Tensor:
            taps = weights.oriented(problem).permute(2, 3, 1, 0).reshape(9, -1).float()
            filters = buffer(len(to_filters), problem.spec.in_channels, problem.spec.out_channels)
            product(filters.flatten(1), to_filters, taps, problem.cpu)()
            return filters

        self._filters = weights.derive(self.name, transform)
        self._bias = None if weights.bias is None else weights.bias.float()

    def _forward(self, staged: Tensor, between: Tensor, spectra: Tensor) -> list[Call]:
        """From [n, h, w, c] to [products, tiles, c]: down, then across. BLAS reads overlapping tiles in place."""
        m, side, matrix = self.tile_rows, self.tile_rows + 2, self._to_tiles
        strips = staged.flatten(2).unfold(1, side, m).mT
        halfway = view(between, *strips.shape)
        tiles = halfway.view(-1, side, *staged.shape[2:]).unfold(2, side, m).mT
        out = spectra.view(side, side, len(tiles), tiles.shape[2], -1).permute(2, 0, 3, 1, 4)
        across = stacked_products(out, matrix, tiles)
        if len(staged) > 1 and side * side * strips.shape[3] <= TINY:
            return [stacked_products(halfway, matrix, strips), across]
        down = matrix.expand(strips.shape[1], -1, -1)
        return [
            *(product(to, down, image, self.problem.cpu) for to, image in zip(halfway, strips, strict=True)),
            across,
        ]

    def _backward(self, sums: Tensor, between: Tensor, pixels: Tensor) -> list[Call]:
        """From [products, tiles, c] to [n, h, w, c]: across, then down."""
        m, side, matrix = self.tile_rows, self.tile_rows + 2, self._to_pixels
        out = pixels.view(-1, m, self._band.columns // m, m, pixels.shape[3])
        halfway = view(between, side, m, sums[0].numel())
        tiles = halfway.view(side, m, len(out), out.shape[2], -1).permute(2, 3, 1, 0, 4)
        across = product(halfway, matrix.expand(side, -1, -1), sums.view(side, side, -1), self.problem.cpu)
        return [across, stacked_products(out.permute(0, 2, 3, 1, 4), matrix, tiles)]

    def scratch(self) -> list[_Group]:
        problem, band, (products, inputs, outputs) = self.problem, self._band, self._filters.shape
        values, count = self._values(problem, band), self._bands_per_group(problem, band)
        before, after = (buffer(count * each) for each in values)
        between, pixels = buffer(max(values)), buffer(band.pixels * outputs)

        def group(stages: list[Stage]) -> _Group:
            results = [
                view(pixels, len(s.staged), s.staged.shape[1] - 2, band.columns, outputs) for s in stages
            ]
            tiles = [each.numel() // (outputs * self.tile_rows**2) for each in results]
            spectra, sums = (
                view(before, products, sum(tiles), inputs),
                view(after, products, sum(tiles), outputs),
            )
            multiply = [product(sums, spectra, self._filters, problem.cpu)]
            if self._bias is not None:
                # The first point is 1, whose product reaches every pixel of a tile with a weight of one.
                multiply.append(partial(sums[0].add_, self._bias))
            shares = zip(
                stages, torch.split(spectra, tiles, 1), torch.split(sums, tiles, 1), results, strict=True
            )
            parts = [
                _Part(
                    s,
                    self._forward(s.staged, between, a),
                    self._backward(b, between, y),
                    self.in_layout(self.cropped(s, y)),
                )
                for s, a, b, y in shares
            ]
            return _Group(parts, multiply)

        stages = self.stages()
        return [group(stages[start : start + count]) for start in range(0, len(stages), count)]

    def run(self, x: Tensor, scratch: list[_Group]) -> Tensor:
        y = fresh(self.problem.output_shape, x.dtype)
        for parts, multiply in scratch:
            for part in parts:
                self.fill(part.stage, x)
                _each(part.forward)
            _each(multiply)
            for part in parts:
                _each(part.backward)
                y[part.stage.target] = part.result
        return y


def _each(calls: list[Call]) -> None:
    for call in calls:
        call()


class Winograd2(Winograd):
    """Smaller tiles have smaller filters, which wins when there are few tiles to share them."""

    name = "winograd2"
    tile_rows = 2
    points = (1, 0, -1)


class Winograd3(Winograd):
    name = "winograd3"
    tile_rows = 3
    points = (1, 0, -1, 0.5)


class Winograd6(Winograd):
    name = "winograd6"
    tile_rows = 6
    group_bytes = 40 * 2**20
    points = (1, 0, -1, 0.5, -0.5, 2, -2)


BY_TILE = Winograd2, Winograd3, Winograd, Winograd6
