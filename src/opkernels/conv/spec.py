"""A convolution, validated and frozen: `Spec` before the input's shape is known, `Problem` after."""

import reprlib
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from opkernels._arguments import Pair, bad, integer, is_channels_last, pair, remembered
from opkernels._arrays import FLOATS, as_tensor, dtype_name, per_channel
from opkernels._cpu import Cpu
from opkernels._window import Axis, Sides, image_size, parse_padding, slide, spread
from opkernels.conv.quantize import Quantization, check_range

T = TypeVar("T")

DTYPES = (*FLOATS, torch.int8)


class Spec(NamedTuple):
    in_channels: int
    out_channels: int
    kernel: Pair
    stride: Pair
    dilation: Pair
    padding: Sides | None
    output_padding: Pair | None
    """None unless the convolution is transposed."""
    groups: int
    channels_last: bool
    dtype: torch.dtype
    device: torch.device
    quantization: Quantization | None

    @property
    def rules(self) -> Quantization:
        """The quantization of a convolution that is known to be int8."""
        assert self.quantization is not None
        return self.quantization

    @property
    def taps(self) -> int:
        """Products in one output value."""
        return self.in_channels // self.groups * self.kernel[0] * self.kernel[1]


class Problem(NamedTuple):
    """All that selection may look at."""

    spec: Spec
    batch: int
    rows: Axis
    columns: Axis
    transposed: bool
    """False also for a transposed convolution that has been restated as a regular one."""
    cpu: Cpu

    @property
    def pixels(self) -> int:
        return self.batch * self.rows.out * self.columns.out

    @property
    def input_elements(self) -> int:
        return self.batch * self.rows.size * self.columns.size * self.spec.in_channels

    @property
    def is_empty(self) -> bool:
        return not (self.input_elements and self.pixels and self.spec.out_channels)

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        if self.spec.channels_last:
            return self.batch, self.rows.out, self.columns.out, self.spec.out_channels
        return self.batch, self.spec.out_channels, self.rows.out, self.columns.out


class Weights:
    """Filters in torch's order of axes, their bias, and whatever algorithms have derived from them."""

    def __init__(self, filters: Tensor, bias: Tensor | None) -> None:
        self.filters, self.bias = filters, bias
        self._derived: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def derive(self, key: Hashable, make: Callable[[], T]) -> T:
        """Transform once, however many shapes and threads ask."""
        with self._lock:
            if key not in self._derived:
                self._derived[key] = make()
            value: T = self._derived[key]
        return value

    def oriented(self, problem: Problem) -> Tensor:
        """The filters as `problem` reads them: mirrored, if it restates a transposed convolution."""
        spec = problem.spec
        if problem.transposed or spec.output_padding is None:
            return self.filters
        by_group = torch.unflatten(self.filters, 0, (spec.groups, -1))
        return self.derive("mirrored", lambda: by_group.transpose(1, 2).flatten(0, 1).flip(2, 3))


def _check_quantization(quantization: object, dtype: torch.dtype) -> Quantization | None:
    if dtype is not torch.int8:
        if quantization is not None:
            raise bad("quantization", f"one for {dtype_name(dtype)} filters", "None, or int8 filters")
        return None
    if not isinstance(quantization, Quantization):
        raise bad("quantization", reprlib.repr(quantization), "a Quantization, which int8 filters need")
    return quantization


def specify(
    shape: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
    stride: object,
    padding: object,
    dilation: object,
    groups: object,
    layout: object,
    quantization: object,
    transposed: bool,
    output_padding: object,
) -> Spec:
    channels_last = is_channels_last(layout)
    if len(shape) != 4 or 0 in (kernel := shape[1:3] if channels_last else shape[2:]):
        first, second = ("in", "out/groups") if transposed else ("out", "in/groups")
        order = f"[{first}, kh, kw, {second}]" if channels_last else f"[{first}, {second}, kh, kw]"
        raise bad("filters", f"shape {tuple(shape)}", f"{order}, with kh and kw at least 1")
    whole, per_group, (kh, kw) = shape[0], shape[3 if channels_last else 1], kernel
    count = integer("groups", groups, 1)
    if whole % count:
        raise bad("groups", count, f"a divisor of the filters' first dimension, {whole}")
    channels = (whole, per_group * count) if transposed else (per_group * count, whole)

    steps, gaps, sides = pair("stride", stride, 1), pair("dilation", dilation, 1), parse_padding(padding)
    extra = pair("output_padding", output_padding, 0) if transposed else None
    if extra and any(extra) and sides is None:
        raise bad("output_padding", extra, "0 with padding='same', which fixes the output's size")
    if extra and any(extra[i] >= max(steps[i], gaps[i]) for i in (0, 1)):
        raise bad("output_padding", extra, f"less than the stride {steps} or the dilation {gaps}")

    rules = _check_quantization(quantization, dtype)
    spec = Spec(*channels, (kh, kw), steps, gaps, sides, extra, count, channels_last, dtype, device, rules)
    if rules:
        check_range(rules, spec.taps)
    return spec


_remembered_spec = remembered(specify)


def describe(
    filters: object,
    bias: object,
    stride: object,
    padding: object,
    dilation: object,
    groups: object,
    layout: object,
    quantization: object,
    transposed: bool = False,
    output_padding: object = 0,
) -> tuple[Spec, Weights]:
    """Check everything but the input. The weights still share the caller's memory."""
    tensor = as_tensor("filters", filters, DTYPES)
    options = stride, padding, dilation, groups, layout, quantization, transposed, output_padding
    spec = _remembered_spec(tensor.shape, tensor.dtype, tensor.device, *options)
    if spec.channels_last:
        tensor = tensor.permute(0, 3, 1, 2)
    if bias is None:
        return spec, Weights(tensor, None)
    bias_dtype = torch.int32 if spec.quantization else spec.dtype
    return spec, Weights(tensor, per_channel("bias", bias, spec.out_channels, bias_dtype, spec.device))


def pose(spec: Spec, shape: Sequence[int], cpu: Cpu) -> Problem:
    """Check an input's shape against `spec`."""
    batch, channels, size = image_size(shape, spec.channels_last)
    if channels != spec.in_channels:
        got = f"{channels} channels (shape {tuple(shape)}, layout {'NHWC' if spec.channels_last else 'NCHW'})"
        raise bad("x", got, f"{spec.in_channels}, to fit the filters with groups={spec.groups}")
    window = size, spec.kernel, spec.stride, spec.dilation, spec.padding
    if spec.output_padding is None:
        return Problem(spec, batch, *slide(*window), False, cpu)
    axes = spread(*window, spec.output_padding)
    if channels and all(a.stride == 1 and max(a.before, a.after) < a.span for a in axes):
        # At stride 1 this is a regular convolution with mirrored filters, which opens every tuned path.
        rows, columns = (a._replace(before=a.span - 1 - a.before, after=a.span - 1 - a.after) for a in axes)
        return Problem(spec, batch, rows, columns, False, cpu)
    return Problem(spec, batch, *axes, True, cpu)
