"""The geometry of a sliding window, shared by convolution and pooling."""

import reprlib
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from opkernels._arguments import Pair, bad, integer, is_integer

Padding: TypeAlias = int | Sequence[int] | str
Sides: TypeAlias = tuple[int, int, int, int]


class Axis(NamedTuple):
    """One spatial axis. Transposed, `before` and `after` are cropped from the output; `after` may be < 0."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    out: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def reach(self, outputs: int) -> int:
        """How many padded inputs this many outputs read."""
        return (outputs - 1) * self.stride + self.span


def parse_padding(padding: object) -> Sides | None:
    """Return (top, left, bottom, right), or None for "same", which depends on the input."""
    if isinstance(padding, str) and padding.lower() in ("valid", "same"):
        return (0, 0, 0, 0) if padding.lower() == "valid" else None
    sides = [padding] if is_integer(padding) else padding
    if is_integer(padding) or (isinstance(sides, tuple | list) and len(sides) in (2, 4)):
        top, left, bottom, right = ([integer("padding", side, 0) for side in sides] * 4)[:4]  # type: ignore[attr-defined]
        return top, left, bottom, right
    raise bad(
        "padding", reprlib.repr(padding), "an integer, (h, w), (top, left, bottom, right), 'valid' or 'same'"
    )


def image_size(shape: Sequence[int], channels_last: bool) -> tuple[int, int, Pair]:
    """Split a shape into batch, channels and (height, width). A single image is a batch of one."""
    if len(shape) == 3:
        shape = (1, *shape)
    if len(shape) != 4:
        order = "[batch, height, width, channels]" if channels_last else "[batch, channels, height, width]"
        raise bad("x", f"shape {tuple(shape)}", f"4 dimensions, {order}, or 3 for one image")
    if channels_last:
        return shape[0], shape[3], (shape[1], shape[2])
    return shape[0], shape[1], (shape[2], shape[3])


def slide(size: Pair, kernel: Pair, stride: Pair, dilation: Pair, padding: Sides | None) -> tuple[Axis, Axis]:
    def axis(i: int) -> Axis:
        span = (kernel[i] - 1) * dilation[i] + 1
        if padding is None:
            out = -(-size[i] // stride[i])
            total = max((out - 1) * stride[i] + span - size[i], 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = padding[i], padding[i + 2]
            padded = size[i] + before + after
            if padded < span:
                got = f"a {('height', 'width')[i]} of {padded} with padding"
                raise bad("x", got, f"at least {span}, the span of the kernel")
            out = (padded - span) // stride[i] + 1
        return Axis(size[i], kernel[i], stride[i], dilation[i], before, after, out)

    return axis(0), axis(1)


def spread(
    size: Pair, kernel: Pair, stride: Pair, dilation: Pair, padding: Sides | None, extra: Pair
) -> tuple[Axis, Axis]:
    """The transpose of `slide`."""

    def axis(i: int) -> Axis:
        full = (size[i] - 1) * stride[i] + (kernel[i] - 1) * dilation[i] + 1
        if padding is None:
            out = size[i] * stride[i]
            before = max(full - out, 0) // 2
        else:
            before = padding[i]
            out = full + extra[i] - before - padding[i + 2] if size[i] else 0
            if size[i] and out < 1:
                raise bad(
                    "padding",
                    padding,
                    f"less than the output's {('height', 'width')[i]}, {full + extra[i]}, in all",
                )
        return Axis(size[i], kernel[i], stride[i], dilation[i], before, full - before - out, out)

    return axis(0), axis(1)
