"""Batch normalisation, in its inference form."""

import math

import numpy as np
import torch
from torch import Tensor

from opkernels._arguments import Layout, bad, is_channels_last, real
from opkernels._arrays import A, Array, accumulator, as_tensor, cast, like, per_channel
from opkernels._layouts import stored_channels_last
from opkernels._memory import fresh
from opkernels._tracing import same_as_x, traceable

_MANY = 2**18
"""On fewer elements, working out the long rows costs more than it saves."""
_FEW_CHANNELS = 64
"""Python checks this many sooner than torch can start to."""
_FAR = 16
"""x * gain - mean * gain takes one pass, but loses a bit each time that the mean doubles in standard deviations."""


def _is_near_zero(mean: Tensor, variance: Tensor, epsilon: float) -> bool:
    if mean.numel() <= _FEW_CHANNELS:
        farthest = max(map(abs, mean.tolist()))
        if farthest * farthest < _FAR**2 * (min(variance.tolist()) + epsilon):
            return True
    return torch.addcmul(variance, mean, mean, value=-(_FAR**-2)).min().item() > -epsilon


def _subtracting_first(
    x: Tensor, mean: Tensor, variance: Tensor, scale: Tensor | None, offset: Tensor | None, epsilon: float
) -> Tensor:
    """The formula as written, for channels on the last axis."""
    y = (x - mean).mul_((1 if scale is None else scale) / (variance + epsilon).sqrt())
    return cast(y if offset is None else y.add_(offset), x.dtype)


@np.errstate(all="ignore")
def _by_long_rows(
    x: Tensor, mean: Tensor, variance: Tensor, scale: Tensor | None, offset: Tensor | None, epsilon: float
) -> Tensor:
    """A few channels leave torch's vectors short, so many pixels are taken as one. numpy is quicker on the rest."""
    pixels = math.gcd(x.numel() // len(mean), 64)
    gain = (1 if scale is None else scale.numpy()) / np.sqrt(variance.numpy() + epsilon)
    shift = (0 if offset is None else offset.numpy()) - mean.numpy() * gain
    gains, shifts = (torch.from_numpy(each[None].repeat(pixels, 0).ravel()) for each in (gain, shift))
    y, width = fresh(x.shape, x.dtype), pixels * len(mean)
    torch.addcmul(shifts, x.reshape(-1, width), gains, out=y.view(-1, width))
    return y


def _normalize(
    x: Tensor,
    channels_last: bool,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    epsilon: float,
) -> Tensor:
    # torch's CUDA kernel subtracts first itself.
    if x.is_cpu and not _is_near_zero(mean, variance, epsilon):
        axis = -1 if channels_last else 1
        y = _subtracting_first(x.movedim(axis, -1), mean, variance, scale, offset, epsilon)
        return y.movedim(-1, axis).contiguous()
    if channels_last and x.is_cpu and x.dtype is mean.dtype and x.numel() >= _MANY:
        return _by_long_rows(x, mean, variance, scale, offset, epsilon)
    if not channels_last:
        return torch.native_batch_norm(x.contiguous(), scale, offset, mean, variance, False, 0.0, epsilon)[0]
    pixels = x.reshape(-1, x.shape[-1])
    return torch.native_batch_norm(pixels, scale, offset, mean, variance, False, 0.0, epsilon)[0].view_as(x)


@traceable(same_as_x)
def batch_norm(
    x: A,
    mean: Array,
    variance: Array,
    scale: Array | None = None,
    offset: Array | None = None,
    epsilon: float = 1e-5,
    layout: Layout = "NCHW",
) -> A:
    """Return (x - mean) / sqrt(variance + epsilon) * scale + offset.

    x has two or more dimensions. Its channels are on axis 1 for "NCHW" and on the last for "NHWC".
    """
    tensor = as_tensor("x", x)
    channels_last = is_channels_last(layout)
    epsilon = real("epsilon", epsilon, 0)
    if tensor.ndim < 2:
        raise bad("x", f"shape {tuple(tensor.shape)}", "2 or more dimensions")
    channels = tensor.shape[-1 if channels_last else 1]
    dtype, device = tensor.dtype, tensor.device
    wide = accumulator(dtype)

    def vector(name: str, value: object) -> Tensor:
        return cast(per_channel(name, value, channels, dtype, device), wide).contiguous()

    statistics = vector("mean", mean), vector("variance", variance)
    gain = None if scale is None else vector("scale", scale)
    shift = None if offset is None else vector("offset", offset)
    if not tensor.numel():
        return like(x, tensor.clone())
    if channels_last or not stored_channels_last(x):
        return like(x, _normalize(tensor, channels_last, *statistics, gain, shift, epsilon))
    y = _normalize(tensor.permute(0, 2, 3, 1), True, *statistics, gain, shift, epsilon)
    return like(x, y.permute(0, 3, 1, 2))
