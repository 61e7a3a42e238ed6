"""Every call into torch's private API. Each kernel has a probe; if that fails, callers take a public path."""

import functools
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from opkernels._arguments import Pair
from opkernels._arrays import without_autocast

# Every call of an operator asks these, so they are looked up once.
_is_jit_tracing = torch._C._is_tracing
_dispatch_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._len_torch_function_stack
_function_transforms = torch._C._functorch.get_interpreter_stack
_FUNCTIONALIZE = torch._C._functorch.TransformType.Functionalize
_FAKE_MODE = torch._C._TorchDispatchModeKey.FAKE


def is_tracing() -> bool:
    """Whether torch is recording this thread's calls into a graph, or running them on tensors without storage."""
    if is_dynamo_compiling() or _is_jit_tracing():
        return True
    transforms = _function_transforms()
    if transforms and any(each.key() == _FUNCTIONALIZE for each in transforms):
        return True
    if not (_dispatch_modes() or _function_modes()):
        return False
    return get_proxy_mode() is not None or torch._C._get_dispatch_mode(_FAKE_MODE) is not None


def rounds_products() -> bool:
    """Whether `torch.set_float32_matmul_precision` lets the CPU round float32 operands to fewer bits."""
    return torch._C._get_fp32_precision_getter("mkldnn", "matmul") not in ("none", "ieee")


def _passes(probe: Callable[[], bool]) -> bool:
    try:
        with torch.autocast("cpu", enabled=False):
            return probe()
    except (AttributeError, RuntimeError, TypeError):
        return False


def _ones(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.ones(shape, dtype=dtype, device="cpu")


def pack_filters(
    filters: Tensor, padding: Pair, stride: Pair, dilation: Pair, groups: int, shape: Sequence[int]
) -> Tensor:
    """Reorder [out, in, kh, kw] filters into the blocks that oneDNN reads for inputs of `shape`."""
    packed: Tensor = torch.ops.mkldnn._reorder_convolution_weight(
        filters.contiguous(), padding, stride, dilation, groups, shape
    )
    return packed


def packing(packed: Tensor) -> bytes:
    """oneDNN's description of the blocks. Filters with the same one are interchangeable."""
    description: bytes = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
    return description


def packed_conv(
    x: Tensor, packed: Tensor, bias: Tensor | None, padding: Pair, stride: Pair, dilation: Pair, groups: int
) -> Tensor:
    """Convolve [n, c, h, w] tensors that are channels-last in memory."""
    y: Tensor = torch.ops.mkldnn._convolution_pointwise.default(
        x, packed, bias, padding, stride, dilation, groups, "none", (), ""
    )
    return y


def packed_conv_planar(
    x: Tensor, packed: Tensor, bias: Tensor | None, padding: Pair, stride: Pair, dilation: Pair, groups: int
) -> Tensor:
    """Convolve [n, c, h, w] tensors that are in that order in memory."""
    with without_autocast(x):
        return torch.mkldnn_convolution(x.contiguous(), packed, bias, padding, stride, dilation, groups)


def pack_matrix(b: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(b.T.contiguous(), 64)
    return packed


def packed_matmul(a: Tensor, packed: Tensor) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise.default(a, packed, None, "none", (), "")
    return y


@functools.cache
def has_onednn(dtype: torch.dtype) -> bool:
    def probe() -> bool:
        x, one = _ones(1, 2, 3, 3, dtype=dtype), (1, 1)
        packed = pack_filters(x, (0, 0), one, one, 1, x.shape)
        sums = [
            conv(x, packed, None, (0, 0), one, one, 1).item() for conv in (packed_conv, packed_conv_planar)
        ]
        matrix = _ones(2, 2, dtype=dtype)
        product = packed_matmul(matrix, pack_matrix(matrix))
        return sums == [18, 18] and bool((product == 2).all()) and bool(packing(packed))

    return _passes(probe)


def int8_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch._int_mm(a, b)


@functools.cache
def has_exact_int8_matmul() -> bool:
    """Extremes expose a kernel that saturates at 16 bits; odd sums past 2**24, one that rounds."""

    def probe() -> bool:
        extremes = torch.tensor([[127], [-127], [-128], [1]], dtype=torch.int8, device="cpu").repeat(8, 1089)
        product = int8_matmul(extremes, extremes.T.contiguous())
        return torch.equal(product.long(), extremes.long() @ extremes.long().T)

    return _passes(probe)


@functools.cache
def has_tf32_argument() -> bool:
    def probe() -> bool:
        x, one = _ones(1, 2, 3, 3), (1, 1)
        y = convolution_with_tf32(x, x, None, one, (0, 0), one, False, (0, 0), 1, allow=False)
        return torch.equal(y, F.conv2d(x, x))

    return _passes(probe)


def convolution_with_tf32(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    transposed: bool,
    output_padding: Pair,
    groups: int,
    *,
    allow: bool,
) -> Tensor:
    """`torch.convolution`, with TF32 as an argument: the public switch is global, so threads would race."""
    deterministic = torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled()
    return torch._convolution(
        x,
        filters,
        bias,
        stride,
        padding,
        dilation,
        transposed,
        output_padding,
        groups,
        False,
        deterministic,
        torch.backends.cudnn.enabled,
        allow,
    )
