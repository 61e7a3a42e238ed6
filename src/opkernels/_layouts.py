"""Moving images between NCHW and NHWC."""

import torch
from torch import Tensor

_LEAST_SIDE = 8
"""The vectorised transpose works on blocks of this size, and gains nothing on thinner matrices."""
_LEAST_VALUES = 4096
"""On fewer, its further calls take longer than a plain copy."""


def stored_channels_last(x: object) -> bool:
    """Whether x is an [n, c, h, w] tensor whose strides say channels-last, and only that."""
    if not isinstance(x, Tensor) or x.is_contiguous():
        return False
    try:
        return x.is_contiguous(memory_format=torch.channels_last)
    except RuntimeError:  # torch.vmap does not answer for this format.
        return False


def _transposed(x: Tensor, rows: int, columns: int) -> Tensor:
    """Transpose each image of a contiguous batch as a matrix. The result's shape is left to the caller.

    A shuffle of channels is a transpose, and torch vectorises it for a channels-last pixel, unlike its copy.
    """
    size = rows * columns
    return torch.channel_shuffle(x.as_strided((x.shape[0], size, 1, 1), (size, 1, size, size)), rows)


def _suits_shuffle(x: Tensor, channels: int, pixels: int) -> bool:
    return (
        x.numel() >= _LEAST_VALUES
        and min(channels, pixels) >= _LEAST_SIDE
        and x.dtype is torch.float32
        and x.is_cpu
    )


def to_nhwc(x: Tensor) -> Tensor:
    """From [n, c, h, w] to a contiguous [n, h, w, c]."""
    n, c, h, w = x.shape
    if x.stride(1) == 1 or not _suits_shuffle(x, c, h * w):
        return x.permute(0, 2, 3, 1).contiguous()
    return _transposed(x.contiguous(), c, h * w).view(n, h, w, c)


def to_nchw(x: Tensor) -> Tensor:
    """From [n, h, w, c] to a contiguous [n, c, h, w]."""
    n, h, w, c = x.shape
    if not (x.is_contiguous() and _suits_shuffle(x, c, h * w)):
        return x.permute(0, 3, 1, 2).contiguous()
    return _transposed(x, h * w, c).view(n, c, h, w)
