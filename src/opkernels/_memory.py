"""Allocation of large results and scratch."""

import ctypes
import functools
import mmap
import sys
from collections.abc import Sequence

import torch
from torch import Tensor

FRESH_PAGES = 32 * 2**20
"""From this size glibc never reuses memory, so every page of a result is faulted in anew."""


def fresh(shape: Sequence[int], dtype: torch.dtype, huge_from: int = FRESH_PAGES) -> Tensor:
    """An empty CPU tensor. A large one asks for huge pages, as numpy does: they fault in faster."""
    y = torch.empty(shape, dtype=dtype, device="cpu")
    if y.nbytes >= huge_from and sys.platform == "linux":
        start = y.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
        _libc().madvise(ctypes.c_void_p(start), ctypes.c_size_t(y.nbytes), mmap.MADV_HUGEPAGE)
    return y


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
