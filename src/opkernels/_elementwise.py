"""The 25 element-wise operators."""

import functools
import math
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import bad, real
from opkernels._arrays import A, Array, as_tensor, exactly, like, without_autocast
from opkernels._cpu import suits_numpy
from opkernels._layouts import stored_channels_last
from opkernels._tracing import same_as_x, traceable

Shape: TypeAlias = tuple[int, ...]

_ARRAYS = Tensor, np.ndarray
_NUMPY_FROM = 4096
"""On fewer elements, the way to numpy and back takes longer than its loop saves."""


class Unary(Protocol):
    def __call__(self, x: A) -> A: ...


def _unary(
    name: str, meaning: str, kernel: Callable[[Tensor], Tensor], faster: np.ufunc | None = None
) -> Unary:
    """`faster` is numpy's loop, given where it beats torch's in float32 on one thread."""

    def operator(x: A) -> A:
        tensor = as_tensor("x", x)
        if not tensor.is_cpu:  # Only there does autocast change these operators.
            with without_autocast(tensor):
                return like(x, kernel(tensor))
        if faster is None or tensor.numel() < _NUMPY_FROM or not suits_numpy(tensor):
            return like(x, kernel(tensor))
        with np.errstate(all="ignore"):
            return like(x, torch.from_numpy(np.asarray(faster(tensor.numpy()))))

    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = f"Return {meaning}, element by element."
    return traceable(same_as_x)(operator)


log = _unary("log", "the natural logarithm", torch.log)
exp = _unary("exp", "e to the power x", torch.exp)
neg = _unary("neg", "-x", torch.neg)
ceil = _unary("ceil", "x rounded up", torch.ceil)
floor = _unary("floor", "x rounded down", torch.floor)
log1p = _unary("log1p", "log(1 + x), accurate near 0", torch.log1p, np.log1p)
sqrt = _unary("sqrt", "the square root", torch.sqrt)
square = _unary("square", "x * x", torch.square)
abs = _unary("abs", "the absolute value", torch.abs)
relu = _unary("relu", "max(x, 0)", torch.relu)
selu = _unary("selu", "1.0507 * elu(x, alpha=1.6733)", torch.selu)
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x))", torch.sigmoid)
sin = _unary("sin", "the sine", torch.sin)
cos = _unary("cos", "the cosine", torch.cos)
tan = _unary("tan", "the tangent", torch.tan)
asin = _unary("asin", "the inverse sine", torch.asin)
acos = _unary("acos", "the inverse cosine", torch.acos)
atan = _unary("atan", "the inverse tangent", torch.atan)
sinh = _unary("sinh", "the hyperbolic sine", torch.sinh, np.sinh)
cosh = _unary("cosh", "the hyperbolic cosine", torch.cosh, np.cosh)
tanh = _unary("tanh", "the hyperbolic tangent", torch.tanh, np.tanh)
# A comparison would turn NaN into 0; clamp keeps it.
step = _unary("step", "1 where x > 0, NaN where x is NaN, else 0", lambda x: x.clamp(0, 1).ceil_())


@traceable(same_as_x)
def elu(x: A, alpha: float = 1.0) -> A:
    """Return x where x > 0, else alpha * (exp(x) - 1)."""
    return like(x, F.elu(as_tensor("x", x), real("alpha", alpha)))


@traceable(same_as_x)
def leaky_relu(x: A, alpha: float = 0.01) -> A:
    """Return x where x > 0, else alpha * x."""
    return like(x, F.leaky_relu(as_tensor("x", x), real("alpha", alpha)))


@functools.lru_cache
def _channels(shape: Shape, slopes: Shape) -> tuple[Shape, tuple[Shape, Shape] | None]:
    """torch's prelu takes a slope for each channel, so the axes along which the slopes vary become its channels.

    Returns that shape for x and, if the slopes must be repeated to cover those axes, theirs before and after.
    """
    aligned = (1,) * (len(shape) - len(slopes)) + tuple(slopes)
    if len(slopes) > len(shape) or any(n not in (1, size) for n, size in zip(aligned, shape, strict=True)):
        raise bad("alpha", f"shape {tuple(slopes)}", f"one that broadcasts to {tuple(shape)}")
    varying = [dim for dim, n in enumerate(aligned) if n != 1]
    start, stop = (varying[0], varying[-1] + 1) if varying else (0, 0)
    channels = math.prod(shape[:start]), math.prod(shape[start:stop]), *shape[stop:]
    return channels, None if aligned[start:stop] == shape[start:stop] else (
        aligned[start:stop],
        shape[start:stop],
    )


@traceable(same_as_x)
def prelu(x: A, alpha: Array | float) -> A:
    """Return x where x > 0, else alpha * x. `alpha` is a number, or an array that broadcasts to x's shape."""
    if not isinstance(alpha, _ARRAYS):
        return leaky_relu(x, alpha)
    tensor = as_tensor("x", x)
    slopes = as_tensor("alpha", alpha, (tensor.dtype,), tensor.device)
    channels, spread = _channels(tensor.shape, slopes.shape)
    if not tensor.numel():
        return like(x, tensor.clone())
    if stored_channels_last(x):
        slopes = slopes.reshape((1,) * (4 - slopes.ndim) + slopes.shape)
        pixels, slopes = tensor.permute(0, 2, 3, 1), slopes.permute(0, 2, 3, 1)
        return like(x, _prelu(pixels, slopes, *_channels(pixels.shape, slopes.shape)).permute(0, 3, 1, 2))
    return like(x, _prelu(tensor, slopes, channels, spread))


def _prelu(x: Tensor, slopes: Tensor, channels: Shape, spread: tuple[Shape, Shape] | None) -> Tensor:
    if spread:
        slopes = slopes.reshape(spread[0]).expand(spread[1])
    if channels == x.shape and slopes.ndim == 1:
        return exactly(F.prelu, x, slopes).contiguous()
    return exactly(F.prelu, x.reshape(channels), slopes.reshape(-1)).reshape(x.shape)
