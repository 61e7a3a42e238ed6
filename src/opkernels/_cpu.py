"""What selection may know about the machine: its instruction set and the thread count. Never a timing."""

import functools
import os
from typing import NamedTuple

import torch
from torch import Tensor

_HAS_MKL: bool = torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]


class Cpu(NamedTuple):
    avx512: bool
    vnni: bool
    bf16: bool
    amd: bool
    threads: int

    @property
    def has_tuned_blas(self) -> bool:
        """torch's BLAS is Intel's MKL, whose best kernels run only on Intel's CPUs."""
        return _HAS_MKL and not self.amd

    @property
    def prefers_numpy_blas(self) -> bool:
        """torch's BLAS leaves AVX-512 unused on AMD. But two thread pools spin against each other."""
        return self.amd and self.threads == 1


@functools.cache
def _instruction_set() -> tuple[bool, bool, bool, bool]:
    has = torch.cpu.get_capabilities()
    # oneDNN runs the int8 and bfloat16 kernels, so its own ceiling counts as well as torch's.
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512" and not (
        ceiling in ("SSE41", "AVX") or ceiling.startswith("AVX2")
    )
    vnni = avx512 and bool(has.get("avx512_vnni")) and ceiling != "AVX512_CORE"
    bf16 = vnni and bool(has.get("avx512_bf16")) and ceiling != "AVX512_CORE_VNNI"
    return avx512, vnni, bf16, bool(has.get("sse4a"))  # Only AMD implements SSE4a.


@functools.cache
def _with_threads(threads: int) -> Cpu:
    return Cpu(*_instruction_set(), threads)


def current() -> Cpu:
    return _with_threads(torch.get_num_threads())


def suits_numpy(x: Tensor) -> bool:
    """numpy's fast loops are for float32, one thread and, for most functions, AVX-512."""
    return x.dtype is torch.float32 and x.is_cpu and _instruction_set()[0] and torch.get_num_threads() == 1
