"""cuDNN in the caller's own dtype, with or without TF32."""

from typing import ClassVar

import torch
from torch import Tensor

from opkernels import _private
from opkernels._arguments import Pair
from opkernels.conv.algorithms.direct import Direct
from opkernels.conv.spec import Problem, Spec


class Cudnn(Direct):
    name = "cudnn"
    device = "cuda"
    transposes = True
    tf32: ClassVar[bool] = False

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        return super(Direct, cls).refusal(problem)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        return None if _private.has_tf32_argument() else "needs a torch that sets TF32 for one call"

    @classmethod
    def working_dtype(cls, spec: Spec) -> torch.dtype:
        return spec.dtype

    def convolve(
        self, *arguments: *tuple[Tensor, Tensor, Tensor | None, Pair, Pair, Pair, bool, Pair, int]
    ) -> Tensor:
        return _private.convolution_with_tf32(*arguments, allow=self.tf32)


class TensorOps(Cudnn):
    name = "tensor_ops"
    tf32 = True
