"""The workloads other than convolution, as each library would run them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import opkernels as ok
from benchmarks._inputs import Inputs
from benchmarks.arrays import LOWEST
from peers.convolutions import channels_last, in_both_formats, to_nhwc
from peers.model import Field
from peers.runtime import onnx
from peers.timing import Call

# Where a library's name is not ours. None: it has no such function.
_TORCH: dict[str, Callable[..., Tensor]] = {
    "step": partial(torch.heaviside, values=torch.zeros(())),
    "logsumexp": partial(torch.logsumexp, dim=(0, 1)),
    "elu": F.elu,
    "leaky_relu": F.leaky_relu,
}
_NUMPY: dict[str, Callable[..., Any] | None] = {
    "neg": np.negative,
    "relu": lambda x: np.maximum(x, 0),
    "step": lambda x: (x > 0).astype(x.dtype),
}
_ONNX = {"leaky_relu": "LeakyRelu", "prelu": "PRelu", "logsumexp": "ReduceLogSumExp"}
_ONNX |= {name: f"Reduce{name.title()}" for name in ("max", "min", "sum")}
_ONNX |= dict.fromkeys(("log1p", "square", "step", "argmax", "argmin"), "")


def _on_array(op: str, x: Tensor, moved: int, *more: Tensor) -> Field:
    peers: dict[str, Call] = {"torch": partial(_TORCH.get(op) or getattr(torch, op), x, *more)}
    if op == "step":
        peers["torch by comparison"] = lambda: (x > 0).float()
    if function := _NUMPY.get(op, getattr(np, op, None)):
        peers["numpy"] = partial(function, x.numpy())
    if operator := _ONNX.get(op, op.title()):
        peers["onnxruntime"] = onnx(operator, x, more)
    return Field(partial(getattr(ok, op), x, *more), peers, bytes=moved)


def elementwise(op: str, size: int) -> Field:
    uniform = Inputs("float32", "cpu").uniform
    x = uniform(size, size, low=LOWEST.get(op, -1))
    return _on_array(op, x, 2 * x.nbytes, *([uniform(size, low=0, high=0.5)] if op == "prelu" else []))


def reduction(op: str, size: int) -> Field:
    x = Inputs("float32", "cpu").uniform(size, size, low=0, high=0.1)
    return _on_array(op, x, x.nbytes)


def _on_image(x: Tensor, ours: Callable[..., Tensor], peers: dict[str, Call], moved: int) -> Field:
    ours = partial(ours, to_nhwc(x), layout="NHWC")
    return channels_last(Field(ours, peers, bytes=moved))


def pooling(op: str, size: int) -> Field:
    x = Inputs("float32", "cpu").uniform(1, 8, size, size)
    kernel: Callable[..., Tensor] = getattr(
        F, f"{op}_pool2d", lambda x, kernel_size: -F.max_pool2d(-x, kernel_size)
    )
    peers = in_both_formats(partial(kernel, kernel_size=4), x)
    boxes, reduce = x.numpy().reshape(1, 8, size // 4, 4, size // 4, 4), getattr(np, op, np.mean)
    peers["numpy"] = lambda: reduce(reduce(boxes, 3), -1)
    if op != "min":
        peers["onnxruntime"] = onnx(
            "MaxPool" if op == "max" else "AveragePool", x, kernel_shape=[4, 4], strides=[4, 4]
        )
    return _on_image(x, partial(getattr(ok, f"{op}_pool2d"), kernel=4), peers, x.nbytes * 17 // 16)


def batch_norm(size: int) -> Field:
    uniform = Inputs("float32", "cpu").uniform
    x, (mean, scale, offset), variance = uniform(1, 8, size, size), uniform(3, 8), uniform(8, low=0.5, high=2)
    kernel = partial(F.batch_norm, running_mean=mean, running_var=variance, weight=scale, bias=offset)
    peers = in_both_formats(kernel, x)
    gain = scale / (variance + 1e-5).sqrt()
    a, b = (each.numpy()[:, None, None] for each in (gain, offset - mean * gain))
    peers["numpy"] = lambda: x.numpy() * a + b
    peers["onnxruntime"] = onnx("BatchNormalization", x, [scale, offset, mean, variance])
    ours = partial(ok.batch_norm, mean=mean, variance=variance, scale=scale, offset=offset)
    return _on_image(x, ours, peers, 2 * x.nbytes)


def matmul(inner: int, dtype: str, rows: int = 0, columns: int = 0) -> Field:
    uniform = Inputs(dtype, "cpu").uniform
    a, b = uniform(rows or inner, inner), uniform(inner, columns or inner)
    peers: dict[str, Call] = {"torch": partial(torch.mm, a, b)}
    if dtype == "float32":
        peers |= {"numpy": partial(np.matmul, a.numpy(), b.numpy()), "onnxruntime": onnx("MatMul", a, [b])}
    return Field(partial(ok.Matmul(b), a), peers, flops=2 * len(a) * b.numel())


def cross_entropy(dtype: str) -> Field:
    inputs = Inputs(dtype, "cpu")
    p, labels = inputs.uniform(64, 10).softmax(1), inputs.integers(64, low=0, high=9, dtype="int64")
    peers: dict[str, Call] = {
        "torch": lambda: F.nll_loss(p.log(), labels, reduction="none"),
        "numpy": lambda: -np.log(p.numpy()[np.arange(64), labels.numpy()]),
    }
    return Field(partial(ok.cross_entropy, p, labels), peers, bytes=labels.nbytes + 2 * 64 * p.itemsize)
