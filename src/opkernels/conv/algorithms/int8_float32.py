"""int8 without VNNI. float32 products of small integers are exact while every partial sum is within 2**24."""

import torch
from torch import Tensor

from opkernels.conv.algorithms.banded import Compute
from opkernels.conv.algorithms.packed import OneDnn
from opkernels.conv.algorithms.staged import Band
from opkernels.conv.quantize import Quantization, Requantizer, largest_signal, largest_sum
from opkernels.conv.spec import Problem, Weights

_EXACT = 2**24


def _split(filters: Tensor, rules: Quantization) -> tuple[Tensor, ...]:
    """Cut the input channels into parts whose sums no input can push past the exact range."""
    shifted = filters.float().add_(rules.filter_bias)
    weight = shifted.abs().sum((2, 3))
    parts = 1
    while any(
        int(each.sum(1, dtype=torch.float64).max()) * largest_signal(rules) > _EXACT
        for each in weight.chunk(parts, 1)
    ):
        parts = min(2 * parts, weight.shape[1])
    return shifted.chunk(parts, 1)


class Int8Float32(OneDnn):
    name = "int8_float32"
    dtypes = (torch.int8,)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec, rules = problem.spec, problem.spec.rules
        # Values up to 256 survive even if the caller has told oneDNN to round its operands to bfloat16.
        if max(abs(rules.signal_bias), abs(rules.filter_bias)) > 128:
            return "needs signal_bias and filter_bias from -128 to 128"
        indivisible = spec.taps if spec.groups > 1 else spec.kernel[0] * spec.kernel[1]
        if largest_sum(rules, indivisible) > _EXACT:
            return "needs a smaller kernel or smaller groups, for its sums to stay exact"
        return super().lacks(problem)

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        return band.pixels * (problem.spec.out_channels * 32 + problem.spec.in_channels * 4)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        spec = problem.spec
        parts = weights.derive(self.name, lambda: _split(weights.oriented(problem), spec.rules))
        self._widths = [part.shape[1] * spec.groups for part in parts]
        self._packed = self.pack(weights, parts, spec.stride)
        self._signal_bias = spec.rules.signal_bias
        self._requantize = Requantizer(spec.rules, weights.bias)

    def load(self, inside: Tensor, source: Tensor) -> None:
        inside.copy_(source)
        if self._signal_bias:
            inside += self._signal_bias

    def bind(self, staged: Tensor, scratch: None) -> Compute:
        parts = zip(torch.split(staged, self._widths, -1), self._packed, strict=True)
        first, *others = (self.convolve(*part, None, self.problem.spec.stride) for part in parts)
        # The sum of two exact parts rounds only past 2**24, which cannot show if it is requantized in float32.
        dtype = self._requantize.dtype if len(others) == 1 else torch.float64

        def compute() -> Tensor:
            sums = first()
            for other in others:
                sums = sums.to(dtype).add_(other().to(dtype))
            return self._requantize(sums)

        return compute
