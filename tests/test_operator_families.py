"""Everything but convolution against its definition, and the calling convention that all operators share."""

import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain_reference import FLOATS, assert_close, in_layout, normal, pool, seeded, wide

import opkernels as ok
from opkernels import _products

pytestmark = pytest.mark.filterwarnings("error")

SAME_IN_MATH = "log exp ceil floor log1p sqrt sin cos tan asin acos atan sinh cosh tanh"
ELEMENTWISE = {name: getattr(math, name) for name in SAME_IN_MATH.split()} | {
    "neg": lambda v: -v,
    "square": lambda v: v * v,
    "abs": abs,
    "relu": lambda v: max(v, 0),
    "elu": lambda v: v if v > 0 else math.expm1(v),
    "selu": lambda v: 1.0507009873554805 * (v if v > 0 else 1.6732632423543772 * math.expm1(v)),
    "leaky_relu": lambda v: v if v > 0 else 0.01 * v,
    "prelu": lambda v: v if v > 0 else 0.25 * v,
    "sigmoid": lambda v: 1 / (1 + math.exp(-v)),
    "step": lambda v: float(v > 0),
}
DOMAINS = {"log": (0.01, 9), "sqrt": (0, 9), "log1p": (-0.9, 9), "asin": (-1, 1), "acos": (-1, 1)}
REDUCTIONS = {name: getattr(np, name) for name in ("max", "min", "argmax", "argmin", "sum")} | {
    "logsumexp": lambda x, axis, keepdims: np.log(np.exp(x).sum(axis, keepdims=keepdims))
}
X, V = normal(2, 3, 6, 6), normal(3).abs()
dtypes = pytest.mark.parametrize("dtype", FLOATS, ids=str)


@pytest.fixture(params=["1 thread", "2 threads", "cuda"])
def device(request):
    """The thread count decides between numpy's kernels and torch's."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    before = torch.get_num_threads()
    torch.set_num_threads(2 if request.param == "2 threads" else 1)
    yield "cuda" if request.param == "cuda" else "cpu"
    torch.set_num_threads(before)


def elementwise(name, x):
    return ok.prelu(x, 0.25) if name == "prelu" else getattr(ok, name)(x)


@dtypes
def test_elementwise_operators_match_their_definitions_and_keep_nan(dtype, device):
    assert len(ELEMENTWISE) == 25
    for name, definition in ELEMENTWISE.items():
        x = torch.linspace(*DOMAINS.get(name, (-4, 4)), 65).to(device, dtype)
        assert_close(elementwise(name, x), np.array([definition(v) for v in x.tolist()], float), dtype)
        assert elementwise(name, x * math.nan).isnan().all(), name
        assert elementwise(name, x[:0]).shape == (0,)
        assert elementwise(name, x[0]).shape == ()


def test_values_outside_a_domain_follow_ieee_without_a_warning(device):
    x = torch.tensor([-math.inf, -2, 1e-45, 1000], device=device)
    assert ok.step(x).tolist() == [0, 0, 1, 1]
    assert ok.log1p(x)[:2].isnan().all()
    assert ok.cosh(x)[3] == math.inf


@pytest.mark.parametrize(
    "shape", [(), (1,), (6,), (3, 1, 1), (3, 1, 6), (2, 1, 1, 6), (1, 1, 1, 1), (2, 3, 6, 6)]
)
def test_prelu_broadcasts_its_slopes(shape):
    alpha = normal(*shape, seed=1)
    assert_close(ok.prelu(X, alpha), np.where(wide(X) > 0, wide(X), wide(X) * wide(alpha)), X.dtype)


@dtypes
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_match_numpy_with_ties(name, dtype, device):
    x = normal(3, 4, 5).round().to(device, dtype)
    for axis in [None, 0, 1, -1] + ([] if name.startswith("arg") else [(0, 2)]):
        for keepdims in (False, True):
            actual, expected = (
                getattr(ok, name)(x, axis, keepdims),
                REDUCTIONS[name](wide(x), axis, keepdims=keepdims),
            )
            if name.startswith("arg"):
                np.testing.assert_array_equal(actual.cpu().numpy(), expected, strict=True)
            else:
                assert_close(actual, expected, dtype)


def test_reductions_at_the_edges():
    x = np.array([1, np.nan, 5, np.nan], np.float32)
    assert all(np.isnan(reduce(x)) for reduce in (ok.max, ok.min, ok.sum, ok.logsumexp))
    assert ok.argmax(x) == ok.argmin(x) == 1
    assert (ok.sum(x[:0]), ok.logsumexp(x[:0])) == (0, -np.inf)
    assert ok.argmax(np.zeros((0, 3)), 1).shape == ok.max(np.zeros((0, 3)), 1).shape == (0,)
    assert (ok.max(x[2]), ok.argmax(x[2])) == (5, 0)
    assert ok.logsumexp(np.full(2, 1000.0)) == pytest.approx(1000 + math.log(2))
    assert [ok.logsumexp(np.full(2, v)) for v in (np.inf, -np.inf)] == [np.inf, -np.inf]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_types_accumulate_in_float32(dtype):
    ones = torch.ones(1, 4096, 1, 1, dtype=dtype)
    image = ones.view(1, 1, 64, 64)
    assert ok.sum(ones) == ok.conv2d(ones, ones) == ok.matmul(ones.ravel(), ones.ravel()) == 4096
    assert (
        ok.avg_pool2d(image * 64, 64) == ok.avg_pool2d(image.view(1, 64, 64, 1) * 64, 64, layout="NHWC") == 64
    )


TENTH = float(np.float32(0.1))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("size", [(1080, 1920), (1, 2**20), (2**20, 1)])
def test_the_mean_of_a_huge_window_is_accurate(layout, size):
    x = np.full((1, *size, 3) if layout == "NHWC" else (1, 3, *size), 0.1, "f4")
    np.testing.assert_allclose(ok.avg_pool2d(x, size, layout=layout), TENTH, rtol=2e-6)


@pytest.mark.parametrize(
    ("view", "axis"),
    [(np.s_[:], None), (np.s_[:], 0), (np.s_[:], (0, 2)), (np.s_[:, :2, :2], None), (np.s_[::2, :2], (0, 1))],
)
def test_a_long_sum_is_accurate_however_it_lies_in_memory(view, axis, device):
    x = torch.full((2**18, 3, 3), 0.1, device=device)[view]
    np.testing.assert_allclose(wide(ok.sum(x, axis)), wide(x).sum(axis), rtol=2e-6)
    x[0] = 2.4  # Which leaves every other term of logsumexp near a tenth.
    np.testing.assert_allclose(wide(ok.logsumexp(x, axis)), np.log(np.exp(wide(x)).sum(axis)), rtol=2e-6)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_with_a_huge_kernel_is_accurate(layout, groups):
    x, filters = torch.full((1, 2, 260, 256), 0.1), torch.ones(2, 2 // groups, 260, 256)
    y = ok.conv2d(in_layout(x, layout), in_layout(filters, layout), groups=groups, layout=layout)
    np.testing.assert_allclose(y, TENTH * filters[0].numel(), rtol=2e-7)


def test_a_long_inner_product_is_accurate(device):
    a, b = torch.full((1, 2**20), 0.1, device=device), torch.ones(2**20, 4, device=device)
    for y in ok.matmul(a, b), ok.Matmul(b)(a):
        np.testing.assert_allclose(wide(y), TENTH * 2**20, rtol=2e-7 if device == "cpu" else 1e-3)


@pytest.mark.parametrize(("capability", "native"), [((7, 5), False), ((8, 0), True)])
def test_bfloat16_products_are_widened_on_gpus_before_ampere(capability, native, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    for dtype, expected in (torch.float16, True), (torch.bfloat16, native):
        b = SimpleNamespace(dtype=dtype, device=torch.device("cuda"), is_cpu=False, ndim=2)
        assert _products._working_dtype(b) is (dtype if expected else torch.float32)


@seeded
@given(data=st.data(), dtype=st.sampled_from(FLOATS), layout=st.sampled_from(["NCHW", "NHWC"]))
def test_pooling_matches_the_reference(data, dtype, layout):
    kernel = data.draw(st.tuples(st.integers(1, 10), st.integers(1, 4)))
    stride = data.draw(st.tuples(st.integers(1, 4), st.integers(1, 4)))
    padding = data.draw(
        st.sampled_from(["same", (0, 0, 0, 0)]) | st.tuples(*[st.integers(0, k - 1) for k in kernel * 2])
    )
    x = normal(2, 3, 11, 9, dtype=dtype)
    for operator, options, reduce in [
        (ok.max_pool2d, {}, np.max),
        (ok.min_pool2d, {}, np.min),
        (ok.avg_pool2d, {}, np.mean),
        (ok.avg_pool2d, {"count_padding": True}, lambda window, axes: window.sum(axes) / math.prod(kernel)),
    ]:
        y = operator(in_layout(x, layout), kernel, stride=stride, padding=padding, layout=layout, **options)
        assert_close(
            y.permute(0, 3, 1, 2) if layout == "NHWC" else y,
            pool(wide(x), kernel, stride, padding, reduce),
            dtype,
        )


@pytest.mark.parametrize("operator", [ok.max_pool2d, ok.min_pool2d, ok.avg_pool2d])
def test_pooling_strides_by_its_kernel_keeps_nan_and_takes_an_empty_batch(operator, device):
    x = torch.tensor([[[[1, math.nan, 3, 3], [1, 1, 3, 3]]]], device=device)
    np.testing.assert_array_equal(wide(operator(x, 2)), [[[[np.nan, 3]]]])
    assert operator(x[:0], 2, padding=1).shape == (0, 1, 2, 3)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("kernel", [3, 4, 8])
def test_pooling_over_long_rows_matches_the_reference(kernel, layout):
    x = normal(1, 2, 9, 1030)
    for operator, reduce in [(ok.max_pool2d, np.max), (ok.min_pool2d, np.min), (ok.avg_pool2d, np.mean)]:
        y = operator(in_layout(x, layout), kernel, padding=1, layout=layout)
        expected = pool(wide(x), (kernel,) * 2, (kernel,) * 2, (1,) * 4, reduce)
        assert_close(y.permute(0, 3, 1, 2) if layout == "NHWC" else y, expected, x.dtype)


def test_options_that_were_accepted_do_not_let_their_equals_through():
    ok.max_pool2d(X, (2, 1))
    for kernel in (2.0, 1), (2, True):
        with pytest.raises(ok.ArgumentError, match="kernel"):
            ok.max_pool2d(X, kernel)


@dtypes
@pytest.mark.parametrize(("layout", "many"), [("NCHW", 1000), ("NHWC", 1000), ("NHWC", 1)])
def test_batch_norm_matches_its_formula(dtype, layout, many, device, monkeypatch):
    monkeypatch.setattr("opkernels._normalization._MANY", many)
    x, vectors = X.to(device, dtype), [normal(3, seed=seed).abs().to(device, dtype) for seed in range(4)]
    mean, variance, scale, offset = (wide(v)[:, None, None] for v in vectors)
    expected = (wide(x) - mean) / np.sqrt(variance + 0.1) * scale + offset
    y = ok.batch_norm(in_layout(x, layout), *vectors, epsilon=0.1, layout=layout)
    assert_close(y.permute(0, 3, 1, 2) if layout == "NHWC" else y, expected, dtype)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("size", [2, 300])
@pytest.mark.parametrize("variance", [0, 1])
@pytest.mark.parametrize("few", [0, 64])
def test_batch_norm_is_accurate_far_from_zero(layout, size, variance, few, device, monkeypatch):
    monkeypatch.setattr("opkernels._normalization._FEW_CHANNELS", few)
    mean = torch.tensor([7700, 0, -1e6], device=device)
    steps = normal(1, 3, size, size).round().to(device)
    x = in_layout(steps + mean[:, None, None], layout)
    y = ok.batch_norm(x, mean, torch.full_like(mean, variance), layout=layout)
    assert_close(y, wide(in_layout(steps, layout)) / math.sqrt(variance + 1e-5), x.dtype)


@dtypes
def test_cross_entropy_clamps_at_the_smallest_normal_float32(dtype, device):
    p = torch.tensor([[0.25, 0.75], [0, 1], [0, 1], [math.nan, 1]], dtype=dtype, device=device)
    labels = torch.tensor([0, 0, 1, 0], dtype=torch.int32, device=device)
    assert_close(ok.cross_entropy(p, labels), np.array([2, 126, 0, np.nan]) * math.log(2), dtype)
    assert ok.cross_entropy(p[:0], labels[:0]).shape == (0,)


@dtypes
@pytest.mark.parametrize("through_numpy", [False, True])
def test_matmul_follows_numpys_rules(dtype, through_numpy, device, monkeypatch):
    monkeypatch.setattr("opkernels._cpu.Cpu.prefers_numpy_blas", through_numpy)
    large = (513, 520)
    for shapes in [
        ((3, 4), (4, 5)),
        ((4,), (4,)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((3, 0), (0, 2)),
        ((2, 3, 513), large),
        ((513,), large),
        ((0, 513), large),
    ]:
        a, b = (normal(*shape).round().to(device, dtype) for shape in shapes)
        expected, once, prepared = np.asarray(wide(a) @ wide(b)), ok.matmul(a, b), ok.Matmul(b)
        b.zero_()
        assert_close(once, expected, dtype)
        assert_close(prepared(a), expected, dtype)


OPERATORS = {
    "conv2d": lambda x: ok.conv2d(x, x[:, :, :3, :3]),
    "winograd": lambda x: ok.conv2d(x, x[:, :, :3, :3], algorithm="winograd"),
    "conv_transpose2d": lambda x: ok.conv_transpose2d(x[:, :2], x, stride=2),
    "matmul": lambda x: ok.matmul(x, x),
    "batch_norm": lambda x: ok.batch_norm(x, V, V),
    "max_pool2d": lambda x: ok.max_pool2d(x, 1),
    "avg_pool2d": lambda x: ok.avg_pool2d(x, 1),
    "prelu": lambda x: ok.prelu(x, x),
    "cross_entropy": lambda x: ok.cross_entropy(x[0, 0], np.arange(6)),
    **{name: getattr(ok, name) for name in ("tanh", "step", "argmax", "logsumexp")},
}


@pytest.mark.parametrize("name", OPERATORS)
def test_any_numpy_array_gives_a_fresh_one_and_is_left_alone(name):
    plain, operator = X.numpy().copy(), OPERATORS[name]
    expected = operator(X.clone()).numpy()
    unaligned = np.frombuffer(b"." + plain.tobytes(), np.float32, offset=1).reshape(plain.shape)
    read_only = np.frombuffer(plain.tobytes(), np.float32).reshape(plain.shape)
    backwards = plain[..., ::-1].copy()[..., ::-1]
    for x in [
        plain,
        read_only,
        unaligned,
        backwards,
        plain.repeat(2, 3)[..., ::2],
        np.asfortranarray(plain),
        plain.astype(">f4"),
    ]:
        y = operator(x)
        assert type(y) is np.ndarray
        assert y.flags.writeable
        assert not np.shares_memory(x, y)
        np.testing.assert_allclose(y, expected, atol=1e-4, strict=True)
        np.testing.assert_array_equal(x, X.numpy())


@pytest.mark.filterwarnings("error")
def test_broadcast_arrays_are_read_without_a_warning():
    for x in np.broadcast_to(np.ones(2), (3, 2)), np.broadcast_arrays(np.ones(2), np.ones((3, 2)))[0]:
        assert ok.sum(x) == 6


@pytest.mark.parametrize("name", OPERATORS)
def test_autocast_changes_nothing(name):
    with torch.autocast("cpu"):
        inside = OPERATORS[name](X)
    torch.testing.assert_close(inside, OPERATORS[name](X), atol=0, rtol=0)


@pytest.mark.parametrize("operator", [ok.max_pool2d, ok.min_pool2d, ok.avg_pool2d])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("padding", [0, (1, 0, 0, 1)])
def test_pooling_takes_a_single_image(operator, layout, padding):
    options = {"kernel": 2, "padding": padding, "layout": layout}
    assert torch.equal(operator(X[0], **options), operator(X, **options)[0])


@pytest.mark.parametrize("name", OPERATORS)
def test_a_tensor_that_needs_a_gradient_is_refused_by_name(name):
    with pytest.raises(ValueError, match=r"^(x|a|filters|probabilities): got a tensor that requires grad"):
        OPERATORS[name](X.clone().requires_grad_())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_parameter_is_taken_where_no_gradient_is_tracked(name, mode):
    parameter = torch.nn.Parameter(X.clone())
    with mode():
        y = OPERATORS[name](parameter)
    assert not y.requires_grad
    assert torch.equal(y, OPERATORS[name](X))


FILTERS = normal(4, 3, 3, 3)
ON_IMAGES = {
    "prepared": ok.Conv2d(FILTERS, algorithm="winograd"),
    "pinned": ok.Conv2d(FILTERS).pin(X.shape),
    "pointwise": ok.Conv2d(FILTERS[..., :1, :1], algorithm="pointwise"),
    "depthwise": lambda x: ok.depthwise_conv2d(x, FILTERS[:3, :1]),
    "min_pool2d": lambda x: ok.min_pool2d(x, (3, 2), 2, 1),
    "avg_pool2d": lambda x: ok.avg_pool2d(x, (3, 2), padding="same"),
    "prelu": lambda x: ok.prelu(x, V[:, None, None]),
    **{name: OPERATORS[name] for name in ("conv2d", "batch_norm", "tanh", "step")},
    "conv_transpose2d": lambda x: ok.conv_transpose2d(x, FILTERS[:3], stride=2),
}


@pytest.mark.parametrize("name", ON_IMAGES)
def test_a_channels_last_tensor_comes_back_channels_last(name):
    operator = ON_IMAGES[name]
    expected, y = operator(X), operator(X.contiguous(memory_format=torch.channels_last))
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert operator(X).is_contiguous()
    torch.testing.assert_close(y, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ok.exp([1.0]), "x: got a list"),
        (lambda: ok.exp(np.arange(3, dtype=np.int32)), "x: got dtype int32; expected float32 or"),
        (lambda: ok.exp(np.array(["a"])), "x: got dtype"),
        (lambda: ok.exp(np.ma.array([1.0])), "x: got a MaskedArray"),
        (lambda: ok.exp(X.to("meta")), "x: got device meta"),
        (lambda: ok.exp(X.to_sparse()), "x: got a sparse"),
        (lambda: ok.elu(X, "1"), "alpha: got '1'"),
        (lambda: ok.elu(X, 1e300), "alpha: got 1e"),
        (lambda: ok.leaky_relu(X, 10**400), "alpha: got 1000"),
        (lambda: ok.prelu(X, V), r"alpha: got shape \(3,\)"),
        (lambda: ok.sum(X, 4), "axis: got 4; expected an integer from -4 to 3"),
        (lambda: ok.sum(X, (0, -4)), "axis: .*different"),
        (lambda: ok.sum(X, keepdims=np.ones(2)), "keepdims: got"),
        (lambda: ok.argmax(X, (0, 1)), "axis: got"),
        (lambda: ok.max(X[:0]), "x: .*at least one element"),
        (lambda: ok.max_pool2d(X, 7), "x: got a height of 6"),
        (lambda: ok.max_pool2d(X, 2, padding=2), "padding: .*less than the kernel"),
        (lambda: ok.batch_norm(X, V, V[:2]), "variance: got shape"),
        (lambda: ok.batch_norm(X, V, V, epsilon=-1), "epsilon: got -1"),
        (lambda: ok.matmul(X, V), "a: .*last dimension of 3"),
        (lambda: ok.matmul(X, X[0, :2]), "a: .*broadcast"),
        (lambda: ok.matmul(X, X.double()), "b: got dtype float64"),
        (
            lambda: ok.cross_entropy(X[0, 0], torch.arange(6) + 1),
            "labels: got 6; expected a class from 0 to 5",
        ),
        (lambda: ok.cross_entropy(X[0, 0], torch.arange(6) - 1), "labels: got -1"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ok.ArgumentError, match=f"^{message}"):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_importing_starts_no_thread_and_no_cuda():
    program = (
        "import os, numpy, torch; before = os.listdir('/proc/self/task'); import opkernels;"
        "print(os.listdir('/proc/self/task') == before, torch.cuda.is_initialized())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
