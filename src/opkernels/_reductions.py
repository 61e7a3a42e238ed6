"""Reductions over all elements, or along axes."""

import reprlib
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor

from opkernels._arguments import bad, flag, integer, remembered
from opkernels._arrays import HALVES, A, accumulator, as_tensor, cast, like
from opkernels._tracing import Result, traceable

Axes: TypeAlias = tuple[int, ...]
Kernel: TypeAlias = Callable[[Tensor, Axes, bool], Tensor]

_FEW = 256
"""So few elements may be added in any order, and do not repay the way to numpy."""


class Reduction(Protocol):
    def __call__(self, x: A, axis: int | Axes | None = None, keepdims: bool = False) -> A: ...


def _axes(axis: object, rank: int, several: bool) -> Axes:
    if axis is None:
        return tuple(range(rank))
    if rank == 0:
        raise bad("axis", reprlib.repr(axis), "None: x has no dimensions")
    if type(axis) is int and -rank <= axis < rank:
        return (axis % rank,)
    given = axis if several and isinstance(axis, tuple | list) else (axis,)
    axes = tuple(integer("axis", each, -rank, rank - 1) % rank for each in given)
    if not axes or len(set(axes)) < len(axes):
        raise bad("axis", axis, "one or more different axes, or None")
    return axes


_remembered_axes = remembered(_axes)


def _reduction(
    name: str,
    meaning: str,
    kernel: Kernel,
    *,
    identity: bool = False,
    several: bool = True,
    whole: Callable[[Tensor], Tensor] | None = None,
) -> Reduction:
    """`whole` reduces all of a contiguous tensor, without the cost of naming its axes."""

    def operator(x: A, axis: int | Axes | None = None, keepdims: bool = False) -> A:
        tensor = as_tensor("x", x)
        everything = axis is None and keepdims is False
        if everything and whole and tensor.dtype not in HALVES and tensor.is_contiguous() and tensor.numel():
            return like(x, whole(tensor))
        axes = (_remembered_axes if type(axis) is tuple else _axes)(axis, tensor.ndim, several)
        keep = keepdims is not False and flag("keepdims", keepdims)
        if not identity and not tensor.numel() and any(tensor.shape[each] == 0 for each in axes):
            raise bad("x", f"shape {tuple(tensor.shape)}", f"at least one element to take the {name} of")
        if not axes:
            tensor, axes, keep = tensor[None], (0,), False
        return like(x, kernel(tensor, axes, keep))

    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = f"Return {meaning} along `axis`, or over all elements."

    def result(x: Tensor, axis: object, keepdims: object) -> Result:
        axes = _axes(axis, x.ndim, several)
        shape = [
            1 if dim in axes else size for dim, size in enumerate(x.shape) if keepdims or dim not in axes
        ]
        return shape, torch.int64 if name.startswith("arg") else x.dtype

    return traceable(result, keeps_format=False)(operator)


def _position(name: str) -> Kernel:
    def kernel(x: Tensor, axes: Axes, keep: bool) -> Tensor:
        axis = axes[0] if len(axes) == 1 else None
        if not x.is_cpu or x.numel() <= _FEW:
            found: Tensor = getattr(x, name)(axis, keep)
            return found
        # numpy's search is vectorised and torch's is not, which outweighs both threads and a conversion.
        array = cast(x, accumulator(x.dtype)).numpy()
        return torch.from_numpy(np.asarray(getattr(array, name)(axis, keepdims=keep), dtype=np.int64))

    return kernel


def _in_stages(reduce: Kernel) -> Kernel:
    """torch sums pairwise along one run of memory, but adds the runs one by one. So take one axis at a time."""

    def kernel(x: Tensor, axes: Axes, keep: bool) -> Tensor:
        if x.dtype in HALVES:
            return kernel(x.float(), axes, keep).to(x.dtype)
        # The last axes of a contiguous tensor are one run.
        if (
            len(axes) == 1
            or x.numel() <= _FEW
            or (sorted(axes)[0] == x.ndim - len(axes) and x.is_contiguous())
        ):
            return reduce(x, axes, keep)
        y = x
        for axis in sorted(axes, key=lambda axis: -x.shape[axis]):
            y = reduce(y, (axis,), True)
        return y if keep else y.squeeze(axes)

    return kernel


max = _reduction("max", "the largest value", torch.amax, whole=torch.amax)
min = _reduction("min", "the smallest value", torch.amin, whole=torch.amin)
argmax = _reduction("argmax", "the first index of the largest value", _position("argmax"), several=False)
argmin = _reduction("argmin", "the first index of the smallest value", _position("argmin"), several=False)
sum = _reduction("sum", "the sum", _in_stages(torch.sum), identity=True, whole=Tensor.sum)
logsumexp = _reduction(
    "logsumexp", "log(sum(exp(x))), without overflow,", _in_stages(torch.logsumexp), identity=True
)
