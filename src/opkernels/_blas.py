"""Matrix products on the CPU, by whichever of the two libraries suits it."""

import numpy as np
import torch
from torch import Tensor

from opkernels._cpu import Cpu


def multiply_into(out: Tensor, a: Tensor, b: Tensor, cpu: Cpu) -> None:
    """Write a @ b, for matrices or equal stacks of them. With `out` given, autocast leaves torch alone."""
    if cpu.prefers_numpy_blas:
        with np.errstate(all="ignore"):
            np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    else:
        (torch.mm if out.ndim == 2 else torch.bmm)(a, b, out=out)
