"""Matrix products on the CPU, by whichever of the two libraries suits it."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from opkernels._cpu import Cpu

Call: TypeAlias = Callable[[], object]

TINY = 2**18
"""Up to this many multiplications, numpy's BLAS wakes no threads."""

_quiet_matmul = np.errstate(all="ignore")(np.matmul)


def product(out: Tensor, a: Tensor, b: Tensor, cpu: Cpu) -> Call:
    """A call that writes a @ b, for matrices or equal stacks. With `out` given, autocast leaves torch alone."""
    if cpu.prefers_numpy_blas:
        return stacked_products(out, a, b)
    return partial(torch.mm if out.ndim == 2 else torch.bmm, a, b, out=out)


def stacked_products(out: Tensor, a: Tensor, b: Tensor) -> Call:
    """The same through numpy, which takes stacks of any shape and strides in place."""
    return partial(_quiet_matmul, a.numpy(), b.numpy(), out=out.numpy())
