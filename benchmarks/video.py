"""Convolutions on the shapes of real-time video networks: NCHW, one frame, prepared. Modelled on Caffe2."""

import opkernels as ok

from ._convolution import Convolution, conv_flops
from ._harness import once
from ._inputs import Inputs
from ._tiers import DEVICES, DTYPES, FLOATS, cases, tiered

KERNELS = [3, 4, 5, 6, 7, 8, 9]


def _prepare(case: Convolution, inputs: Inputs, channels: int, kernel: int, width: int, height: int) -> None:
    filters = inputs.uniform(channels, channels, kernel, kernel)
    case.conv = ok.Conv2d(filters, inputs.uniform(channels))
    case.x = inputs.uniform(1, channels, height, width)
    case.flops = conv_flops(filters, (height - kernel + 1) * (width - kernel + 1))


def _prepare_transposed(case: Convolution, inputs: Inputs, kernel: int, width: int, height: int) -> None:
    filters = inputs.uniform(16, 16, kernel, kernel)
    case.conv = ok.ConvTranspose2d(filters, inputs.uniform(16), stride=2)
    case.x = inputs.uniform(1, 16, height, width)
    case.flops = conv_flops(filters, height * width)


class Kernel(Convolution):
    """16 channels at 1280x720."""

    version = "1"
    param_names, params = cases(kernel=KERNELS, dtype=DTYPES, device=DEVICES)
    in_quick = False

    @once
    def setup(self, kernel: int, dtype: str, device: str) -> None:
        _prepare(self, Inputs(dtype, device), 16, kernel, 1280, 720)


class Resolution(Convolution):
    """3x3 on 16 channels, in 16:9 frames."""

    version = "1"
    param_names, params = cases(
        width=tiered([80, 160, 320, 640], quick=[80, 160]), dtype=DTYPES, device=DEVICES
    )

    @once
    def setup(self, width: int, dtype: str, device: str) -> None:
        _prepare(self, Inputs(dtype, device), 16, 3, width, width * 9 // 16)


class Transposed(Convolution):
    """Upsampling 16 channels from 640x360, with stride 2."""

    version = "1"
    param_names, params = cases(kernel=KERNELS, dtype=DTYPES, device=DEVICES)
    in_quick = False

    @once
    def setup(self, kernel: int, dtype: str, device: str) -> None:
        _prepare_transposed(self, Inputs(dtype, device), kernel, 640, 360)


class Upsample(Convolution):
    """`Transposed` with a 4x4 kernel, in the smaller 16:9 frames."""

    version = "1"
    param_names, params = cases(width=tiered([80, 160, 320], quick=[80]), dtype=DTYPES, device=DEVICES)

    @once
    def setup(self, width: int, dtype: str, device: str) -> None:
        _prepare_transposed(self, Inputs(dtype, device), 4, width, width * 9 // 16)


class Deep(Convolution):
    """3x3 in the middle of a network: many channels, few pixels."""

    version = "1"
    param_names, params = cases(
        channels=tiered([128, 256], quick=[128]),
        size=tiered([14, 28, 56], quick=[14]),
        dtype=tiered(FLOATS, quick=["bfloat16", "float64"]),
        device=DEVICES,
    )

    @once
    def setup(self, channels: int, size: int, dtype: str, device: str) -> None:
        _prepare(self, Inputs(dtype, device), channels, 3, size, size)


class Wide(Convolution):
    """7x7 on 64 channels at 128x128."""

    version = "1"
    param_names, params = cases(dtype=DTYPES, device=DEVICES)
    in_quick = False

    @once
    def setup(self, dtype: str, device: str) -> None:
        _prepare(self, Inputs(dtype, device), 64, 7, 128, 128)
