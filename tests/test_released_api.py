"""Code written against a release of opkernels keeps working. Lines are added to these lists, and never changed."""

import inspect
from functools import reduce

import pytest
import torch

import opkernels as ok

_CONV = "filters, bias=None, stride=1, padding='valid', dilation=1"
_OPTIONS = "layout='NCHW', quantization=None, algorithm='auto', workspace_limit=None"
_POOL = "x, kernel, stride=None, padding='valid', layout='NCHW'"
_UNARY = "abs acos asin atan ceil cos cosh exp floor log log1p neg relu selu sigmoid sin sinh sqrt square step tan tanh"
SIGNATURES = {
    "conv2d": f"x, {_CONV}, groups=1, *, {_OPTIONS}",
    "conv_transpose2d": f"x, {_CONV}, groups=1, *, output_padding=0, {_OPTIONS}",
    "depthwise_conv2d": f"x, {_CONV}, *, {_OPTIONS}",
    "Conv2d": f"{_CONV}, groups=1, *, {_OPTIONS}",
    "ConvTranspose2d": f"{_CONV}, groups=1, *, output_padding=0, {_OPTIONS}",
    **dict.fromkeys(["Conv2d.__call__", "ConvTranspose2d.__call__", "Pinned.__call__"], "self, x"),
    **dict.fromkeys(["Conv2d.pin", "ConvTranspose2d.pin"], "self, shape"),
    **dict.fromkeys(["Conv2d.explain", "ConvTranspose2d.explain"], "self, shape"),
    "Quantization": "bit_shift, scale, signal_bias=0, filter_bias=0, output_bias=0",
    "Quantization.convert_scale": "bit_shift, scale",
    "Selection": "prepared, function, candidates, refused",
    "matmul": "a, b",
    "Matmul": "b",
    "Matmul.__call__": "self, a",
    "batch_norm": "x, mean, variance, scale=None, offset=None, epsilon=1e-05, layout='NCHW'",
    "max_pool2d": _POOL,
    "min_pool2d": _POOL,
    "avg_pool2d": f"{_POOL}, *, count_padding=False",
    "cross_entropy": "probabilities, labels",
    "optimize": "model",
    "elu": "x, alpha=1.0",
    "leaky_relu": "x, alpha=0.01",
    "prelu": "x, alpha",
    **dict.fromkeys(_UNARY.split(), "x"),
    **dict.fromkeys(["argmax", "argmin", "logsumexp", "max", "min", "sum"], "x, axis=None, keepdims=False"),
}
ALGORITHMS = """direct packed packed_bfloat16 folded winograd winograd2 pointwise subpixel im2col shifted
int8_float32 int8_im2col cudnn tensor_ops"""


def parameters(function):
    return [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_signature_gains_only_optional_parameters(name):
    path = name.split(".")
    assert path[0] in ok.__all__
    released = parameters(eval(f"lambda {SIGNATURES[name]}: None"))
    now = parameters(reduce(getattr, path, ok))
    assert [each for each in now if each in released] == released
    positional = [each for each in released if each.kind is not each.KEYWORD_ONLY]
    assert now[: len(positional)] == positional
    assert all(each.default is not each.empty for each in now if each not in released)


def test_every_public_name_is_pinned():
    assert set(ok.__all__) == {name.partition(".")[0] for name in SIGNATURES} | {"ArgumentError"}


def test_released_algorithm_names_are_still_taken():
    filters = torch.ones(4, 4, 3, 3)
    for name in ["auto", "fastest", *ALGORITHMS.split()]:
        ok.Conv2d(filters, algorithm=name)
    with pytest.raises(ok.ArgumentError, match="algorithm"):
        ok.Conv2d(filters, algorithm="unreleased")


def test_released_types_keep_their_attributes():
    assert issubclass(ok.ArgumentError, ValueError)
    assert ok.Conv2d(torch.ones(1, 1, 1, 1), algorithm="direct").pin((1, 1, 2, 2)).algorithm == "direct"
