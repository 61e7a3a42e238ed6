"""Few output channels leave most of a vector idle, so compute neighbouring pixels as further channels."""

import torch
from torch import Tensor

from opkernels._arrays import HALVES
from opkernels.conv.algorithms.banded import Compute
from opkernels.conv.algorithms.packed import OneDnn
from opkernels.conv.spec import Problem, Weights


class Folded(OneDnn):
    name = "folded"
    dtypes = (torch.float32, *HALVES)
    keeps_planes = False  # Only channels-last do the further channels lie where their pixels belong.

    @classmethod
    def tile_columns(cls, problem: Problem) -> int:
        return (16 if problem.cpu.avx512 else 8) // problem.spec.out_channels

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec = problem.spec
        if spec.groups != 1 or spec.dilation[1] != 1 or cls.tile_columns(problem) < 2:
            return "needs one group, no dilation along the width, and outputs that fill half a vector at most"
        return super().lacks(problem)

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        fold, columns = self.tile_columns(problem), problem.columns

        def widen() -> Tensor:
            filters = weights.oriented(problem)
            wide = filters.new_zeros(fold, *filters.shape[:3], columns.reach(fold))
            for pixel in range(fold):
                wide[pixel].narrow(-1, pixel * columns.stride, columns.kernel).copy_(filters)
            return wide.flatten(0, 1)

        self._stride = problem.rows.stride, columns.stride * fold
        (self._packed,) = self.pack(weights, [weights.derive(self.name, widen)], self._stride)
        self._bias = None if weights.bias is None else weights.bias.float().repeat(fold)

    def bind(self, staged: Tensor, scratch: None) -> Compute:
        convolve = self.convolve(staged, self._packed, self._bias, self._stride)
        shape = len(staged), -1, self._band.columns, self.problem.spec.out_channels
        return lambda: convolve().reshape(shape)
