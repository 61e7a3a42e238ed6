"""Winograd's transforms, as sparse matrices whose columns are pixels.

`embedding_bag` multiplies such a matrix by a [pixels, channels] table in vectorised, threaded code. So one call
transforms an axis of every tile, and also pads, crops and reorders: padding is a column left out.
"""

import functools
import math
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Points: TypeAlias = tuple[float, ...]
Matrix: TypeAlias = NDArray[np.float64]


class Sparse(NamedTuple):
    """A matrix in compressed sparse rows."""

    columns: Tensor
    row_starts: Tensor
    values: Tensor

    def times(self, table: Tensor) -> Tensor:
        columns, row_starts, values = self
        return torch.embedding_bag(table, columns, row_starts, False, 0, False, values, True)[0]


class Extent(NamedTuple):
    """One axis of a band: its inputs, the padding before them, and its outputs."""

    size: int
    before: int
    out: int


class Transforms(NamedTuple):
    """From pixels to [tile, product] in two passes, and back in two."""

    inputs_down: Sparse
    inputs_across: Sparse
    outputs_across: Sparse
    outputs_down: Sparse


@functools.cache
def toom_cook(points: Points) -> tuple[Matrix, Matrix, Matrix]:
    """For these points and infinity, the matrices for an input's axis, a whole filter and an output's axis."""

    def evaluate(terms: int) -> Matrix:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    size = len(points) + 1
    # The filters take the denominators, which leaves the other two matrices exact in float32.
    scale = np.array([math.prod(p - q for q in points if q != p) for p in points] + [1])[:, None]
    inputs, filters = np.round(scale * np.linalg.inv(evaluate(size)).T, 9), evaluate(3) / scale
    return inputs, np.kron(filters, filters), evaluate(size - 2).T


def _sparse(columns: NDArray[np.int32], values: Matrix) -> Sparse:
    """The last axis holds one row's terms. Those with a value of 0 or a column of -1 are left out."""
    columns, weights = np.broadcast_arrays(columns, values.astype(np.float32))
    kept = (columns >= 0) & (weights != 0)
    row_starts = np.append(0, kept.sum(-1).cumsum()).astype(np.int32)
    return Sparse(*map(torch.from_numpy, (columns[kept], row_starts, weights[kept])))


def _numbered(*shape: int) -> NDArray[np.int32]:
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def _windows(extent: Extent, tile: int) -> NDArray[np.int32]:
    """The inputs of each tile along one axis, as [tile, term], with -1 for padding."""
    at = np.arange(0, extent.out, tile)[:, None] + np.arange(tile + 2) - extent.before
    return np.where((at >= 0) & (at < extent.size), at, -1)


@functools.lru_cache(maxsize=32)
def vertical_transforms(points: Points, images: int, rows: Extent, columns: Extent) -> tuple[Sparse, Sparse]:
    """From pixels to [row in tile, column in tile, tile], and back. What remains is dense products with long rows."""
    to_tiles, _, to_pixels = toom_cook(points)
    tile, side = to_pixels.shape
    down, across = _windows(rows, tile), _windows(columns, tile)
    padded = np.pad(_numbered(images, rows.size, columns.size), ((0, 0), (0, 1), (0, 1)), constant_values=-1)
    # As [column in tile, image, down, across, term].
    source = padded[:, down[:, None], across.T[:, None, :, None]].swapaxes(0, 1)
    inputs = _sparse(source, to_tiles[:, None, None, None, None])

    (which_row, row), (which_column, column) = (np.divmod(np.arange(e.out), tile) for e in (rows, columns))
    tiles = _numbered(side, tile, images, len(down), len(across)).transpose(2, 3, 4, 1, 0)
    return inputs, _sparse(tiles[:, which_row[:, None], which_column, column], to_pixels[row, None])


@functools.lru_cache(maxsize=32)
def transforms(points: Points, images: int, rows: Extent, columns: Extent) -> Transforms:
    to_tiles, _, to_pixels = toom_cook(points)
    tile, side = to_pixels.shape
    down, across = (math.ceil(each.out / tile) for each in (rows, columns))

    def windows(source: NDArray[np.int32], extent: Extent) -> NDArray[np.int32]:
        """Split the last axis into overlapping [tile, term], with -1 for padding."""
        padded = np.concatenate([source, np.full((*source.shape[:-1], 1), -1, np.int32)], -1)
        return padded[..., _windows(extent, tile)]

    # Each pass numbers its source's pixels, then arranges them as [the axes of its result, term].
    source = windows(_numbered(images, rows.size, columns.size).swapaxes(1, 2), rows)
    inputs_down = _sparse(source.swapaxes(1, 2)[..., None, :], to_tiles)
    source = windows(_numbered(images, down, columns.size, side).swapaxes(2, 3), columns)
    inputs_across = _sparse(source.swapaxes(2, 3)[..., None, :], to_tiles)

    which, within = np.divmod(np.arange(columns.out), tile)
    source = _numbered(images, down, across, side, side)[:, :, which]
    outputs_across = _sparse(source, to_pixels[within, None])
    which, within = np.divmod(np.arange(rows.out), tile)
    outputs_down = _sparse(_numbered(images, down, columns.out, side)[:, which], to_pixels[within, None])
    return Transforms(inputs_down, inputs_across, outputs_across, outputs_down)
