"""Sizes, channels and outputs of 1, where libraries take shortcuts and memory formats are ambiguous."""

import random

import numpy as np
import pytest
import torch
from plain_reference import convolve, in_layout

import opkernels as ok


def draw_case(seed):
    """Small integers, so that every path but Winograd must be exact."""
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    transposed, groups = pick([False, False, True]), pick([1, 1, 1, 2, 16])
    inputs, outputs = pick([1, 1, 1, 2, 17]), pick([1, 1, 3, 16])
    kernel, stride = (pick([1, 2, 3]), pick([1, 2, 3, 9])), (pick([1, 1, 2, 3]), pick([1, 2, 3, 8]))
    if pick(range(8)) == 0:
        kernel, stride = pick([(1, 1), (3, 3)]), (1, 1)
    dilation = pick([(1, 1), (1, 1), (1, 1), (2, 1), (1, 3)])
    pads = pick([(0,) * 4, (pick([0, 1]), pick([0, 1])) * 2, tuple(pick([0, 1, 4]) for _ in range(4))])
    size, extra = [], []
    for a in (0, 1):
        span, padded, count = dilation[a] * (kernel[a] - 1) + 1, pads[a] + pads[a + 2], pick([1, 1, 2, 5])
        extra.append(pick(range(max(stride[a], dilation[a]))))
        if transposed:
            size.append(max(count, 1 - (span + extra[a] - padded - 1) // stride[a]))
        else:
            size.append(max(1, (count - 1) * stride[a] + span - padded + extra[a] % stride[a]))
    same = pick(range(6)) == 0
    geometry = {"stride": stride, "padding": "same" if same else pads, "dilation": dilation, "groups": groups}
    if transposed:
        geometry["output_padding"] = (0, 0) if same else tuple(extra)
    x = rng.integers(-3, 4, (pick([1, 2, 3]), groups * inputs, *size))
    w = rng.integers(
        -3, 4, (groups * inputs, outputs, *kernel) if transposed else (groups * outputs, inputs, *kernel)
    )
    dtype = pick([torch.float32] * 4 + [torch.float64, torch.int8, torch.int8, torch.bfloat16])
    return (
        x,
        w,
        rng.integers(-3, 4, groups * outputs),
        geometry,
        dtype,
        pick(["NCHW", "NHWC"]),
        pick(range(3)),
    )


def check_every_candidate(seed):
    x, w, bias, geometry, dtype, layout, storage = draw_case(seed)
    expected = torch.from_numpy(convolve(x, w, **geometry) + bias[:, None, None])
    x, w = (in_layout(torch.from_numpy(each).to(dtype), layout) for each in (x, w))
    if storage == 1:
        x = x.movedim(1, 3).clone(memory_format=torch.contiguous_format).movedim(3, 1)
    elif storage == 2:
        x = torch.stack([x, -x], 2)[:, :, 0]
    options = {"layout": layout, **geometry}
    if dtype == torch.int8:
        expected, options["quantization"] = expected.clamp(-128, 127), ok.Quantization(0, 1)
    expected = in_layout(expected, layout).to(dtype)
    bias = torch.from_numpy(bias).to(torch.int32 if dtype == torch.int8 else dtype)
    prepare = ok.ConvTranspose2d if "output_padding" in geometry else ok.Conv2d
    for name in prepare(w, bias, **options).explain(x.shape).candidates:
        y = prepare(w, bias, algorithm=name, **options)(x)
        error = 0.01 * name.startswith("winograd")
        case = f"seed {seed}: {name}, x {tuple(x.shape)}, filters {tuple(w.shape)}, {dtype}, {options}"
        assert y.shape == expected.shape, case
        channels_last = layout == "NCHW" and storage == 1 and not x.is_contiguous()
        assert (y.permute(0, 2, 3, 1) if channels_last else y).is_contiguous(), case
        assert torch.allclose(y.double(), expected.double(), rtol=error, atol=error), case


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_every_algorithm_is_right_on_degenerate_shapes(first):
    for seed in range(first, first + 100):
        check_every_candidate(seed)
