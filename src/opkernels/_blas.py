"""Matrix products on the CPU, by whichever of the two libraries suits it."""

import numpy as np
import torch
from torch import Tensor

from opkernels._cpu import Cpu
from opkernels._private import rounds_products

quiet_matmul = np.errstate(all="ignore")(np.matmul)


def stacked_products(out: Tensor, a: Tensor, b: Tensor, cpu: Cpu) -> None:
    """Write a @ b, for equal stacks of matrices. With `out` given, autocast leaves torch alone."""
    if cpu.prefers_numpy_blas or rounds_products():
        quiet_matmul(a.numpy(), b.numpy(), out=out.numpy())
    else:
        torch.bmm(a, b, out=out)
