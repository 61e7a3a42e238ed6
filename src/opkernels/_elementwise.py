"""The 25 element-wise operators."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import bad, real
from opkernels._arrays import A, Array, as_tensor, like, without_autocast
from opkernels._cpu import suits_numpy


class Unary(Protocol):
    def __call__(self, x: A) -> A: ...


def _unary(
    name: str, meaning: str, kernel: Callable[[Tensor], Tensor], faster: np.ufunc | None = None
) -> Unary:
    """`faster` is numpy's loop, given where it beats torch's in float32 on one thread."""

    def operator(x: A) -> A:
        tensor = as_tensor("x", x)
        if faster is None or not suits_numpy(tensor):
            with without_autocast(tensor):
                return like(x, kernel(tensor))
        with np.errstate(all="ignore"):
            return like(x, torch.from_numpy(np.asarray(faster(tensor.numpy()))))

    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = f"Return {meaning}, element by element."
    return operator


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


def elu(x: A, alpha: float = 1.0) -> A:
    """Return x where x > 0, else alpha * (exp(x) - 1)."""
    return like(x, F.elu(as_tensor("x", x), real("alpha", alpha)))


def leaky_relu(x: A, alpha: float = 0.01) -> A:
    """Return x where x > 0, else alpha * x."""
    return like(x, F.leaky_relu(as_tensor("x", x), real("alpha", alpha)))


def prelu(x: A, alpha: Array | float) -> A:
    """Return x where x > 0, else alpha * x. `alpha` is a number, or an array that broadcasts to x's shape."""
    if not isinstance(alpha, np.ndarray | Tensor):
        return leaky_relu(x, alpha)
    tensor = as_tensor("x", x)
    slopes = as_tensor("alpha", alpha, (tensor.dtype,), tensor.device)
    try:
        slopes = slopes.expand(tensor.shape)
    except RuntimeError:
        raise bad(
            "alpha", f"shape {tuple(slopes.shape)}", f"one that broadcasts to {tuple(tensor.shape)}"
        ) from None
    if not tensor.numel():
        return like(x, tensor.clone())
    with without_autocast(tensor):
        if not any(slopes.stride()):
            return like(x, F.prelu(tensor, slopes.as_strided((1,), (1,))))
        # torch's kernel takes a slope for each channel, so make every element a channel.
        return like(x, F.prelu(tensor.reshape(1, -1), slopes.reshape(-1)).view(tensor.shape))
