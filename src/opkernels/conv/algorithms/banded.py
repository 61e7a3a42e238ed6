"""Algorithms that finish each band before they stage the next."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from opkernels._memory import fresh
from opkernels.conv.algorithms.staged import Band, Stage, Staged

Compute: TypeAlias = Callable[[], Tensor]
Steps: TypeAlias = list[tuple[Stage, Compute]]


class Banded(Staged):
    def compute_scratch(self, band: Band) -> Any:
        return None

    @abstractmethod
    def bind(self, staged: Tensor, scratch: Any) -> Compute:
        """A call that convolves what this [n, h, w, c] band then holds. Rows and columns to spare are dropped."""

    def windows(self, staged: Tensor) -> Tensor:
        """View a band as [n, output rows, output columns, kh, kw, c]."""
        rows, columns = self.problem.rows, self.problem.columns
        spans = staged.unfold(1, rows.span, rows.stride).unfold(2, columns.span, columns.stride)
        return spans[..., :: rows.dilation, :: columns.dilation].permute(0, 1, 2, 4, 5, 3)

    def scratch(self) -> Steps:
        stages, scratch = self.stages(), self.compute_scratch(self._band)
        bands = {stage.staged.shape: stage.staged for stage in stages}
        calls = {shape: self.bind(staged, scratch) for shape, staged in bands.items()}
        return [(stage, calls[stage.staged.shape]) for stage in stages]

    def result(self, x: Tensor, stage: Stage, compute: Compute) -> Tensor:
        """One band's [n, h, w, c] values. The next band may overwrite them."""
        self.fill(stage, x)
        return self.cropped(stage, compute())

    def run(self, x: Tensor, scratch: Steps) -> Tensor:
        if len(scratch) == 1:
            y = self.in_layout(self.result(x, *scratch[0]))
            return y.to(x.dtype, copy=True, memory_format=torch.contiguous_format)
        y = fresh(self.problem.output_shape, x.dtype)
        for stage, compute in scratch:
            y[stage.target] = self.in_layout(self.result(x, stage, compute))
        return y
