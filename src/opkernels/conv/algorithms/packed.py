"""oneDNN, with the filters packed once into the blocks that it reads."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from opkernels import _private
from opkernels._arguments import Pair
from opkernels._arrays import HALVES
from opkernels._memory import FRESH_PAGES
from opkernels.conv.algorithms.banded import Banded, Compute
from opkernels.conv.algorithms.base import safe_stride
from opkernels.conv.algorithms.staged import Band, cached_pixels, fit_band, round_up
from opkernels.conv.spec import Problem, Weights

_MOST_VALUES = 2**20
"""In one band, however many threads share it. int8 takes up to 32 bytes of scratch for each."""
_WHOLE_BYTES = 2 * 2**20
"""Copies of a whole image this small stay in cache, as a band's would."""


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
        # Neighbouring bands copy the rows that they share twice, so a band is tall beside the kernel.
        wanted = max(4 * cached_pixels(problem, 4 * values), 4 * problem.rows.span * problem.columns.out)
        return fit_band(problem, min(wanted, _MOST_VALUES // values), (1, cls.tile_columns(problem)))

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        result = band.pixels * problem.spec.out_channels
        reordered = 0 if problem.spec.channels_last else result + math.prod(cls.staged_shape(problem, band))
        return (result + reordered) * cls.working.itemsize

    def operand(self) -> tuple[tuple[int, int, int], Pair]:
        """The images, height and width that oneDNN is given, and the padding that it adds."""
        return self.staged_shape(self.problem, self._band)[:3], (0, 0)

    def pack(self, weights: Weights, parts: Sequence[Tensor], stride: Pair) -> list[Tensor]:
        """Pack each part of the filters. oneDNN picks its blocks by the input's shape and padding too."""
        spec, ((images, height, width), padding) = self.problem.spec, self.operand()
        stride = self._safe(stride, width + 2 * padding[1], parts[0])

        def pack_one(filters: Tensor) -> Tensor:
            shape = images, filters.shape[1] * spec.groups, height, width
            return _private.pack_filters(
                filters.to(self.working), padding, stride, spec.dilation, spec.groups, shape
            )

        # Were each shape to keep a packing of its own, memory would grow with the number of shapes seen.
        # Shapes of a like size share one; oneDNN still checks it, and reorders one that does not suit.
        size = (images * height * width).bit_length() // 2
        return weights.derive(
            (self.name, size, padding, self.planar), lambda: [pack_one(part) for part in parts]
        )

    def _safe(self, stride: Pair, padded_width: int, filters: Tensor) -> Pair:
        span = (filters.shape[-1] - 1) * self.problem.spec.dilation[1] + 1
        return stride[0], safe_stride(stride[1], padded_width - span)

    def convolution(
        self, width: int, packed: Tensor, bias: Tensor | None, stride: Pair, padding: Pair = (0, 0)
    ) -> Callable[[Tensor], Tensor]:
        """A call from [n, c, h, width] to [n, c, h, w]."""
        spec = self.problem.spec
        safe = self._safe(stride, width + 2 * padding[1], packed)
        convolve = _private.packed_conv_planar if self.planar else _private.packed_conv
        rest = packed, bias, padding, safe, spec.dilation, spec.groups
        return (lambda x: convolve(x, *rest)) if safe == stride else (lambda x: convolve(x, *rest)[..., :1])

    def convolve(self, staged: Tensor, packed: Tensor, bias: Tensor | None, stride: Pair) -> Compute:
        convolution, planes = (
            self.convolution(staged.shape[2], packed, bias, stride),
            staged.permute(0, 3, 1, 2),
        )
        return lambda: convolution(planes).permute(0, 2, 3, 1)


class PackedBands(OneDnn):
    name = "packed"
    dtypes: ClassVar[tuple[torch.dtype, ...]] = (torch.float32, *HALVES)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        (self._packed,) = self.pack(weights, [weights.oriented(problem)], problem.spec.stride)
        self._bias = None if weights.bias is None else weights.bias.to(self.working).contiguous()

    def bind(self, staged: Tensor, scratch: None) -> Compute:
        return self.convolve(staged, self._packed, self._bias, self.problem.spec.stride)


class Packed(PackedBands):
    """An input that needs no padding of ours goes in whole, while its copies and its output stay small."""

    @classmethod
    def _whole_bytes(cls, problem: Problem) -> int:
        spec = problem.spec
        copies = (not spec.channels_last) + (spec.dtype is not cls.working)
        # oneDNN pads the channels of planes to whole vectors.
        inputs, outputs = (round_up(each, 16) for each in (spec.in_channels, spec.out_channels))
        values = problem.batch * problem.rows.size * problem.columns.size * inputs + problem.pixels * outputs
        return copies * values * cls.working.itemsize

    @classmethod
    def _takes_whole(cls, problem: Problem) -> bool:
        even = all(a.before == a.after < a.span for a in (problem.rows, problem.columns))
        huge = problem.pixels * problem.spec.out_channels * cls.working.itemsize >= FRESH_PAGES
        return even and not huge and cls._whole_bytes(problem) <= _WHOLE_BYTES

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        return cls._whole_bytes(problem) if cls._takes_whole(problem) else super().workspace(problem)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        if cls._takes_whole(problem):
            return Band(problem.batch, problem.rows.out, problem.columns.out)
        return super().band(problem)

    def operand(self) -> tuple[tuple[int, int, int], Pair]:
        if not self._takes_whole(self.problem):
            return super().operand()
        rows, columns = self.problem.rows, self.problem.columns
        return (self.problem.batch, rows.size, columns.size), (rows.before, columns.before)

    def scratch(self) -> Any:
        if not self._takes_whole(self.problem):
            return super().scratch()
        (_, _, width), padding = self.operand()
        return self.convolution(width, self._packed, self._bias, self.problem.spec.stride, padding)

    def run(self, x: Tensor, scratch: Any) -> Tensor:
        if not callable(scratch):
            return super().run(x, scratch)
        if x.dtype is not self.working:
            return self.run(x.to(self.working), scratch).to(x.dtype)
        y: Tensor = scratch(x) if self.planar else scratch(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return y.contiguous()


class PackedBfloat16(Packed):
    """The CPU's own bfloat16 products, which accumulate in float32."""

    name = "packed_bfloat16"
    dtypes = (torch.bfloat16,)
    working = torch.bfloat16
