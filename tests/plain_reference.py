"""The operators written as their definitions, in float64 or Python integers. Shares no code with opkernels."""

import itertools
import math
from fractions import Fraction

import numpy as np
import torch
from hypothesis import settings

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape)).to(dtype)


def in_layout(x, layout):
    return x.permute(0, 2, 3, 1).contiguous() if layout == "NHWC" else x


def wide(x):
    return x.cpu().double().numpy()


def sides(padding, size, kernel, stride, dilation=(1, 1), transposed=False):
    if padding != "same":
        return padding
    before, after = [], []
    for n, k, s, d in zip(size, kernel, stride, dilation, strict=True):
        span = d * (k - 1) + 1
        total = span - s if transposed else max(0, s * (math.ceil(n / s) - 1) + span - n)
        before.append(max(total, 0) // 2)
        after.append(total - before[-1])
    return (*before, *after)


def convolve(x, w, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1, output_padding=None):
    """NCHW. With `output_padding`, the transposed convolution."""
    transposed = output_padding is not None
    size, kernel = x.shape[2:], w.shape[2:]
    pads = sides(padding, size, kernel, stride, dilation, transposed)
    links, out = [], []
    for a in (0, 1):
        span, padded = dilation[a] * (kernel[a] - 1) + 1, pads[a] + pads[a + 2]
        if transposed:
            out.append((size[a] - 1) * stride[a] + span - padded + output_padding[a])
        else:
            out.append((size[a] + padded - span) // stride[a] + 1)
        coarse, fine = (size[a], out[a]) if transposed else (out[a], size[a])
        links.append([])
        for tap in range(kernel[a]):
            i = np.arange(coarse)
            j = i * stride[a] + tap * dilation[a] - pads[a]
            inside = (j >= 0) & (j < fine)
            links[a].append((i[inside], j[inside]) if transposed else (j[inside], i[inside]))
    w = w.reshape(groups, -1, *w.shape[1:])
    w = w.swapaxes(1, 2) if transposed else w
    x = x.reshape(len(x), groups, -1, *size)
    y = np.zeros((len(x), groups, w.shape[1], *out), x.dtype)
    for i, j in itertools.product(*map(range, kernel)):
        (x_rows, y_rows), (x_columns, y_columns) = links[0][i], links[1][j]
        pixels = x[..., x_rows[:, None], x_columns]
        y[..., y_rows[:, None], y_columns] += np.einsum("ngchw,gkc->ngkhw", pixels, w[..., i, j])
    return y.reshape(len(x), -1, *out)


def convolve_int8(x, w, bias, q, **geometry):
    acc = convolve(x.astype(np.int64) + q.signal_bias, w.astype(np.int64) + q.filter_bias, **geometry)
    y = np.empty(acc.shape, np.int8)
    for index, value in np.ndenumerate(acc):
        t = int(value) * q.scale + (0 if bias is None else int(bias[index[1]]))
        y[index] = max(-128, min(127, round(Fraction(t, 2**q.bit_shift)) + q.output_bias))
    return y


def pool(x, kernel, stride, padding, reduce):
    """NCHW. `reduce` sees only the pixels inside the image."""
    top, left, bottom, right = sides(padding, x.shape[2:], kernel, stride)
    rows = range(-top, x.shape[2] + bottom - kernel[0] + 1, stride[0])
    columns = range(-left, x.shape[3] + right - kernel[1] + 1, stride[1])
    y = np.empty((*x.shape[:2], len(rows), len(columns)))
    for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
        y[:, :, i, j] = reduce(
            x[:, :, max(row, 0) : row + kernel[0], max(column, 0) : column + kernel[1]], (2, 3)
        )
    return y


def assert_close(actual, expected, dtype):
    """Within a few float32 (or float64) roundings, and one of the result's own type."""
    assert actual.dtype == dtype
    assert actual.shape == expected.shape
    slack = 16 * torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32).eps
    np.testing.assert_allclose(
        wide(actual),
        expected,
        rtol=slack + torch.finfo(dtype).eps / 2,
        atol=slack + 3e-8 * (dtype == torch.float16),
    )
