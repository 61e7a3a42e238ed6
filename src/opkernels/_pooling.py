"""Max, min and average pooling."""

import math
from collections.abc import Callable, Sequence

import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import Layout, bad, flag, is_channels_last, pair
from opkernels._arrays import A, accumulator, as_tensor, like
from opkernels._window import Axis, Padding, image_size, parse_padding, slide


def _windows(x: Tensor, kernel: object, stride: object, padding: object, layout: object) -> dict[int, Axis]:
    """Map each spatial dimension of x to its window, rows first."""
    channels_last = is_channels_last(layout)
    field = pair("kernel", kernel, 1)
    steps = field if stride is None else pair("stride", stride, 1)
    sides = parse_padding(padding)
    if sides and any(side >= field[i % 2] for i, side in enumerate(sides)):
        raise bad("padding", padding, f"less than the kernel {field}, so that every window holds a pixel")
    _, _, size = image_size(x.shape, channels_last)
    axes = slide(size, field, steps, (1, 1), sides)
    if any(axis.out and not axis.size for axis in axes):
        raise bad("x", f"shape {tuple(x.shape)}", "at least one pixel in every window")
    return dict(enumerate(axes, start=1 if channels_last else 2))


def _pool(x: Tensor, windows: dict[int, Axis], reduce: Callable[[Tensor], Tensor], neutral: float) -> Tensor:
    """A box is separable: rows first, where memory is contiguous, leaves little for the pass over columns."""
    if not x.numel():
        return x.new_empty([windows[dim].out if dim in windows else size for dim, size in enumerate(x.shape)])
    for dim, axis in windows.items():
        if axis.before or axis.after:
            x = F.pad(x, (0, 0) * (3 - dim) + (axis.before, axis.after), value=neutral)
        x = reduce(x.unfold(dim, axis.kernel, axis.stride))
    return x.contiguous()


def max_pool2d(
    x: A,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: Padding = "valid",
    layout: Layout = "NCHW",
) -> A:
    """Return the largest value of each window. `stride` defaults to `kernel`; padding never wins."""
    tensor = as_tensor("x", x)
    return like(
        x, _pool(tensor, _windows(tensor, kernel, stride, padding, layout), lambda t: t.amax(-1), -math.inf)
    )


def min_pool2d(
    x: A,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: Padding = "valid",
    layout: Layout = "NCHW",
) -> A:
    """Return the smallest value of each window. `stride` defaults to `kernel`; padding never wins."""
    tensor = as_tensor("x", x)
    return like(
        x, _pool(tensor, _windows(tensor, kernel, stride, padding, layout), lambda t: t.amin(-1), math.inf)
    )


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
    tensor = as_tensor("x", x)
    windows = _windows(tensor, kernel, stride, padding, layout)
    whole = flag("count_padding", count_padding) or not any(a.before or a.after for a in windows.values())
    wide = accumulator(tensor.dtype)
    total = _pool(tensor, windows, lambda t: t.sum(-1, dtype=wide), 0)
    if whole:
        total /= math.prod(axis.kernel for axis in windows.values())
    else:
        ones = total.new_ones([windows[dim].size if dim in windows else 1 for dim in range(4)])
        total /= _pool(ones, windows, lambda t: t.sum(-1), 0)
    return like(x, total.to(tensor.dtype))
