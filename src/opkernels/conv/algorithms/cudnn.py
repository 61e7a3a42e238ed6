"""cuDNN in the caller's own dtype, with or without TF32."""

from functools import partial

import torch

from opkernels import _private
from opkernels.conv.algorithms.direct import Direct
from opkernels.conv.spec import Problem, Spec


class Cudnn(Direct):
    name = "cudnn"
    device = "cuda"
    transposes = True
    convolve = staticmethod(partial(_private.convolution_with_tf32, allow=False))

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        return super(Direct, cls).refusal(problem)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        return None if _private.has_tf32_argument() else "needs a torch that sets TF32 for one call"

    @classmethod
    def working_dtype(cls, spec: Spec) -> torch.dtype:
        return spec.dtype


class TensorOps(Cudnn):
    name = "tensor_ops"
    convolve = staticmethod(partial(_private.convolution_with_tf32, allow=True))
