"""torch's public convolution: the fallback, which takes every problem."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opkernels._arguments import Pair
from opkernels._arrays import accumulator, without_autocast
from opkernels.conv.algorithms.base import Algorithm, safe_stride
from opkernels.conv.quantize import Requantizer
from opkernels.conv.spec import Problem, Spec, Weights


class Direct(Algorithm):
    name = "direct"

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
        spec, rows, columns = problem.spec, problem.rows, problem.columns
        self._dtype = dtype = self.working_dtype(spec)
        self._format = torch.channels_last if spec.channels_last else torch.contiguous_format
        rules, bias = spec.quantization, weights.bias

        def convert() -> Tensor:
            filters = weights.oriented(problem).to(dtype).contiguous(memory_format=self._format)
            return filters + rules.filter_bias if rules else filters

        self._filters = weights.derive(("direct", dtype, problem.transposed), convert)
        self._bias = None if rules or bias is None else bias.to(dtype).contiguous()
        self._requantize = Requantizer(rules, bias) if rules else None
        self._empty = problem.is_empty

        # torch pads both ends of an axis alike. We add the rest, or crop it when transposed.
        # oneDNN can crash on padding as wide as the kernel's span, so that is ours to add as well.
        top, left = (min(a.before, max(a.after, 0), a.span - 1) for a in (rows, columns))
        self._padding = top, left
        self._output_padding = max(-rows.after, 0), max(-columns.after, 0)
        rest = (
            columns.before - left,
            max(columns.after - left, 0),
            rows.before - top,
            max(rows.after - top, 0),
        )
        self._pad = rest if any(rest) and not problem.transposed else None
        self._crop = [-side for side in rest] if any(rest) and problem.transposed else None

        self._stride = spec.stride
        if not problem.transposed:
            spare = columns.before + columns.size + columns.after - columns.span
            self._stride = rows.stride, safe_stride(columns.stride, spare)

    def convolve(
        self, *arguments: *tuple[Tensor, Tensor, Tensor | None, Pair, Pair, Pair, bool, Pair, int]
    ) -> Tensor:
        return torch.convolution(*arguments)

    def _sums(self, x: Tensor) -> Tensor:
        problem, spec = self.problem, self.problem.spec
        if self._empty:
            y = x.new_zeros(problem.batch, spec.out_channels, problem.rows.out, problem.columns.out)
            return y if self._bias is None else y + self._bias[:, None, None]
        if self._pad:
            x = F.pad(x, self._pad)
        with without_autocast(x):
            y = self.convolve(
                x,
                self._filters,
                self._bias,
                self._stride,
                self._padding,
                spec.dilation,
                problem.transposed,
                self._output_padding,
                spec.groups,
            )
        if self._stride != spec.stride:
            return y[..., :1]
        return F.pad(y, self._crop) if self._crop else y

    def run(self, x: Tensor, scratch: None) -> Tensor:
        spec = self.problem.spec
        if spec.channels_last:
            x = x.permute(0, 3, 1, 2)
        if spec.dtype is not self._dtype:
            x = x.to(self._dtype)
        if spec.quantization and self._requantize:
            # cuDNN may go through an FFT, whose sums are only very near their integers.
            sums = self._sums(x.add_(spec.quantization.signal_bias)).round_()
            y = self._requantize(sums.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        else:
            y = self._sums(x)
        if spec.channels_last:
            y = y.permute(0, 2, 3, 1)
        return (y if spec.dtype is self._dtype else y.to(spec.dtype)).contiguous()
