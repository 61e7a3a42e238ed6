"""The convolution workloads, as each library would run them."""

import math
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import opkernels as ok
from benchmarks._convolution import conv_flops
from benchmarks._inputs import Inputs
from peers.model import Field
from peers.runtime import onnx
from peers.timing import Call

_FORMATS = {"torch NCHW": torch.contiguous_format, "torch channels-last": torch.channels_last}


def to_nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


def in_both_formats(kernel: partial[Tensor], *images: Tensor) -> dict[str, Call]:
    """torch gets its arguments already in each format, and may leave its result so."""
    return {
        name: partial(kernel, *(each.contiguous(memory_format=format) for each in images))
        for name, format in _FORMATS.items()
    }


def channels_last(field: Field) -> Field:
    """We have the image in NHWC, and the peers index it as NCHW."""
    return replace(field, alike="torch channels-last", comparable=lambda y: y.permute(0, 3, 1, 2))


def _convolution(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    groups: int = 1,
    transposed: bool = False,
    nhwc: bool = False,
    mode: str = "with_filters",
) -> Field:
    kernel = F.conv_transpose2d if transposed else F.conv2d
    peers = in_both_formats(
        partial(kernel, bias=bias, stride=stride, padding=padding, groups=groups), x, filters
    )
    if x.dtype is torch.float32:
        constants = [filters] if bias is None else [filters, bias]
        operator = "ConvTranspose" if transposed else "Conv"
        peers["onnxruntime"] = onnx(
            operator, x, constants, strides=[stride] * 2, pads=[padding] * 4, group=groups
        )
    else:
        wide = partial(
            kernel, bias=None if bias is None else bias.float(), stride=stride, padding=padding, groups=groups
        )
        peers |= {
            f"float32 {name}": call
            for name, call in in_both_formats(wide, x.float(), filters.float()).items()
        }
    size = zip(x.shape[2:], filters.shape[2:], strict=True)
    pixels = math.prod(n if transposed else (n + 2 * padding - k) // stride + 1 for n, k in size)
    flops = conv_flops(filters, len(x) * pixels)
    if nhwc:
        x, filters = to_nhwc(x), to_nhwc(filters)
    arguments = filters, bias, stride, padding, 1, groups
    conv = (ok.ConvTranspose2d if transposed else ok.Conv2d)(*arguments, layout="NHWC" if nhwc else "NCHW")
    choice = conv.explain(x.shape)
    if mode == "simple":
        ours = partial(ok.conv2d, x, *arguments, layout="NHWC" if nhwc else "NCHW")
    else:
        ours = partial(conv.pin(x.shape) if mode == "pinned" else conv, x)
    algorithm = choice.function if mode == "simple" else choice.prepared
    field = Field(ours, peers, flops, algorithm=algorithm, alike="torch NCHW")
    return channels_last(field) if nhwc else field


def grid(channels: int, size: int, dtype: str = "float32") -> Field:
    normal = partial(Inputs(dtype, "cpu").normal, deviation=10)
    return _convolution(normal(1, channels, size, size), normal(channels, channels, 3, 3), normal(channels))


def video(kernel: int, width: int, height: int = 0, channels: int = 16, transposed: bool = False) -> Field:
    uniform = Inputs("float32", "cpu").uniform
    x, filters = (
        uniform(1, channels, height or width * 9 // 16, width),
        uniform(channels, channels, kernel, kernel),
    )
    return _convolution(x, filters, uniform(channels), stride=1 + transposed, transposed=transposed)


def memory_modes(channels: int, mode: str = "with_filters", batch: int = 1) -> Field:
    uniform = Inputs("float32", "cpu").uniform
    return _convolution(
        uniform(batch, channels, 28, 28), uniform(channels, channels, 3, 3), nhwc=True, mode=mode
    )


def int8(channels: int) -> Field:
    """torch has no exact int8 convolution, so it runs the same shape in float32."""
    draw = partial(Inputs("int8", "cpu").integers, low=-127, high=127, dtype="int8")
    x, filters = draw(1, channels, 28, 28), draw(channels, channels, 3, 3)
    rules = ok.Quantization(8, ok.Quantization.convert_scale(8, 1 / math.sqrt(channels)))
    pinned = ok.Conv2d(to_nhwc(filters), layout="NHWC", quantization=rules).pin((1, 28, 28, channels))
    peers = in_both_formats(partial(F.conv2d), x.float(), filters.float())
    flops = conv_flops(filters, 26 * 26)
    field = Field(partial(pinned, to_nhwc(x)), peers, flops, algorithm=pinned.algorithm)
    return replace(channels_last(field), comparable=None)


def large_kernel(kind: str, size: int) -> Field:
    uniform = Inputs("float32", "cpu").uniform
    shape = {"regular": (3, 8), "transposed": (8, 3), "depthwise": (8, 1)}[kind]
    outputs, groups = (8, 8) if kind == "depthwise" else (3, 1)
    arrays = uniform(1, 8, size, size), uniform(*shape, 7, 7), uniform(outputs)
    return _convolution(*arrays, padding=3, groups=groups, transposed=kind == "transposed", nhwc=True)


def pointwise(channels: int, dtype: str) -> Field:
    uniform = Inputs(dtype, "cpu").uniform
    return _convolution(uniform(64, channels, 28, 28), uniform(64, channels, 1, 1), stride=2, mode="pinned")
