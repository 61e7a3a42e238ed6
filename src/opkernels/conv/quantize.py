"""The int8 rules."""

import math
from dataclasses import dataclass
from fractions import Fraction

import torch
from torch import Tensor

from opkernels._arguments import bad, integer, real
from opkernels._arrays import cast

_MAX_SHIFT = 62
_MAX_BIAS = 2**15


@dataclass(frozen=True)
class Quantization:
    """How an int8 convolution turns its sums back into int8. The result is exact, on every device.

    1. acc = sum((x + signal_bias) * (w + filter_bias)), over the taps that fall inside the image
    2. t = acc * scale + bias[out_channel], in 64 bits
    3. y = clamp(round_half_to_even(t / 2**bit_shift) + output_bias, -128, 127)
    """

    bit_shift: int
    scale: int
    signal_bias: int = 0
    filter_bias: int = 0
    output_bias: int = 0

    def __post_init__(self) -> None:
        limits = dict.fromkeys(("signal_bias", "filter_bias", "output_bias"), (-_MAX_BIAS, _MAX_BIAS))
        limits |= {"bit_shift": (0, _MAX_SHIFT), "scale": (-(2**63), 2**63 - 1)}
        for name, (low, high) in limits.items():
            # numpy's integers would wrap in the bounds that we work out from these.
            object.__setattr__(self, name, integer(name, getattr(self, name), low, high))

    @staticmethod
    def convert_scale(bit_shift: int, scale: float) -> int:
        """Return scale * 2**bit_shift, rounded half away from zero."""
        exact = Fraction(real("scale", scale)) * 2 ** integer("bit_shift", bit_shift, 0, _MAX_SHIFT)
        magnitude: int = math.floor(abs(exact) + Fraction(1, 2))
        return magnitude if exact >= 0 else -magnitude


def largest_signal(quantization: Quantization) -> int:
    return 128 + abs(quantization.signal_bias)


def largest_sum(quantization: Quantization, taps: int) -> int:
    return taps * largest_signal(quantization) * (128 + abs(quantization.filter_bias))


def check_range(quantization: Quantization, taps: int) -> None:
    """Refuse parameters with which some input would overflow step 1 or 2."""
    largest = largest_sum(quantization, taps)
    if largest >= 2**53:
        raise bad("quantization", quantization, f"smaller biases: a sum of {taps} taps could pass 2**53")
    limit = (2**63 - 1 - 2**31) // max(largest, 1)
    if abs(quantization.scale) > limit:
        raise bad(
            "quantization",
            f"scale {quantization.scale}",
            f"at most {limit} in size, or 64 bits could overflow",
        )


class Requantizer:
    """Steps 2 and 3, in the narrowest arithmetic that is exact.

    A float holds every t up to 2**24 (or 2**53) exactly. When all larger t clamp anyway, their rounding
    cannot show, so the float gives the same int8 as the integers do, in fewer passes.
    """

    def __init__(self, quantization: Quantization, bias: Tensor | None) -> None:
        self._rules = quantization
        largest_bias = int(bias.long().abs().max()) if bias is not None and len(bias) else 0
        unclamped = ((129 + abs(quantization.output_bias)) << quantization.bit_shift) + largest_bias
        self.dtype = (
            torch.float32 if unclamped < 2**24 else torch.float64 if unclamped < 2**53 else torch.int64
        )
        self._unit = 2.0**-quantization.bit_shift if self.dtype.is_floating_point else 1
        self._bias = None if bias is None else bias.to(self.dtype) * self._unit

    def __call__(self, sums: Tensor) -> Tensor:
        """Return the int8 values, still in a wider dtype. `sums` is channels-last, and may be overwritten."""
        rules = self._rules
        t = cast(sums, self.dtype).mul_(rules.scale * self._unit)
        if self._bias is not None:
            t += self._bias
        if t.is_floating_point():
            t.round_()
        else:
            floor = t >> rules.bit_shift
            remainder = t - (floor << rules.bit_shift)
            t = floor + (2 * remainder + (floor & 1) > 1 << rules.bit_shift)
        if rules.output_bias:
            t += rules.output_bias
        return t.clamp_(-128, 127)
