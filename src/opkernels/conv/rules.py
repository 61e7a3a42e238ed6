"""The rules of "auto". Each names the algorithms that it expects to beat torch's own call, best first."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from opkernels._arrays import HALVES
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.algorithms.winograd import BY_TILE, Winograd, Winograd6
from opkernels.conv.spec import Problem
from opkernels.conv.tuning import Tuning

_LEAST_ACCURATE_HANDICAP = 1.05
"""F(6, 3) has several times the error of the smaller tiles, so it must win clearly."""


class Case(NamedTuple):
    problem: Problem
    prepared: bool
    tuning: Tuning

    @property
    def weights(self) -> int:
        return self.problem.spec.out_channels * self.problem.spec.taps

    @property
    def is_small(self) -> bool:
        return self.problem.pixels * self.weights < self.tuning.few_products

    @property
    def torch_copies_much(self) -> bool:
        """torch's own call converts or reorders the whole image at once, here into pages that must be faulted in."""
        return ALGORITHMS["direct"].workspace(self.problem) >= self.tuning.huge_bytes

    @property
    def is_huge(self) -> bool:
        """Bands cost a further copy, so they pay only when whole images no longer come from memory in hand."""
        output_bytes = 4 * self.problem.pixels * self.problem.spec.out_channels
        return self.torch_copies_much or output_bytes >= self.tuning.huge_bytes


def _only_if(condition: object, name: str) -> Sequence[str]:
    return [name] if condition else []


def on_a_gpu(case: Case) -> Sequence[str]:
    return _only_if(case.problem.spec.device.type == "cuda", "cudnn")


def int8(case: Case) -> Sequence[str]:
    problem = case.problem
    unrolls = problem.cpu.vnni and problem.spec.taps >= case.tuning.int8_taps
    return [*_only_if(unrolls, "int8_im2col"), "int8_float32"]


def float64_depthwise(case: Case) -> Sequence[str]:
    return _only_if(case.problem.spec.dtype is torch.float64 and case.problem.spec.groups > 1, "shifted")


def already_a_matrix_product(case: Case) -> Sequence[str]:
    """The image is the matrix to multiply, so any staging is a wasted copy."""
    problem, spec = case.problem, case.problem.spec
    plain = spec.kernel == spec.stride == (1, 1) and spec.dtype not in HALVES
    # torch hands these to oneDNN, which reorders a whole NCHW image.
    reordered = spec.dtype is torch.float32 and (problem.cpu.threads > 1 or problem.batch >= 16)
    return _only_if(plain and (spec.channels_last or not (reordered and case.is_huge)), "direct")


def native_bfloat16(case: Case) -> Sequence[str]:
    return _only_if(case.problem.cpu.bf16, "packed_bfloat16")


def one_by_one_kernel(case: Case) -> Sequence[str]:
    return ["pointwise"]


def large_float64(case: Case) -> Sequence[str]:
    problem = case.problem
    large = problem.pixels * problem.spec.taps >= case.tuning.im2col_values
    return _only_if(problem.spec.dtype is torch.float64 and large, "im2col")


def fewer_multiplications(case: Case) -> Sequence[str]:
    """Winograd, with each size of tile whose estimated cost is below the direct algorithm's."""
    problem, tuning, spec = case.problem, case.tuning, case.problem.spec
    per_weight = tuning.weight_read_cost + (0 if case.prepared else tuning.weight_transform_cost)
    per_tile = tuning.winograd_value_cost * (spec.in_channels + spec.out_channels)
    per_tile += tuning.winograd_product_cost

    def cost(algorithm: type[Winograd]) -> float:
        m = algorithm.tile
        tiles = problem.batch * math.ceil(problem.rows.out / m) * math.ceil(problem.columns.out / m)
        work = (m + 2) ** 2 * (spec.in_channels * spec.out_channels * (tiles + per_weight) + tiles * per_tile)
        # Threads share the work, but not the calls.
        total = work + tuning.winograd_call_cost * problem.cpu.threads
        return total * (_LEAST_ACCURATE_HANDICAP if algorithm is Winograd6 else 1)

    direct = case.weights * (problem.pixels + tuning.weight_read_cost)
    return [each.name for each in sorted(BY_TILE, key=cost) if cost(each) < direct]


def few_output_channels(case: Case) -> Sequence[str]:
    columns, tuning = case.problem.columns, case.tuning
    overlaps = columns.kernel >= tuning.folded_overlap * columns.stride
    return _only_if(overlaps and columns.out >= tuning.folded_columns, "folded")


def upsampling(case: Case) -> Sequence[str]:
    spec, tuning = case.problem.spec, case.tuning
    # Its filters are padded to a multiple of the stride, which is wasted arithmetic.
    even = not any(size % step for size, step in zip(spec.kernel, spec.stride, strict=True))
    wastes_little = even or spec.in_channels <= tuning.subpixel_inputs
    suits = spec.out_channels <= tuning.subpixel_outputs or (wastes_little and not spec.channels_last)
    large = case.problem.pixels >= tuning.subpixel_pixels
    return _only_if(case.torch_copies_much or (large and suits), "subpixel")


def huge_image(case: Case) -> Sequence[str]:
    return _only_if(case.is_huge, "packed")


def many_weights(case: Case) -> Sequence[str]:
    tuning = case.tuning
    if case.problem.spec.channels_last:
        repays = case.weights >= tuning.packed_weights_nhwc
    else:
        repays = (
            case.weights >= tuning.packed_weights_nchw and case.problem.pixels <= tuning.packed_pixels_nchw
        )
    return _only_if(case.prepared and repays, "packed")


_AT_ANY_SIZE: list[Callable[[Case], Sequence[str]]] = [on_a_gpu, int8, float64_depthwise]
_UNLESS_SMALL: list[Callable[[Case], Sequence[str]]] = [
    already_a_matrix_product,
    native_bfloat16,
    one_by_one_kernel,
    large_float64,
    fewer_multiplications,
    few_output_channels,
    upsampling,
    huge_image,
    many_weights,
]


def preferences(case: Case) -> Iterator[str]:
    """Yield names, best first. A rule need not check that an algorithm applies: the caller skips those that do not."""
    for rule in _AT_ANY_SIZE if case.is_small else _AT_ANY_SIZE + _UNLESS_SMALL:
        yield from rule(case)
