"""Convolutions that keep nothing between calls."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opkernels import _cpu
from opkernels._arguments import Layout, bad, is_channels_last
from opkernels._arrays import A, Array, as_tensor, like
from opkernels._layouts import stored_channels_last
from opkernels._tracing import Result, traceable
from opkernels._window import Padding, image_size
from opkernels.conv.plan import plan, shortcut
from opkernels.conv.quantize import Quantization
from opkernels.conv.select import Request, parse_request
from opkernels.conv.spec import DTYPES, Spec, Weights, describe, pose, specify


def _once(x: A, spec: Spec, weights: Weights, request: Request) -> A:
    tensor = as_tensor("x", x, (spec.dtype,), spec.device)
    shape, stored_last = tensor.shape, not spec.channels_last and stored_channels_last(x)
    window = None if stored_last else shortcut(spec, shape, _cpu.current(), request)
    # Building the algorithm would take longer than a small convolution does.
    if window and not torch.is_autocast_enabled("cpu"):
        bias = None if weights.bias is None else weights.bias.contiguous()
        if not spec.channels_last:
            return like(
                x, torch.convolution(tensor, weights.filters.contiguous(), bias, *window).contiguous()
            )
        filters = weights.filters.contiguous(memory_format=torch.channels_last)
        y = torch.convolution(tensor.permute(0, 3, 1, 2), filters, bias, *window)
        return like(x, y.permute(0, 2, 3, 1).contiguous())
    algorithm = plan(spec, weights, request, shape, stored_last, prepared=False)
    return like(x, algorithm.solve(tensor, algorithm.scratch()))


def _result(x: Tensor, filters: Tensor, layout: Layout, **options: Any) -> Result:
    # Only the image's size may be symbolic.
    kernel = [int(size) for size in filters.shape]
    groups = options.get("groups", max(int(image_size(x.shape, is_channels_last(layout))[1]), 1))
    window = options["stride"], options["padding"], options["dilation"], groups, layout
    transposition = "output_padding" in options, options.get("output_padding")
    spec = specify(kernel, filters.dtype, filters.device, *window, options["quantization"], *transposition)
    return pose(spec, x.shape, _cpu.current()).output_shape[-x.ndim :], x.dtype


@traceable(_result)
def conv2d(
    x: A,
    filters: Array,
    bias: Array | None = None,
    stride: int | Sequence[int] = 1,
    padding: Padding = "valid",
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    layout: Layout = "NCHW",
    quantization: Quantization | None = None,
    algorithm: str = "auto",
    workspace_limit: int | None = None,
) -> A:
    """Cross-correlate x with filters: [out, in/groups, kh, kw], or [out, kh, kw, in/groups] for "NHWC".

    `padding` is an int, (h, w), (top, left, bottom, right), "valid" or "same". int8 needs `quantization`.
    `algorithm` is "auto", "fastest" or a name; `workspace_limit` bounds its scratch, in bytes.
    """
    described = describe(filters, bias, stride, padding, dilation, groups, layout, quantization)
    return _once(x, *described, parse_request(algorithm, workspace_limit))


@traceable(_result)
def conv_transpose2d(
    x: A,
    filters: Array,
    bias: Array | None = None,
    stride: int | Sequence[int] = 1,
    padding: Padding = "valid",
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    output_padding: int | Sequence[int] = 0,
    layout: Layout = "NCHW",
    quantization: Quantization | None = None,
    algorithm: str = "auto",
    workspace_limit: int | None = None,
) -> A:
    """The transpose of `conv2d`. Filters are [in, out/groups, kh, kw], or [in, kh, kw, out/groups] (NHWC).

    `padding` crops the output, and "same" gives size * stride. `output_padding` extends the bottom and right.
    """
    described = describe(
        filters, bias, stride, padding, dilation, groups, layout, quantization, True, output_padding
    )
    return _once(x, *described, parse_request(algorithm, workspace_limit))


@traceable(_result)
def depthwise_conv2d(
    x: A,
    filters: Array,
    bias: Array | None = None,
    stride: int | Sequence[int] = 1,
    padding: Padding = "valid",
    dilation: int | Sequence[int] = 1,
    *,
    layout: Layout = "NCHW",
    quantization: Quantization | None = None,
    algorithm: str = "auto",
    workspace_limit: int | None = None,
) -> A:
    """`conv2d` with one group a channel. The multiplier is the filters' count over the channels."""
    channels_last = is_channels_last(layout)
    _, channels, _ = image_size(as_tensor("x", x, DTYPES).shape, channels_last)
    groups = max(channels, 1)
    shape = tuple(as_tensor("filters", filters, DTYPES).shape)
    if len(shape) != 4 or shape[0] % groups or shape[3 if channels_last else 1] != 1:
        order = "kh, kw, 1" if channels_last else "1, kh, kw"
        raise bad("filters", f"shape {shape}", f"[{channels} * multiplier, {order}]")
    described = describe(filters, bias, stride, padding, dilation, groups, layout, quantization)
    return _once(x, *described, parse_request(algorithm, workspace_limit))
