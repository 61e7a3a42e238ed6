"""Every algorithm, forced by name, against the plain reference, within the bound that the docs state."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain_reference import FLOATS, convolve, convolve_int8, in_layout, normal, seeded, wide

import opkernels as ok
from opkernels import _memory, _private
from opkernels.conv.algorithms import ALGORITHMS, packed, staged, winograd

ONE = st.just((1, 1))
NARROW = st.sampled_from([torch.float32, torch.float32, torch.float16, torch.bfloat16])
REGULAR = {"transposed": st.just(False)}
UNGROUPED = {**REGULAR, "groups": st.just(1)}
WINOGRAD = {**UNGROUPED, "kernel": st.just((3, 3)), "stride": ONE, "dilation": ONE, "dtype": NARROW}
INT8 = {"dtype": st.just(torch.int8)}
DOMAINS = {
    "direct": {},
    "packed": {**REGULAR, "dtype": NARROW},
    "packed_bfloat16": {**REGULAR, "dtype": st.just(torch.bfloat16)},
    "folded": {**UNGROUPED, "dtype": NARROW, "dilation": ONE, "outputs": st.integers(1, 4)},
    "winograd": WINOGRAD,
    "winograd2": WINOGRAD,
    "winograd3": WINOGRAD,
    "winograd6": WINOGRAD,
    "pointwise": {**UNGROUPED, "kernel": ONE, "padding": st.just((0, 0, 0, 0)), "layout": st.just("NCHW")},
    "subpixel": {
        "transposed": st.just(True),
        "groups": st.just(1),
        "dilation": ONE,
        "dtype": NARROW,
        "stride": st.sampled_from([(2, 2), (1, 2), (3, 2), (4, 1)]),
    },
    "im2col": UNGROUPED,
    "shifted": {**REGULAR, "inputs": st.just(1)},
    "int8_float32": {**REGULAR, **INT8},
    "int8_im2col": {**UNGROUPED, **INT8},
    "cudnn": {},
    "tensor_ops": {},
}
TILE_ROUNDINGS = {"winograd": 300, "winograd2": 20, "winograd3": 300, "winograd6": 1200}
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def cases(draw, **domain):
    def pick(name, default):
        return draw(domain.get(name, default))

    kernel, stride, dilation = (
        pick("kernel", pairs(1, 4)),
        pick("stride", pairs(1, 3)),
        pick("dilation", pairs(1, 2)),
    )
    groups, transposed = pick("groups", st.integers(1, 3)), pick("transposed", st.booleans())
    padding = pick("padding", st.just("same") | st.tuples(*[st.integers(0, 3)] * 4))
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    least = [
        1 if padding == "same" else 7 if transposed else d * (k - 1) + 1
        for k, d in zip(kernel, dilation, strict=True)
    ]
    size = [draw(st.integers(low, 13)) for low in least]
    inputs, outputs = pick("inputs", st.integers(1, 5)), pick("outputs", st.integers(1, 5))
    if transposed:
        geometry["output_padding"] = tuple(
            0 if padding == "same" else draw(st.integers(0, s - 1)) for s in stride
        )
    shapes = [
        (draw(st.integers(1, 3)), groups * inputs, *size),
        (groups * inputs, outputs, *kernel) if transposed else (groups * outputs, inputs, *kernel),
        (groups * outputs,),
    ]
    dtype, rng = pick("dtype", st.sampled_from(FLOATS)), np.random.default_rng(draw(st.integers(0, 999)))
    options = {"layout": pick("layout", st.sampled_from(["NCHW", "NHWC"]))}
    if dtype == torch.int8:
        x, w = (torch.from_numpy(rng.integers(-128, 128, shape, np.int8)) for shape in shapes[:2])
        shift = draw(st.sampled_from([0, 8, 12, 24, 46]))
        bias = torch.from_numpy(
            rng.integers(-(2 ** min(shift + 5, 31)), 2 ** min(shift + 5, 31), shapes[2], np.int32)
        )
        scale = draw(st.integers(-3, 3)) * max(1, 2**shift // 1024) + draw(st.integers(0, 1))
        options["quantization"] = ok.Quantization(
            shift, scale, *draw(st.tuples(*[st.integers(-127, 128)] * 3))
        )
    else:
        x, w, bias = (torch.from_numpy(rng.standard_normal(shape)).to(dtype) for shape in shapes)
    return x, w, bias if draw(st.booleans()) else None, geometry, options


def check(algorithm, x, w, bias, geometry, options, device="cpu"):
    layout = options["layout"]
    prepare = ok.ConvTranspose2d if "output_padding" in geometry else ok.Conv2d
    given_bias = None if bias is None else bias.to(device)
    conv = prepare(in_layout(w, layout).to(device), given_bias, algorithm=algorithm, **geometry, **options)
    image = in_layout(x, layout).to(device)
    pinned = conv.pin(image.shape)
    pinned(torch.full_like(image, 99))  # Whatever this leaves in the scratch must not show.
    y = pinned(image)
    assert algorithm in (pinned.algorithm, "auto")
    assert (y.dtype, y.device.type, y.is_contiguous()) == (x.dtype, device, True)
    actual = wide(y.permute(0, 3, 1, 2) if layout == "NHWC" else y)
    if x.dtype == torch.int8:
        expected = convolve_int8(x.numpy(), w.numpy(), bias, options["quantization"], **geometry)
        np.testing.assert_array_equal(actual, expected.astype(float), strict=True)
        return
    offset = 0 if bias is None else wide(bias)[:, None, None]
    expected = convolve(wide(x), wide(w), **geometry) + offset
    taps = x.shape[1] // geometry.get("groups", 1) * w.shape[2] * w.shape[3]
    if pinned.algorithm in TILE_ROUNDINGS:
        weight = np.abs(
            convolve(np.ones((1, x.shape[1], 5, 5)), np.abs(wide(w)), **{**geometry, "padding": (0,) * 4})
        )
        magnitude = np.abs(wide(x)).max() * weight.max((2, 3), keepdims=True) + np.abs(offset)
        roundings = TILE_ROUNDINGS[pinned.algorithm]
    else:
        magnitude, roundings = (
            convolve(np.abs(wide(x)), np.abs(wide(w)), **geometry) + np.abs(offset),
            taps + 2,
        )
    unit = (
        2.0**-52 if x.dtype == torch.float64 else 2.0**-24
    )  # The float64 reference rounds as much as we do.
    if algorithm == "tensor_ops" or (device == "cuda" and algorithm != "direct"):
        unit = max(unit * 64, 2.0**-10 * (algorithm == "tensor_ops" or x.element_size() == 2))
    info = torch.finfo(x.dtype)
    bound = roundings * unit * magnitude + info.eps / 2 * np.maximum(np.abs(expected), info.tiny)
    assert actual.shape == expected.shape
    assert (np.abs(actual - expected) <= bound).all()


def require(algorithm):
    dtype = torch.bfloat16 if algorithm == "packed_bfloat16" else torch.float32
    if algorithm.startswith(("packed", "folded", "subpixel", "int8_float")) and not _private.has_onednn(
        dtype
    ):
        pytest.skip(f"oneDNN has no {dtype} kernels here")
    if algorithm == "int8_im2col" and not _private.has_exact_int8_matmul():
        pytest.skip("torch's int8 product is not exact here")


def test_every_algorithm_is_tested():
    assert set(DOMAINS) == set(ALGORITHMS)


@pytest.mark.parametrize("algorithm", [name for name in DOMAINS if ALGORITHMS[name].device == "cpu"])
@seeded
@given(data=st.data(), pixels=st.sampled_from([1, 40, 400, None]))
def test_algorithm_matches_the_reference_however_the_image_is_banded(algorithm, data, pixels):
    require(algorithm)
    with pytest.MonkeyPatch.context() as patch:
        if pixels:
            patch.setattr(staged, "_BAND_BYTES", 0)
            patch.setattr(staged, "_LEAST_PIXELS", pixels)
            patch.setattr(winograd, "_MOST_TILES", pixels // 10)
        if algorithm in TILE_ROUNDINGS and _private.has_onednn(torch.float32):
            uses_blas = data.draw(st.booleans())
            patch.setattr(winograd, "_uses_blas", lambda problem: uses_blas)
        check(algorithm, *data.draw(cases(**DOMAINS[algorithm])))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("algorithm", ["direct", "auto"])
@seeded
@given(case=cases(**INT8))
def test_int8_is_exact_for_any_geometry(device, algorithm, case):
    check(algorithm, *case, device)


@cuda
@pytest.mark.parametrize("algorithm", ["direct", "cudnn", "tensor_ops"])
@seeded
@given(case=cases())
def test_cuda_matches_the_reference_and_leaves_settings_alone(algorithm, case):
    before = torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark
    check(algorithm, *case, "cuda")
    assert (torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark) == before


@pytest.mark.parametrize("algorithm", ["cudnn", "tensor_ops"])
@seeded
@given(case=cases(dtype=st.just(torch.float32)))
def test_the_cuda_algorithms_call_torch_correctly_when_run_on_the_cpu(algorithm, case):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ALGORITHMS[algorithm], "device", "cpu")
        check(algorithm, *case)


@pytest.mark.parametrize("algorithm", [*TILE_ROUNDINGS, "packed", "im2col"])
@pytest.mark.parametrize("mean", [0, 100])
def test_bounds_hold_with_many_channels_and_data_far_from_zero(algorithm, mean):
    require(algorithm)
    x, w = normal(1, 256, 10, 11) + mean, normal(6, 256, 3, 3, seed=1) + mean
    check(algorithm, x, w, normal(6), {"padding": "same"}, {"layout": "NCHW"})


@pytest.mark.parametrize("algorithm", TILE_ROUNDINGS)
def test_winograds_bounds_hold_where_no_channels_average_the_error_out(algorithm):
    x, w = normal(2, 1, 40, 40).sign() + normal(2, 1, 40, 40, seed=2) / 100, normal(32, 1, 3, 3, seed=1) ** 7
    check(algorithm, x, w, None, {}, {"layout": "NCHW"})


@pytest.mark.parametrize("algorithm", ["winograd6", "packed"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_results_are_the_same_on_huge_pages(algorithm, dtype, monkeypatch):
    require(algorithm)
    monkeypatch.setattr(_memory.fresh, "__defaults__", (0,))
    monkeypatch.setattr(staged, "_BAND_BYTES", 0)
    x, w = normal(3, 5, 50, 50, dtype=dtype), normal(4, 5, 3, 3, dtype=dtype)
    check(algorithm, x, w, None, {"padding": (0, 1, 1, 0)}, {"layout": "NCHW"})


def test_filters_are_packed_for_the_padding_that_onednn_is_given(monkeypatch):
    """Filters packed for another are reordered on every call, which can cost fifty times the convolution."""
    require("packed")
    seen, pack = [], _private.pack_filters
    monkeypatch.setattr(_private, "pack_filters", lambda *a: seen.append((a[1], a[-1])) or pack(*a))
    ok.Conv2d(normal(4, 7, 7, 5), padding=3, layout="NHWC", algorithm="packed").pin((1, 8, 9, 5))
    assert seen == [((3, 3), (1, 5, 8, 9))]


@pytest.mark.parametrize("algorithm", ["winograd", "packed"])
def test_a_transposed_convolution_with_stride_1_reaches_the_tuned_paths(algorithm):
    require(algorithm)
    geometry = {"padding": (0, 1, 2, 0), "output_padding": (0, 0)}
    check(algorithm, normal(2, 4, 9, 8), normal(4, 3, 3, 3), normal(3), geometry, {"layout": "NHWC"})


@pytest.mark.parametrize("through_numpy", [False, True])
def test_pointwise_is_the_same_through_either_library(through_numpy, monkeypatch):
    monkeypatch.setattr("opkernels._cpu.Cpu.prefers_numpy_blas", through_numpy)
    check("pointwise", normal(2, 5, 9, 8), normal(4, 5, 1, 1), normal(4), {}, {"layout": "NCHW"})


@pytest.mark.parametrize(("algorithm", "kernel"), [("winograd", 3), ("im2col", 3), ("pointwise", 1)])
def test_a_lower_matmul_precision_does_not_reach_convolutions(algorithm, kernel, monkeypatch, request):
    settings = torch.backends.mkldnn.matmul
    request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
    settings.fp32_precision = "bf16"
    monkeypatch.delattr(torch, "bmm")  # Only some CPUs follow the setting.
    check(algorithm, normal(1, 32, 14, 14), normal(32, 32, kernel, kernel), None, {}, {"layout": "NCHW"})


def test_winograd_runs_without_onednn(monkeypatch):
    monkeypatch.setattr(_private, "has_onednn", lambda dtype: False)
    monkeypatch.delattr(_private, "packed_conv")
    check("winograd", normal(2, 5, 9, 8), normal(4, 5, 3, 3), normal(4), {}, {"layout": "NHWC"})


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_winograd_takes_bands_that_hold_only_padding(layout, monkeypatch):
    monkeypatch.setattr(winograd, "_MOST_TILES", 1)
    x, w = normal(2, 9, 5, 8), normal(8, 9, 3, 3)
    check("winograd2", x, w, normal(8), {"padding": (9, 7, 11, 0)}, {"layout": layout})


def test_winograd_keeps_one_copy_of_the_filters_for_shapes_that_pack_alike(monkeypatch):
    require("packed")
    monkeypatch.setattr(winograd, "_uses_blas", lambda problem: False)
    conv = ok.Conv2d(normal(32, 32, 3, 3), algorithm="winograd")
    steps = [conv.pin((1, 32, size, size))._algorithm._steps[0] for size in range(20, 60, 4)]
    copies = {id(step.filters): _private.packing(step.filters) for step in steps}
    assert len(copies) == len(set(copies.values())) < len(steps)


def test_packed_takes_a_padded_channels_last_image_whole():
    require("packed")
    assert (
        packed.Packed.name
        in ok.Conv2d(normal(4, 3, 3, 5), layout="NHWC", padding=1, workspace_limit=0)
        .explain((2, 9, 8, 5))
        .candidates
    )
    check(
        "packed",
        normal(2, 5, 9, 8),
        normal(4, 5, 3, 3),
        normal(4),
        {"padding": (1, 2, 1, 2)},
        {"layout": "NHWC"},
    )


@pytest.mark.parametrize("algorithm", ["auto", "direct", "int8_float32", "int8_im2col"])
class TestInt8:
    def test_the_worked_example(self, algorithm):
        require(algorithm)
        x = np.array([range(5), range(5, 10), range(10, 15), range(-5, -10, -1), range(0, -5, -1)], np.int8)
        rules = ok.Quantization(bit_shift=8, scale=85, signal_bias=0, filter_bias=0, output_bias=-12)
        y = ok.conv2d(x[None, None], np.ones((1, 1, 3, 3), np.int8), quantization=rules, algorithm=algorithm)
        assert y.dtype == np.int8
        assert y[0, 0].tolist() == [[6, 9, 12], [-1, 0, 1], [-8, -9, -10]]

    @pytest.mark.parametrize("shift", [1, 8, 30, 48])
    def test_ties_go_to_even(self, algorithm, shift):
        require(algorithm)
        x = np.array([-7, -6, -5, 5, 6, 7], np.int8).reshape(1, 1, 1, 6)
        rules = ok.Quantization(shift, ok.Quantization.convert_scale(shift, 0.5))
        y = ok.conv2d(x, np.ones((1, 1, 1, 1), np.int8), quantization=rules, algorithm=algorithm)
        assert y.ravel().tolist() == [-4, -3, -2, 2, 3, 4]

    @pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
    @pytest.mark.parametrize(
        ("signal", "weight", "zero"), [(127, 127, 0), (-127, 127, 0), (-128, -128, -127)]
    )
    def test_the_last_bit_of_an_extreme_sum_survives(self, algorithm, layout, signal, weight, zero):
        require(algorithm)
        x, w = (
            torch.full((1, 333, 4, 4), signal, dtype=torch.int8),
            torch.full((3, 333, 3, 3), weight, dtype=torch.int8),
        )
        acc = 333 * 9 * (signal + zero) * (weight + zero)
        bias = torch.tensor([-acc - 1, -acc, -acc + 1], dtype=torch.int32)
        check(
            algorithm, x, w, bias, {}, {"layout": layout, "quantization": ok.Quantization(0, 1, zero, zero)}
        )


def test_windows_that_hold_only_padding_give_the_bias():
    geometry = {"stride": (1, 2), "dilation": (1, 3), "padding": (0, 3, 0, 3)}
    check("direct", normal(2, 3, 2, 1), normal(3, 3, 1, 1), normal(3), geometry, {"layout": "NHWC"})


def test_convert_scale_rounds_half_away_from_zero():
    assert [ok.Quantization.convert_scale(1, s) for s in (1.25, -1.25, 0.2, 0.24999999999999997)] == [
        3,
        -3,
        0,
        0,
    ]


def test_the_paths_hold_on_a_cpu_with_only_avx2():
    selected = "TestInt8 or degenerate or bounds_hold or strided_column or only_padding"
    files = __file__, Path(__file__).with_name("test_conv_degenerate.py")
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *files, "-k", selected]
    narrow = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
    if not torch.cpu.get_capabilities().get("avx512_f"):
        pytest.skip("this CPU already takes the narrow paths")
    result = subprocess.run(command, env=os.environ | narrow, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("algorithm", ["direct", "packed", "folded", "int8_float32"])
@pytest.mark.parametrize(("width", "stride", "padding"), [(8, 5, 0), (5, 8, 0), (8, 3, 1), (4, 1, 0)])
def test_one_strided_column_of_one_channel_is_summed_correctly(algorithm, width, stride, padding):
    require(algorithm)
    x, w, options = normal(2, 1, 7, 8), normal(3, 1, 2, width), {"layout": "NHWC"}
    if algorithm == "int8_float32":
        x, w = (x * 20).to(torch.int8), (w * 20).to(torch.int8)
        options["quantization"] = ok.Quantization(5, 1)
    check(algorithm, x, w, None, {"stride": (1, stride), "padding": (0, padding) * 2}, options)
