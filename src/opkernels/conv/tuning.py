"""The numbers that the rules of "auto" read, for each kind of CPU. `python -m peers.selection --fit` fits a row."""

from typing import NamedTuple

from opkernels._cpu import Cpu


class Tuning(NamedTuple):
    """A cost is a time, counted in the multiplications that torch's convolution makes in it."""

    few_products: int
    """Below this many multiplications, the fixed cost of a tuned path outweighs what it saves."""
    huge_bytes: int
    """From this size, a copy of a whole image goes into pages that must be faulted in."""
    winograd_call_cost: int
    """Of the calls that Winograd makes, whatever their size."""
    winograd_value_cost: int
    """Of transforming one input or output value."""
    winograd_product_cost: int
    """Of each of a tile's products, however few the channels."""
    weight_read_cost: int
    """Of reading one weight from memory."""
    weight_transform_cost: int
    """Of making and packing one of Winograd's weights, which a function does on every call."""
    packed_weights_nhwc: int
    """From this many weights, packing them once repays the dearer call that takes them."""
    packed_weights_nchw: int
    packed_pixels_nchw: int
    """Larger NCHW outputs go in bands, whose copies cost more than packing saves."""
    folded_columns: int
    """The narrowest output to fold."""
    folded_overlap: int
    """Folding widens the kernel by a stride for each pixel, so the kernel must be this many strides wide."""
    subpixel_pixels: int
    """On fewer output pixels, interleaving them costs more than torch's transposed kernel loses."""
    subpixel_outputs: int
    """Up to this many output channels leave the vectors of torch's transposed kernel idle."""
    subpixel_inputs: int
    """Up to this many input channels, the zeros that pad an odd kernel cost little."""
    im2col_values: int
    """From this size of its unrolled float64 input, torch's own convolution falls out of cache."""
    int8_taps: int
    """With VNNI, the shortest sum for which unrolling int8 beats computing in float32."""


_AVX2 = Tuning(
    few_products=2_097_152,
    huge_bytes=33_554_432,
    winograd_call_cost=4_000_000,
    winograd_value_cost=25,
    winograd_product_cost=1600,
    weight_read_cost=4,
    weight_transform_cost=100,
    packed_weights_nhwc=32_768,
    packed_weights_nchw=131_072,
    packed_pixels_nchw=1000,
    folded_columns=32,
    folded_overlap=3,
    subpixel_pixels=25_000,
    subpixel_outputs=4,
    subpixel_inputs=32,
    im2col_values=4_194_304,
    int8_taps=64,
)
# An estimate: twice as many multiplications fit in the time that calls and memory take.
_AVX512 = _AVX2._replace(
    winograd_call_cost=8_000_000,
    winograd_value_cost=50,
    winograd_product_cost=3200,
    weight_read_cost=8,
    weight_transform_cost=200,
)
_AVX512_BF16 = _AVX512._replace(
    few_products=1_000_000,
    winograd_call_cost=1_000_000,
    winograd_value_cost=33,
    winograd_product_cost=800,
)

TUNINGS = {
    "avx2": _AVX2,  # Fitted on an AMD EPYC (Zen). Also taken by CPUs with neither AVX2 nor AVX-512.
    "avx512": _AVX512,  # Untimed.
    "avx512_vnni": _AVX512,  # Untimed.
    "avx512_bf16": _AVX512_BF16,  # Fitted on an AMD EPYC (Zen 4).
}


def kind(cpu: Cpu) -> str:
    return "avx512_bf16" if cpu.bf16 else "avx512_vnni" if cpu.vnni else "avx512" if cpu.avx512 else "avx2"
