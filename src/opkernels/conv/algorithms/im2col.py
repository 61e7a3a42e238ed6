"""Copy each window into a row, then multiply matrices."""

from abc import abstractmethod

import torch
from torch import Tensor

from opkernels import _private
from opkernels._arrays import accumulator
from opkernels.conv.algorithms.banded import Banded, Compute
from opkernels.conv.algorithms.staged import Band, buffer, cached_pixels, fit_band
from opkernels.conv.quantize import Requantizer, largest_sum
from opkernels.conv.spec import Problem, Weights


class Windows(Banded):
    """What the float and the int8 form share."""

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        return None if problem.spec.groups == 1 else "needs one group"

    @classmethod
    def staged_dtype(cls, problem: Problem) -> torch.dtype:
        return accumulator(problem.spec.dtype, problem.spec.taps)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        return fit_band(
            problem, 2 * cached_pixels(problem, problem.spec.taps * cls.staged_dtype(problem).itemsize)
        )

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        spec = problem.spec
        return band.pixels * (spec.taps * cls.staged_dtype(problem).itemsize + (spec.out_channels + 1) * 32)

    def compute_scratch(self, band: Band) -> Tensor:
        return buffer(band.pixels, self.problem.spec.taps, dtype=self.staged_dtype(self.problem))

    def matrix(self, weights: Weights) -> Tensor:
        """The filters as [taps, out]."""
        return weights.oriented(self.problem).permute(0, 2, 3, 1).flatten(1).T

    @abstractmethod
    def multiply(self, unrolled: Tensor) -> Tensor: ...

    def bind(self, staged: Tensor, scratch: Tensor) -> Compute:
        windows = self.windows(staged)
        band = Band(*windows.shape[:3])
        unrolled = scratch[: band.pixels]
        target = unrolled.view(windows.shape)

        def compute() -> Tensor:
            target.copy_(windows)
            return self.multiply(unrolled).view(*band, -1)

        return compute


class Im2col(Windows):
    """torch has no direct float64 kernel and unrolls the whole batch at once, which can take gigabytes."""

    name = "im2col"

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        dtype = self.staged_dtype(problem)
        self._matrix = weights.derive(self.name, lambda: self.matrix(weights).to(dtype))
        self._bias = None if weights.bias is None else weights.bias.to(dtype)

    def multiply(self, unrolled: Tensor) -> Tensor:
        y = unrolled.new_empty(len(unrolled), self._matrix.shape[1])
        torch.mm(unrolled, self._matrix, out=y)
        if self._bias is not None:
            y += self._bias
        return y


class Int8Im2col(Windows):
    """int8 products with VNNI.

    Padding with -signal_bias makes the taps outside the image vanish. Then, over all taps,
    acc = sum(x * w) + filter_bias * sum(x) + signal_bias * sum(w + filter_bias).
    """

    name = "int8_im2col"
    dtypes = (torch.int8,)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        rules = problem.spec.rules
        if not -127 <= rules.signal_bias <= 128:
            return "needs signal_bias from -127 to 128"
        if largest_sum(rules, problem.spec.taps) >= 2**31:
            return "needs sums that fit 32 bits"
        if not _private.has_exact_int8_matmul():
            return "needs an int8 matrix product that is exact on this CPU"
        return super().lacks(problem)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        self._rules = rules = problem.spec.rules
        self.padding_value = -rules.signal_bias

        def prepare() -> tuple[Tensor, Tensor | None]:
            matrix = self.matrix(weights)
            offset = None
            if rules.signal_bias:
                offset = (
                    matrix.sum(0, dtype=torch.int32) + len(matrix) * rules.filter_bias
                ) * rules.signal_bias
            if rules.filter_bias:  # A column of ones yields sum(x).
                matrix = torch.cat([matrix, matrix.new_ones(len(matrix), 1)], 1)
            return matrix.clone(memory_format=torch.contiguous_format), offset

        self._matrix, self._offset = weights.derive(self.name, prepare)
        self._requantize = Requantizer(rules, weights.bias)

    def multiply(self, unrolled: Tensor) -> Tensor:
        sums = _private.int8_matmul(unrolled, self._matrix)
        if self._rules.filter_bias:
            sums = torch.add(sums[:, :-1], sums[:, -1:], alpha=self._rules.filter_bias)
        if self._offset is not None:
            sums += self._offset
        return self._requantize(sums)
