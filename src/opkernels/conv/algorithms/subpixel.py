"""A transposed convolution with stride s is s * s regular ones, whose outputs interleave."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arrays import HALVES
from opkernels._memory import fresh
from opkernels._window import Axis
from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.packed import PackedBands
from opkernels.conv.spec import Problem, Weights


def _regular(problem: Problem) -> Problem:
    """The convolution whose output channels are (row phase, column phase, channel)."""

    def axis(a: Axis) -> Axis:
        kernel, out = -(-a.kernel // a.stride), -(-(a.before + a.out) // a.stride)
        return Axis(a.size, kernel, 1, 1, kernel - 1, out - a.size, out)

    rows, columns, spec = axis(problem.rows), axis(problem.columns), problem.spec
    spec = spec._replace(
        out_channels=spec.out_channels * spec.stride[0] * spec.stride[1],
        kernel=(rows.kernel, columns.kernel),
        stride=(1, 1),
        output_padding=None,
    )
    return problem._replace(spec=spec, rows=rows, columns=columns, transposed=False)


def _interleave(axis: Axis, phase: int, start: int, stop: int) -> tuple[slice, slice]:
    """Which of a phase's outputs, from start to stop, survive the crop, and where they go."""
    first = max(start, -((phase - axis.before) // axis.stride))
    last = max(first, min(stop, -((phase - axis.before - axis.out) // axis.stride)))
    begin, end = (index * axis.stride + phase - axis.before for index in (first, last))
    return slice(first - start, last - start), slice(begin, end, axis.stride)


class Subpixel(Algorithm):
    name = "subpixel"
    dtypes = (torch.float32, *HALVES)
    transposes = True

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        if not problem.transposed or problem.spec.groups != 1 or problem.spec.dilation != (1, 1):
            return "needs a strided transposed convolution with one group and no dilation"
        return PackedBands.lacks(problem)

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        return PackedBands.workspace(_regular(problem))

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        regular = _regular(problem)

        def split() -> Weights:
            (kh, kw), (sh, sw) = problem.spec.kernel, problem.spec.stride
            padded = F.pad(weights.filters, (0, -kw % sw, 0, -kh % sh))
            taps = padded.reshape(*padded.shape[:2], regular.rows.kernel, sh, regular.columns.kernel, sw)
            filters = taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2).flip(2, 3)
            return Weights(filters, None if weights.bias is None else weights.bias.repeat(sh * sw))

        self._phases = PackedBands(regular, weights.derive(self.name, split))

    def scratch(self) -> Any:
        return self._phases.scratch()

    def run(self, x: Tensor, scratch: Any) -> Tensor:
        problem = self.problem
        y = fresh(problem.output_shape, x.dtype)
        out = y if problem.spec.channels_last else y.permute(0, 2, 3, 1)
        for stage, compute in scratch:
            images, rows, result = stage.images, stage.rows, self._phases.result(x, stage, compute)
            phases = torch.unflatten(result, 3, (*problem.spec.stride, -1))
            for i in range(problem.rows.stride):
                from_rows, to_rows = _interleave(problem.rows, i, rows.start, rows.stop)
                for j in range(problem.columns.stride):
                    from_columns, to_columns = _interleave(problem.columns, j, 0, result.shape[2])
                    out[images, to_rows, to_columns] = phases[:, from_rows, from_columns, i, j]
        return y
