"""Convolutions on the shapes of image classifiers."""

import math
from functools import partial

import torch

import opkernels as ok

from ._convolution import Convolution, conv_flops
from ._harness import Benchmark, finished, once
from ._inputs import Inputs
from ._tiers import DEVICES, DTYPES, FLOATS, cases, sweep, tiered

CHANNELS = [8, 16, 32, 64, 128, 256]


class Grid(Convolution):
    """3x3 with prepared filters, over channels and size. Modelled on Caffe2."""

    version = "1"
    param_names, params = cases(
        channels=tiered([32, 64, 128, 192, 256, 384, 512], quick=[32, 64, 128]),
        size=tiered([14, 26, 52, 104, 208], quick=[14, 26, 52]),
        dtype=tiered(FLOATS, quick=["float32", "float16"]),
        device=DEVICES,
    )
    # Large enough for scratch memory to show beside the memory that torch itself takes.
    quick_footprint = {"channels": [32], "size": [208]}

    @once
    def setup(self, channels: int, size: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        filters = inputs.normal(channels, channels, 3, 3, deviation=10)
        self.conv = ok.Conv2d(filters, inputs.normal(channels, deviation=10))
        self.x = inputs.normal(1, channels, size, size, deviation=10)
        self.flops = conv_flops(filters, (size - 2) ** 2)


class MemoryModes(Convolution):
    """3x3 on 28x28, with more and more prepared ahead of the call. Modelled on ocl-convolution."""

    version = "1"
    param_names, params = cases(
        mode=["simple", "with_filters", "pinned"],
        channels=tiered(CHANNELS, quick=[16, 64]),
        dtype=tiered([*FLOATS, "int8"], quick=["float32", "int8"]),
        device=DEVICES,
    )

    @once
    def setup(self, mode: str, channels: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        if dtype == "int8":
            draw = partial(inputs.integers, low=-127, high=127, dtype="int8")
            scale = ok.Quantization.convert_scale(8, 1 / math.sqrt(channels))
            quantization = ok.Quantization(bit_shift=8, scale=scale)
        else:
            draw, quantization = partial(inputs.uniform), None
        filters = draw(channels, 3, 3, channels)
        self.x = draw(1, 28, 28, channels)
        if mode == "simple":
            self.conv = lambda x: ok.conv2d(x, filters, layout="NHWC", quantization=quantization)
        else:
            conv = ok.Conv2d(filters, layout="NHWC", quantization=quantization)
            self.conv = conv.pin(self.x.shape) if mode == "pinned" else conv
        self.flops = conv_flops(filters, 26 * 26)


class Batching(Convolution):
    """Eight 28x28 images, `batch` at a time: all at once, or one by one. Modelled on ocl-convolution."""

    version = "1"
    param_names, params = cases(
        batch=[1, 8], channels=tiered(CHANNELS, quick=[32]), dtype=DTYPES, device=DEVICES
    )

    @once
    def setup(self, batch: int, channels: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        filters = inputs.uniform(channels, 3, 3, channels)
        conv = ok.Conv2d(filters, layout="NHWC")
        self.x = inputs.uniform(8, 28, 28, channels)
        # Only the last output is returned: joining them would charge a copy to the smaller batch.
        self.conv = lambda x: [conv(images) for images in torch.split(x, batch)][-1]
        self.flops = conv_flops(filters, 8 * 26 * 26)


class LargeKernel(Convolution):
    """7x7 on 8 channels, through the functions. Modelled on deeplearn.js and TensorFlow.js."""

    version = "1"
    param_names, params = cases(
        kind=["regular", "transposed", "depthwise"],
        size=tiered(sweep(1024), quick=[1, 64]),
        dtype=DTYPES,
        device=DEVICES,
    )

    @once
    def setup(self, kind: str, size: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        if kind == "regular":
            filters, bias = inputs.uniform(3, 7, 7, 8), inputs.uniform(3)
            self.conv = lambda x: ok.conv2d(x, filters, bias, padding="same", layout="NHWC")
        elif kind == "transposed":
            filters, bias = inputs.uniform(8, 7, 7, 3), inputs.uniform(3)
            self.conv = lambda x: ok.conv_transpose2d(x, filters, bias, padding="same", layout="NHWC")
        else:
            filters, bias = inputs.uniform(8, 7, 7, 1), inputs.uniform(8)
            self.conv = lambda x: ok.depthwise_conv2d(x, filters, bias, padding="same", layout="NHWC")
        self.x = inputs.image(size, 8, "NHWC")
        self.flops = conv_flops(filters, size * size)


class Pointwise(Convolution):
    """1x1 with stride 2, to 64 channels, on 64 images of 28x28. Modelled on SINGA."""

    version = "1"
    param_names, params = cases(
        channels=tiered([64, 256, 1024], quick=[64]),
        # "fastest" chooses by timing, so two runs of one commit may differ: no basis for a gate.
        algorithm=tiered(["auto", "fastest", "tensor_ops"], quick=["auto"]),
        dtype=tiered(["float32", "float16"], quick=["float32"]),
        device=DEVICES,
    )

    @once
    def setup(self, channels: int, algorithm: str, dtype: str, device: str) -> None:
        if algorithm == "tensor_ops" and device != "cuda":
            raise NotImplementedError("tensor cores need CUDA")
        inputs = Inputs(dtype, device)
        filters = inputs.uniform(64, channels, 1, 1)
        self.x = inputs.uniform(64, channels, 28, 28)
        conv = ok.Conv2d(filters, stride=2, algorithm=algorithm, workspace_limit=2**30)
        self.conv = conv.pin(self.x.shape)
        self.flops = conv_flops(filters, 64 * 14 * 14)


class Preparation(Benchmark):
    """What the prepared modes leave out of a call: copying, transforming and pinning 3x3 filters."""

    version = "1"
    param_names, params = cases(channels=tiered(CHANNELS, quick=[64]), dtype=DTYPES, device=DEVICES)

    @once
    def setup(self, channels: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        self.filters = inputs.uniform(channels, 3, 3, channels)
        self.x = inputs.image(28, channels, "NHWC")
        self.flops = conv_flops(self.filters, 26 * 26)

    def time_first_call(self, *_: object) -> torch.Tensor:
        return finished(ok.Conv2d(self.filters, layout="NHWC").pin(self.x.shape)(self.x))
