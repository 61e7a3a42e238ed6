"""A depthwise convolution as a sum of shifted images, one for each tap."""

import torch
from torch import Tensor

from opkernels._arrays import accumulator
from opkernels.conv.algorithms.banded import Banded, Compute
from opkernels.conv.algorithms.staged import Band, buffer, cached_pixels, fit_band
from opkernels.conv.spec import Problem, Weights


def _repeats(problem: Problem, band: Band) -> int:
    """With few channels each tap is repeated along a row, so that the inner loop is the whole row."""
    return band.columns if problem.spec.out_channels < 32 else 1


class Shifted(Banded):
    """In float64 torch unrolls the whole batch for each channel in turn, to multiply it by one vector."""

    name = "shifted"

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        return None if problem.spec.groups == problem.spec.in_channels else "needs one group for each channel"

    @classmethod
    def staged_dtype(cls, problem: Problem) -> torch.dtype:
        return accumulator(problem.spec.dtype, problem.spec.taps)

    @classmethod
    def band(cls, problem: Problem) -> Band:
        return fit_band(problem, cached_pixels(problem, 16 * problem.spec.out_channels))

    @classmethod
    def compute_bytes(cls, problem: Problem, band: Band) -> int:
        pixels = band.pixels + problem.spec.taps * _repeats(problem, band)
        return pixels * problem.spec.out_channels * cls.staged_dtype(problem).itemsize

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        spec = problem.spec
        self._taps = weights.oriented(problem).reshape(spec.in_channels, -1, spec.taps).permute(2, 0, 1)
        self._bias = 0 if weights.bias is None else weights.bias.reshape(spec.in_channels, -1)

    def compute_scratch(self, band: Band) -> tuple[Tensor, tuple[Tensor, ...]]:
        dtype, (count, *channels) = self.staged_dtype(self.problem), self._taps.shape
        taps = buffer(count, _repeats(self.problem, band), *channels, dtype=dtype).copy_(self._taps[:, None])
        return buffer(*band, *channels, dtype=dtype), taps.unbind()

    def bind(self, staged: Tensor, scratch: tuple[Tensor, tuple[Tensor, ...]]) -> Compute:
        windows = self.windows(staged)[..., None]
        sums, taps = scratch
        y = sums[: windows.shape[0], : windows.shape[1]]
        images = [image for row in windows.unbind(3) for image in row.unbind(3)]

        def compute() -> Tensor:
            y[...] = self._bias
            for image, tap in zip(images, taps, strict=True):
                y.addcmul_(image, tap)
            return y.flatten(3)

        return compute
