"""Max, min and average pooling."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import Layout, bad, flag, is_channels_last, pair, remembered
from opkernels._arrays import A, accumulator, as_tensor, cast, like
from opkernels._layouts import stored_channels_last
from opkernels._tracing import Result, traceable
from opkernels._window import Axis, Padding, image_size, parse_padding, slide

T = TypeVar("T")


class _Operation(NamedTuple):
    combine: Callable[..., Tensor]
    reduce: Callable[..., Tensor]
    neutral: float


_MAX = _Operation(torch.maximum, torch.amax, -math.inf)
_MIN = _Operation(torch.minimum, torch.amin, math.inf)
_SUM = _Operation(torch.add, torch.sum, 0)
_SHORT = 8
"""Up to this length, combining shifted slices beats torch's reduction over so short an axis."""
_LONG_RUN = 1024
"""Unless the slices are contiguous for this long: then the reduction is vectorised, and makes one pass."""
_FEW_TERMS = 64
"""torch's own average adds a window's pixels one by one, which is accurate only for a few."""
_VECTORS = 32
"""torch's loops take two vectors at a time, and leave anything shorter to scalar code."""


def _windows(
    shape: Sequence[int], kernel: object, stride: object, padding: object, layout: object
) -> Mapping[int, Axis]:
    """Map each spatial dimension to its window, rows first."""
    channels_last = is_channels_last(layout)
    field = pair("kernel", kernel, 1)
    steps = field if stride is None else pair("stride", stride, 1)
    sides = parse_padding(padding)
    if sides and any(side >= field[i % 2] for i, side in enumerate(sides)):
        raise bad("padding", padding, f"less than the kernel {field}, so that every window holds a pixel")
    _, _, size = image_size(shape, channels_last)
    axes = slide(size, field, steps, (1, 1), sides)
    if any(axis.out and not axis.size for axis in axes):
        raise bad("x", f"shape {tuple(shape)}", "at least one pixel in every window")
    return dict(enumerate(axes, start=len(shape) - (3 if channels_last else 2)))


_remembered_windows: Callable[..., Mapping[int, Axis]] = remembered(_windows)


def _along(x: Tensor, dim: int, axis: Axis, operation: _Operation) -> Tensor:
    if axis.before or axis.after:
        if 2 <= axis.kernel <= _SHORT and (y := _along_padded(x, dim, axis, operation)) is not None:
            return y
        x = F.pad(x, (0, 0) * (x.ndim - 1 - dim) + (axis.before, axis.after), value=operation.neutral)
    windows, run = x.unfold(dim, axis.kernel, axis.stride), math.prod(x.shape[dim + 1 :])
    if not 2 <= axis.kernel <= _SHORT or (axis.kernel > 2 and run >= _LONG_RUN):
        return operation.reduce(windows, -1)
    if axis.kernel % 4 == 0 and 1 < run < _VECTORS:
        # Half a window is contiguous, and may fill the vectors that one pixel's channels do not.
        windows = operation.combine(*windows.chunk(2, -1))
    first, second, *others = windows.unbind(-1)
    y = operation.combine(first, second)
    for other in others:
        operation.combine(y, other, out=y)
    return y


def _along_padded(x: Tensor, dim: int, axis: Axis, operation: _Operation) -> Tensor | None:
    """Combine each tap into the windows where it is inside the image, which saves a padded copy.

    Returns None unless two taps, to start from, are inside every window.
    """
    taps, before = [], (slice(None),) * dim
    for offset in range(-axis.before, axis.kernel - axis.before):
        first = max(-(offset // axis.stride), 0)
        count = min(axis.out, (axis.size - 1 - offset) // axis.stride + 1) - first
        if count > 0:
            pixels = x[(*before, slice(first * axis.stride + offset, None, axis.stride))]
            taps.append((first, count, pixels.narrow(dim, 0, count)))
    taps.sort(key=lambda tap: -tap[1])
    if len(taps) < 2 or taps[1][1] < axis.out:
        return None
    y = operation.combine(taps[0][2], taps[1][2])
    for first, count, pixels in taps[2:]:
        part = y.narrow(dim, first, count)
        operation.combine(part, pixels, out=part)
    return y


def _pool(x: Tensor, windows: Mapping[int, Axis], operation: _Operation) -> Tensor:
    """A box is separable. Rows go first: they are contiguous, and leave little for the pass over columns."""
    if not x.numel():
        return x.new_empty(_output_shape(x, windows))
    for dim, axis in windows.items():
        x = _along(x, dim, axis, operation)
    return x.contiguous()


def _average(x: Tensor, windows: Mapping[int, Axis], count_padding: bool) -> Tensor:
    rows, columns = windows.values()
    padded = rows.before or rows.after or columns.before or columns.after
    channels_last = x.ndim - 1 not in windows
    if channels_last and x.numel() and not padded and rows.kernel * columns.kernel <= _FEW_TERMS:
        # torch's own kernel is vectorised over channels here, and makes a single pass.
        planes = (x if x.ndim == 4 else x[None]).permute(0, 3, 1, 2)
        mean = F.avg_pool2d(planes, (rows.kernel, columns.kernel), (rows.stride, columns.stride))
        mean = mean.permute(0, 2, 3, 1).contiguous()
        return mean if x.ndim == 4 else mean[0]
    total = _pool(cast(x, accumulator(x.dtype)), windows, _SUM)
    if count_padding or not padded:
        total /= rows.kernel * columns.kernel
    else:
        ones = total.new_ones([windows[dim].size if dim in windows else 1 for dim in range(x.ndim)])
        total /= _pool(ones, windows, _SUM)
    return cast(total, x.dtype)


def _apply(pool: Callable[[Tensor, Mapping[int, Axis], T], Tensor], how: T, x: A, *window: object) -> A:
    tensor = as_tensor("x", x)
    windows = _remembered_windows(tensor.shape, *window)
    if 3 in windows and stored_channels_last(x):
        y = pool(tensor.permute(0, 2, 3, 1), {1: windows[2], 2: windows[3]}, how)
        return like(x, y.permute(0, 3, 1, 2))
    return like(x, pool(tensor, windows, how))


def _output_shape(x: Tensor, windows: Mapping[int, Axis]) -> list[int]:
    return [windows[dim].out if dim in windows else size for dim, size in enumerate(x.shape)]


def _result(
    x: Tensor, kernel: object, stride: object, padding: object, layout: object, **_: object
) -> Result:
    return _output_shape(x, _windows(x.shape, kernel, stride, padding, layout)), x.dtype


@traceable(_result)
def max_pool2d(
    x: A,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: Padding = "valid",
    layout: Layout = "NCHW",
) -> A:
    """Return the largest value of each window. `stride` defaults to `kernel`; padding never wins."""
    return _apply(_pool, _MAX, x, kernel, stride, padding, layout)


@traceable(_result)
def min_pool2d(
    x: A,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: Padding = "valid",
    layout: Layout = "NCHW",
) -> A:
    """Return the smallest value of each window. `stride` defaults to `kernel`; padding never wins."""
    return _apply(_pool, _MIN, x, kernel, stride, padding, layout)


@traceable(_result)
def avg_pool2d(
    x: A,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: Padding = "valid",
    layout: Layout = "NCHW",
    *,
    count_padding: bool = False,
) -> A:
    """Return the mean of each window. Padding is left out, unless `count_padding` counts it as zeros."""
    return _apply(_average, flag("count_padding", count_padding), x, kernel, stride, padding, layout)
