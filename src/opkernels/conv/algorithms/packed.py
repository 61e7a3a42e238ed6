"""oneDNN, with the filters packed once into the blocks that it reads."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from opkernels import _private
from opkernels._arguments import Pair
from opkernels._arrays import HALVES
from opkernels.conv.algorithms.banded import Band, Banded, cached_pixels, fit_band
from opkernels.conv.algorithms.base import safe_stride
from opkernels.conv.spec import Problem, Weights

_MOST_VALUES = 2**20
"""In one band, however many threads share it. int8 takes up to 32 bytes of scratch for each."""


class OneDnn(Banded):
    """What the algorithms that hand their bands to oneDNN share."""

    working: ClassVar[torch.dtype] = torch.float32
    keeps_planes = True  # oneDNN reorders planes faster than torch copies them.

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        return None if _private.has_onednn(cls.working) else "needs oneDNN's kernels for this CPU and dtype"

    @classmethod
    def staged_dtype(cls, problem: Problem) -> torch.dtype:
        return cls.working

    @classmethod
    def tile_columns(cls, problem: Problem) -> int:
        return 1

    @classmethod
    def band(cls, problem: Problem) -> Band:
        spec = problem.spec
        values = spec.in_channels * spec.stride[0] * spec.stride[1] + spec.out_channels
        cached = min(4 * cached_pixels(problem, 4 * values), _MOST_VALUES // values)
        # Neighbouring bands copy the rows that they share twice, so a band is tall beside the kernel.
        pixels = max(cached, 2 * problem.rows.span * problem.columns.out)
        return fit_band(problem, pixels, (1, cls.tile_columns(problem)))

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        result = band.pixels * problem.spec.out_channels
        reordered = 0 if problem.spec.channels_last else result + math.prod(cls.staged_shape(problem, band))
        return (result + reordered) * cls.working.itemsize

    def pack(self, weights: Weights, parts: Sequence[Tensor], stride: Pair) -> list[Tensor]:
        """Pack each part of the filters. oneDNN picks its blocks by the shape of the input too."""
        spec = self.problem.spec
        images, height, width, _ = self.staged_shape(self.problem, self._band)

        def pack_one(filters: Tensor) -> Tensor:
            shape = images, filters.shape[1] * spec.groups, height, width
            return _private.pack_filters(
                filters.to(self.working), (0, 0), stride, spec.dilation, spec.groups, shape
            )

        # Were each shape to keep a packing of its own, memory would grow with the number of shapes seen.
        # Shapes of a like size share one; oneDNN still checks it, and reorders one that does not suit.
        size = (images * height * width).bit_length() // 2
        return weights.derive((self.name, "packed", size), lambda: [pack_one(part) for part in parts])

    def convolve(
        self, x: Tensor, packed: Tensor, bias: Tensor | None, stride: Pair, padding: Pair = (0, 0)
    ) -> Tensor:
        spec = self.problem.spec
        spare = x.shape[2] + 2 * padding[1] - (packed.shape[-1] - 1) * spec.dilation[1] - 1
        safe = stride[0], safe_stride(stride[1], spare)
        convolve = _private.packed_conv_planar if self.planar else _private.packed_conv
        y = convolve(x.permute(0, 3, 1, 2), packed, bias, padding, safe, spec.dilation, spec.groups)
        return (y if safe == stride else y[..., :1]).permute(0, 2, 3, 1)


class PackedBands(OneDnn):
    name = "packed"
    dtypes: ClassVar[tuple[torch.dtype, ...]] = (torch.float32, *HALVES)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        (self._packed,) = self.pack(weights, [weights.oriented(problem)], problem.spec.stride)
        self._bias = None if weights.bias is None else weights.bias.to(self.working).contiguous()

    def compute(self, staged: Tensor, scratch: None) -> Tensor:
        return self.convolve(staged, self._packed, self._bias, self.problem.spec.stride)


class Packed(PackedBands):
    """An input that oneDNN can read as it stands goes in whole, with no copy."""

    @classmethod
    def _takes_whole(cls, problem: Problem) -> bool:
        even = all(a.before == a.after < a.span for a in (problem.rows, problem.columns))
        return even and problem.spec.channels_last and problem.spec.dtype is cls.working

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        return 0 if cls._takes_whole(problem) else super().workspace(problem)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        if cls._takes_whole(problem):
            return Band(problem.batch, problem.rows.out, problem.columns.out)
        return super().band(problem)

    def scratch(self) -> Any:
        return None if self._takes_whole(self.problem) else super().scratch()

    def run(self, x: Tensor, scratch: Any) -> Tensor:
        if scratch is not None:
            return super().run(x, scratch)
        problem = self.problem
        padding = problem.rows.before, problem.columns.before
        return self.convolve(x, self._packed, self._bias, problem.spec.stride, padding).contiguous()


class PackedBfloat16(Packed):
    """The CPU's own bfloat16 products, which accumulate in float32."""

    name = "packed_bfloat16"
    dtypes = (torch.bfloat16,)
    working = torch.bfloat16
