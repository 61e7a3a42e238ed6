"""torch's public convolution: the fallback, which takes every problem."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import Pair
from opkernels._arrays import accumulator, cast, without_autocast
from opkernels._window import Axis
from opkernels.conv.algorithms.base import Algorithm, safe_stride
from opkernels.conv.quantize import Requantizer
from opkernels.conv.spec import Problem, Spec, Weights


class _Edges(NamedTuple):
    """What torch is told, what we pad before its call, and what we crop after it, as negative padding."""

    stride: Pair
    padding: Pair
    output_padding: Pair
    pad: tuple[int, ...]
    crop: tuple[int, ...]


@functools.lru_cache
def _edges(rows: Axis, columns: Axis, transposed: bool) -> _Edges:
    # torch pads both ends of an axis alike. We add the rest, or crop it when transposed.
    # oneDNN can crash on padding as wide as the kernel's span, so that is ours to add as well.
    top, left = (min(a.before, max(a.after, 0), a.span - 1) for a in (rows, columns))
    sides = columns.before - left, max(columns.after - left, 0), rows.before - top, max(rows.after - top, 0)
    rest = sides if any(sides) else ()
    if transposed:
        extra = max(-rows.after, 0), max(-columns.after, 0)
        return _Edges((rows.stride, columns.stride), (top, left), extra, (), tuple(-side for side in rest))
    spare = columns.before + columns.size + columns.after - columns.span
    stride = safe_stride(columns.stride, spare)
    surplus = spare // stride + 1 - columns.out
    return _Edges((rows.stride, stride), (top, left), (0, 0), rest, (0, -surplus) if surplus else ())


def bare_window(problem: Problem) -> tuple[Any, ...] | None:
    """The arguments of `torch.convolution` after the bias, if on the CPU that one call solves `problem`."""
    spec, edges = problem.spec, _edges(problem.rows, problem.columns, problem.transposed)
    mirrored = spec.output_padding is not None and not problem.transposed
    if (
        edges.pad
        or edges.crop
        or problem.is_empty
        or mirrored
        or Direct.working_dtype(spec) is not spec.dtype
    ):
        return None
    window = edges.stride, edges.padding, spec.dilation, problem.transposed, edges.output_padding, spec.groups
    return window if spec.device.type == "cpu" else None


class Direct(Algorithm):
    name = "direct"
    convolve: ClassVar[Callable[..., Tensor]] = staticmethod(torch.convolution)

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        return None

    @classmethod
    def working_dtype(cls, spec: Spec) -> torch.dtype:
        # float64 holds every int8 sum exactly. On CUDA it is also the one public way to rule out TF32
        # without touching a global setting.
        return torch.float64 if spec.quantization or spec.device.type == "cuda" else accumulator(spec.dtype)

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        spec = problem.spec
        dtype = cls.working_dtype(spec)
        reordered = spec.device.type == "cpu" and not spec.channels_last
        copied = (
            reordered
            or dtype is not spec.dtype
            or any(a.before != a.after or a.before >= a.span for a in (problem.rows, problem.columns))
        )
        return copied * (problem.input_elements + problem.pixels * spec.out_channels) * dtype.itemsize

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        spec = problem.spec
        self._dtype = dtype = self.working_dtype(spec)
        self._format = torch.channels_last if spec.channels_last else torch.contiguous_format
        rules, bias = spec.quantization, weights.bias

        def convert() -> Tensor:
            filters = cast(weights.oriented(problem), dtype).contiguous(memory_format=self._format)
            return filters + rules.filter_bias if rules else filters

        self._filters = weights.derive(("direct", dtype, problem.transposed, self._format), convert)
        self._bias = None if rules or bias is None else cast(bias, dtype).contiguous()
        self._requantize = Requantizer(rules, bias) if rules else None
        self._edges = edges = _edges(problem.rows, problem.columns, problem.transposed)
        self._kind = spec.device.type
        window = edges.stride, edges.padding, spec.dilation, problem.transposed, edges.output_padding
        self._arguments = (self._filters, self._bias, *window, spec.groups)
        # The usual case, which costs small problems a few microseconds less.
        self._plain = dtype is spec.dtype and not (edges.pad or edges.crop or problem.is_empty)

    def _sums(self, x: Tensor) -> Tensor:
        problem, (_, _, _, pad, crop) = self.problem, self._edges
        if problem.is_empty:
            y = x.new_zeros(problem.batch, problem.spec.out_channels, problem.rows.out, problem.columns.out)
            return y if self._bias is None else y + self._bias[:, None, None]
        with without_autocast(x):
            y = self.convolve(F.pad(x, pad) if pad else x, *self._arguments)
        return F.pad(y, crop) if crop else y

    def run(self, x: Tensor, scratch: None) -> Tensor:
        if self._plain and not torch.is_autocast_enabled(self._kind):
            if self._format is torch.contiguous_format:
                return self.convolve(x, *self._arguments).contiguous()
            y = self.convolve(torch.permute(x, (0, 3, 1, 2)), *self._arguments)
            return torch.permute(y, (0, 2, 3, 1)).contiguous()
        spec = self.problem.spec
        if spec.channels_last:
            x = x.permute(0, 3, 1, 2)
        if self._requantize:
            # cuDNN may go through an FFT, whose sums are only very near their integers.
            sums = self._sums(x.to(self._dtype).add_(spec.rules.signal_bias)).round_()
            y = self._requantize(sums.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).to(spec.dtype)
        else:
            y = self._sums(x.to(self._dtype)).to(spec.dtype)
        return (y.permute(0, 2, 3, 1) if spec.channels_last else y).contiguous()
