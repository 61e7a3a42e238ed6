"""Matrix products on the CPU, by whichever of the two libraries suits it."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from opkernels._cpu import Cpu

Call: TypeAlias = Callable[[], object]

_quiet_matmul = np.errstate(all="ignore")(np.matmul)


def product(out: Tensor, a: Tensor, b: Tensor, cpu: Cpu) -> Call:
    """A call that writes a @ b, for matrices or equal stacks. With `out` given, autocast leaves torch alone."""
    if cpu.prefers_numpy_blas:
        return partial(_quiet_matmul, a.numpy(), b.numpy(), out=out.numpy())
    return partial(torch.mm if out.ndim == 2 else torch.bmm, a, b, out=out)


def tiny_products(out: Tensor, a: Tensor, b: Tensor) -> Call:
    """The same for many tiny matrices. numpy takes stacks of any shape in place, and wakes no threads for these."""
    return partial(_quiet_matmul, a.numpy(), b.numpy(), out=out.numpy())
