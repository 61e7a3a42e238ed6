"""Batch normalisation, in its inference form."""

import torch

from opkernels._arguments import Layout, bad, is_channels_last, real
from opkernels._arrays import A, Array, accumulator, as_tensor, like, per_channel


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
    wide = accumulator(tensor.dtype)

    def vector(name: str, value: object) -> torch.Tensor:
        return per_channel(name, value, channels, tensor.dtype, tensor.device).to(wide).contiguous()

    statistics = vector("mean", mean), vector("variance", variance)
    gain = None if scale is None else vector("scale", scale)
    shift = None if offset is None else vector("offset", offset)
    if not tensor.numel():
        return like(x, tensor.clone())
    planes = tensor.reshape(-1, channels) if channels_last else tensor.contiguous()
    y, _, _ = torch.native_batch_norm(planes, gain, shift, *statistics, False, 0.0, epsilon)
    return like(x, y.view(tensor.shape))
