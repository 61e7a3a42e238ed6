"""Which algorithm solves a problem."""

import math
import operator
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch

from opkernels._arguments import bad, integer, remembered
from opkernels._arrays import HALVES, LONG_SUM
from opkernels._memory import FRESH_PAGES
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.algorithms.winograd import BY_TILE
from opkernels.conv.spec import Problem

_FEW_PRODUCTS = 2**21
"""Below this many multiplications, the fixed cost of a tuned path outweighs what it saves."""
_PIXELS_THAT_REPAY_A_TRANSFORM = 2000
_UPSAMPLED = 2**14
"""On fewer output pixels, interleaving them costs more than torch's transposed kernel loses."""
_MODEST = 64 * 2**20


class Request(NamedTuple):
    algorithm: str
    workspace_limit: int | None


@dataclass(frozen=True)
class Selection:
    """What "auto" does for one input shape on this machine, and what else could run."""

    prepared: str
    """The algorithm that a prepared or pinned operator takes."""
    function: str
    """The algorithm that the function takes, which must also pay for transforming the filters."""
    candidates: Mapping[str, int]
    """Every algorithm that applies, with its workspace in bytes."""
    refused: Mapping[str, str]
    """Every other algorithm, with what it needs."""


@remembered
def parse_request(algorithm: object, workspace_limit: object) -> Request:
    names = ("auto", "fastest", *ALGORITHMS)
    if not isinstance(algorithm, str) or algorithm.lower() not in names:
        raise bad("algorithm", reprlib.repr(algorithm), "one of " + ", ".join(names))
    limit = None if workspace_limit is None else integer("workspace_limit", workspace_limit, 0, 2**63 - 1)
    return Request(algorithm.lower(), limit)


def refusal(name: str, problem: Problem, limit: int | None) -> str | None:
    algorithm = ALGORITHMS[name]
    reason = algorithm.refusal(problem)
    if reason or limit is None or name == "direct":  # The fallback must run whatever the limit.
        return reason
    needed = algorithm.workspace(problem)
    return f"needs a workspace_limit of {needed} bytes" if needed > limit else None


def candidates(problem: Problem, limit: int | None) -> list[str]:
    return [name for name in ALGORITHMS if refusal(name, problem, limit) is None]


def _winograd(problem: Problem, prepared: bool) -> Iterator[str]:
    spec, cpu = problem.spec, problem.cpu
    # The transforms cost in proportion to in + out channels, and the saving to their product.
    channels = 2 * spec.in_channels * spec.out_channels // (spec.in_channels + spec.out_channels)
    least = 96 if not prepared else 72 if cpu.avx512 else 64
    if cpu.amd and cpu.avx512:  # oneDNN is at its best here, and torch's BLAS runs at half its rate.
        least = 128 if cpu.prefers_numpy_blas else 256
    least += 16 * (cpu.threads - 1)  # Half of each transform runs on one thread.
    if channels < least or problem.pixels < (64 if prepared else _PIXELS_THAT_REPAY_A_TRANSFORM):
        return
    # Reading the filters costs as much as this many more tiles would: more, once they outgrow the cache.
    reading = min(max(spec.in_channels * spec.out_channels // 5000, 10), 50) + (0 if prepared else 200)

    def products(m: int) -> float:
        tiles = problem.batch * math.ceil(problem.rows.out / m) * math.ceil(problem.columns.out / m)
        handicap = 1.05 if m == 6 else 1  # The least accurate must win clearly.
        return (m + 2) ** 2 * (tiles + reading) * handicap

    # A function would make the largest tiles' filters, seven times its own, on every call.
    sizes = BY_TILE if prepared or channels <= 256 else BY_TILE[:-1]
    if min(problem.rows.out, problem.columns.out) >= 4:
        yield from (each.name for each in sorted(sizes, key=lambda each: products(each.tile)))


def _repays_packing(problem: Problem) -> bool:
    """The call that takes packed filters costs more, and far more in NCHW, where a large image also goes in bands."""
    weights = problem.spec.out_channels * problem.spec.taps
    return weights >= 2**15 if problem.spec.channels_last else weights >= 2**17 and problem.pixels <= 1000


def _preferences(problem: Problem, prepared: bool) -> Iterator[str]:
    """Yield names, best first. The first that applies and fits is taken."""
    spec, cpu = problem.spec, problem.cpu
    if spec.device.type == "cuda" or problem.is_empty:
        yield "cudnn"
        return
    products = problem.pixels * spec.out_channels * spec.taps
    if spec.quantization:
        if cpu.vnni and spec.taps >= 64:
            yield "int8_im2col"
        yield "int8_float32"
        return
    if spec.dtype is torch.float64 and spec.groups > 1:
        yield "shifted"
    if products < _FEW_PRODUCTS:
        return
    # torch's own call converts or reorders the whole image at once. Bands cost a further copy, so they pay only
    # when those whole images no longer come from memory in hand.
    copied = ALGORITHMS["direct"].workspace(problem) >= FRESH_PAGES
    huge = copied or 4 * problem.pixels * spec.out_channels >= FRESH_PAGES
    if spec.kernel == spec.stride == (1, 1) and spec.dtype not in HALVES and (spec.channels_last or not huge):
        return  # The image is already the matrix to multiply, so any staging is a wasted copy.
    if spec.dtype is torch.bfloat16 and cpu.bf16:
        yield "packed_bfloat16"
    yield "pointwise"
    if spec.dtype is torch.float64:
        if 8 * problem.pixels * spec.taps >= FRESH_PAGES:
            yield "im2col"
        return
    yield from _winograd(problem, prepared)
    if spec.kernel[1] >= 3 * spec.stride[1] and problem.columns.out >= 32:
        yield "folded"
    if problem.transposed:
        # Its filters are padded to a multiple of the stride, which is wasted arithmetic.
        thin = spec.in_channels <= 32 or not any(map(operator.mod, spec.kernel, spec.stride))
        if copied or (
            problem.pixels >= _UPSAMPLED and (spec.out_channels <= 4 or (thin and not spec.channels_last))
        ):
            yield "subpixel"
    elif huge or (prepared and _repays_packing(problem)):
        yield "packed"


def automatic(problem: Problem, limit: int | None, prepared: bool) -> str:
    """The first choice whose scratch is modest, or else within the limit. `direct` runs even if it is neither."""
    if problem.spec.taps > LONG_SUM:
        for name in ("im2col", "shifted"):  # These two add so long a sum in float64.
            if refusal(name, problem, limit) is None:
                return name
    names = [*_preferences(problem, prepared), "direct", "packed", "subpixel", "im2col"]
    applying = [name for name in names if ALGORITHMS[name].refusal(problem) is None]
    allowed = math.inf if limit is None else limit
    for most in (min(allowed, _MODEST), allowed):
        for name in applying:
            if ALGORITHMS[name].workspace(problem) <= most:
                return name
    return "direct"


def choose(problem: Problem, request: Request, prepared: bool) -> str:
    """Answer any request but "fastest"."""
    name, limit = request
    # "tensor_ops" is a permission, so where there are no tensor cores to use it changes nothing.
    if name == "auto" or (name == "tensor_ops" and refusal(name, problem, limit)):
        return automatic(problem, limit, prepared)
    if problem.is_empty:  # No algorithm has anything to compute.
        return "direct"
    if reason := refusal(name, problem, limit):
        others = ", ".join(["auto", "fastest", *candidates(problem, limit)])
        raise bad("algorithm", f"{name!r}, which {reason}", f"one of {others}")
    return name


def explain(problem: Problem, limit: int | None) -> Selection:
    return Selection(
        prepared=automatic(problem, limit, prepared=True),
        function=automatic(problem, limit, prepared=False),
        candidates={name: ALGORITHMS[name].workspace(problem) for name in candidates(problem, limit)},
        refused={name: reason for name in ALGORITHMS if (reason := refusal(name, problem, limit))},
    )
