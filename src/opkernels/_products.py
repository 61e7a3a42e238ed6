"""Matrix products."""

import numpy as np
import torch
from torch import Tensor

from opkernels import _cpu, _private
from opkernels._arguments import bad
from opkernels._arrays import (
    HALVES,
    LONG_SUM,
    A,
    Array,
    accumulator,
    as_tensor,
    cast,
    exactly,
    like,
    without_autocast,
)
from opkernels._blas import quiet_matmul
from opkernels._tracing import Result, not_traceable, record, register, traceable


def _operand(name: str, tensor: Tensor) -> Tensor:
    if tensor.ndim == 0:
        raise bad(name, "shape ()", "a vector, a matrix or a stack of matrices")
    return tensor


def _inner(b: tuple[int, ...]) -> int:
    return b[-2] if len(b) > 1 else b[0]


def _check_shapes(a: Tensor, b: tuple[int, ...]) -> None:
    inner = _inner(b)
    if a.shape[-1] != inner:
        raise bad(
            "a", f"shape {tuple(a.shape)}", f"a last dimension of {inner}, to fit b of shape {tuple(b)}"
        )
    if len(b) > 2 and any(
        m != n and 1 not in (m, n) for m, n in zip(a.shape[-3::-1], b[-3::-1], strict=False)
    ):
        raise bad(
            "a", f"shape {tuple(a.shape)}", f"leading dimensions that broadcast with b's {tuple(b[:-2])}"
        )


def _has_half_products(dtype: torch.dtype, device: torch.device) -> bool:
    if device.type == "cuda":  # cuBLAS multiplies bfloat16 into float32 from Ampere on.
        return dtype is torch.float16 or torch.cuda.get_device_capability(device) >= (8, 0)
    return dtype is torch.bfloat16 and _cpu.current().bf16


def _working_dtype(b: Tensor) -> torch.dtype:
    terms = _inner(b.shape) if b.is_cpu else 0
    if b.dtype in HALVES and b.ndim == 2 and terms <= LONG_SUM and _has_half_products(b.dtype, b.device):
        return b.dtype
    return accumulator(b.dtype, terms)


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    if a.is_cuda and a.dtype in HALVES and a.numel() and b.numel():
        # With a half result, cuBLAS may add partial sums in half precision.
        with without_autocast(a):
            flat = torch.mm(a.reshape(-1, len(b)), b, out_dtype=torch.float32)
        return flat.view(*a.shape[:-1], b.shape[1])
    if a.is_cpu and a.dtype not in HALVES and _cpu.current().prefers_numpy_blas:
        return torch.from_numpy(np.asarray(quiet_matmul(a.numpy(), b.numpy())))
    return exactly(torch.matmul, a, b)


def _result(a: Tensor, b: Tensor) -> Result:
    _check_shapes(_operand("a", a), _operand("b", b).shape)
    stacks = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])  # type: ignore[no-untyped-call]
    return (*stacks, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ())), a.dtype


@traceable(_result, keeps_format=False)
def matmul(a: A, b: Array) -> A:
    """Return the matrix product, with numpy's rules for vectors and stacks."""
    left = _operand("a", as_tensor("a", a))
    right = _operand("b", as_tensor("b", b, (left.dtype,), left.device))
    _check_shapes(left, right.shape)
    dtype = _working_dtype(right)
    return like(a, cast(_multiply(cast(left, dtype), cast(right, dtype)), left.dtype))


class Matmul:
    """`matmul` with its right operand copied and packed once. Safe to call from several threads."""

    @not_traceable
    def __init__(self, b: Array) -> None:
        right = _operand("b", as_tensor("b", b))
        self._shape, self._dtype, self._device = right.shape, right.dtype, right.device
        dtype = _working_dtype(right)
        # A call into oneDNN has a fixed cost that small matrices do not repay.
        large = right.is_cpu and right.ndim == 2 and right.numel() >= 512 * 512
        self._packed = large and dtype is not torch.float64 and _private.has_onednn(dtype)
        self._b = right.clone(memory_format=torch.contiguous_format)  # What a traced graph stores.
        right = cast(self._b, dtype)
        self._right = _private.pack_matrix(right) if self._packed else right
        self._key = register(self)

    def __reduce__(self) -> tuple[object, ...]:
        # A packed matrix belongs to one CPU, so a copy packs its own.
        return type(self), (self._b,)

    def __call__(self, a: A) -> A:
        y: A = record("matmul", (a, self._b), {}, self._key) if _private.is_tracing() else self._eager(a)
        return y

    def _eager(self, a: A) -> A:
        left = _operand("a", as_tensor("a", a, (self._dtype,), self._device))
        _check_shapes(left, self._shape)
        left = cast(left, self._right.dtype)
        if not self._packed:
            return like(a, cast(_multiply(left, self._right), self._dtype))
        rows = left.reshape(-1, self._shape[0]).contiguous()
        product = _private.packed_matmul(rows, self._right) if len(rows) else rows
        return like(a, cast(product.view(*left.shape[:-1], self._shape[1]), self._dtype))
