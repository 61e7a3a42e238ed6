"""numpy arrays and torch tensors in and out. Operators work on tensors that share the caller's memory."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from opkernels._arguments import bad

Array: TypeAlias = NDArray[Any] | Tensor
A = TypeVar("A", NDArray[Any], Tensor)

CPU = torch.device("cpu")
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (torch.float32, torch.float64, *HALVES)
LONG_SUM = 2**16
"""Added one by one in float32, this many like terms are off by 0.06%, and two million by 2%."""

_NOTHING = nullcontext()
_STRIDED = torch.strided
_NUMPY = np.ndarray, np.generic
_WRITEABLE = 0x400
"""NPY_ARRAY_WRITEABLE. Asking for the flag by name warns on what `np.broadcast_arrays` returns."""


def dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def accumulator(dtype: torch.dtype, terms: int = 0) -> torch.dtype:
    """The dtype to compute in. `terms` is the length of a sum that a kernel may add one by one."""
    if terms > LONG_SUM and dtype.is_floating_point:
        return torch.float64
    return torch.float32 if dtype in HALVES else dtype


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x.to(dtype)` takes a microsecond or two even when it has nothing to do."""
    return x if x.dtype is dtype else x.to(dtype)


def _wrong_dtype(name: str, got: object, dtypes: Collection[torch.dtype]) -> Exception:
    return bad(name, f"dtype {dtype_name(got)}", " or ".join(dict.fromkeys(map(dtype_name, dtypes))))


def _from_numpy(array: NDArray[Any]) -> Tensor:
    flags = array.flags
    if not flags.num & _WRITEABLE:
        # torch warns about read-only memory, although we never write to it. An alias avoids a copy.
        interface = array.__array_interface__
        interface["data"] = (interface["data"][0], False)
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    if not flags.aligned:
        array = array.copy()
    try:
        return torch.from_numpy(array)
    except ValueError:  # Negative or fractional strides, or the other byte order.
        return torch.from_numpy(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"))


def needs_no_grad(name: str, tensor: Tensor) -> Tensor:
    """Refuse a tensor whose gradient torch would track. Under `no_grad`, a model's parameters are welcome."""
    if not tensor.requires_grad:
        return tensor
    if torch.is_grad_enabled():
        expected = "a detached tensor, or a call under torch.no_grad(): opkernels is inference only"
        raise bad(name, "a tensor that requires grad", expected)
    return tensor.detach()


def as_tensor(
    name: str, value: object, dtypes: Collection[torch.dtype] = FLOATS, device: torch.device | None = None
) -> Tensor:
    """Check one array argument and view it as a tensor, which must not be written to."""
    if (  # The usual case, in the fewest steps. Everything else is sorted out below.
        type(value) is Tensor
        and value.is_cpu
        and value.dtype in dtypes
        and value.layout is _STRIDED
        and not (value.requires_grad or value.is_nested or value.is_neg())
        and (device is None or device == CPU)
    ):
        return value
    if type(value) is not np.ndarray and isinstance(value, Tensor):
        tensor = needs_no_grad(name, value) if value.requires_grad else value
        if type(tensor) is not Tensor and hasattr(tensor, "fake_mode"):
            raise bad(name, "a fake tensor outside its mode", "a tensor that holds values")
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise bad(name, "a sparse, nested or opaque tensor", "a dense tensor")
        if not (tensor.is_cpu or tensor.is_cuda):
            raise bad(name, f"device {tensor.device}", "cpu or cuda")
        if tensor.is_neg():
            tensor = tensor.resolve_neg()
    elif type(value) is np.ndarray or (isinstance(value, np.ndarray | np.generic) and not np.ma.isMA(value)):
        try:
            tensor = _from_numpy(value if type(value) is np.ndarray else np.asarray(value))
        except TypeError:
            raise _wrong_dtype(name, value.dtype, dtypes) from None
    else:
        raise bad(name, f"a {type(value).__name__}", "a plain numpy array or a torch tensor")
    if tensor.dtype not in dtypes:
        raise _wrong_dtype(name, tensor.dtype, dtypes)
    if device is not None and tensor.device != device:
        raise bad(name, f"device {tensor.device}", f"{device}, where the other arguments are")
    return tensor


def per_channel(name: str, value: object, channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Check a vector with one value a channel. Half types may keep theirs in float32, as models do."""
    tensor = as_tensor(name, value, (dtype, torch.float32) if dtype in HALVES else (dtype,), device)
    if tensor.shape != (channels,):
        raise bad(name, f"shape {tuple(tensor.shape)}", f"({channels},), one value for each channel")
    return tensor


def like(original: A, result: Tensor) -> A:
    """Return `result` as the kind of array that the caller passed."""
    return result.numpy() if isinstance(original, _NUMPY) else result


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """A caller's autocast block would change the precision and the dtype of our results."""
    kind = "cpu" if x.is_cpu else "cuda"
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else _NOTHING


def exactly(kernel: Callable[[Tensor, Tensor], Tensor], x: Tensor, other: Tensor) -> Tensor:
    """One call without autocast. It skips the `with` block, which costs a small call a tenth of its time."""
    if x.is_cpu and not torch.is_autocast_enabled("cpu"):
        return kernel(x, other)
    with without_autocast(x):
        return kernel(x, other)
