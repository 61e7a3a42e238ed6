"""Under torch's tracers every operator is right or refuses, and is unharmed afterwards."""

import gc
import io
import weakref

import pytest
import torch
from plain_reference import normal
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import opkernels as ok
from opkernels import _tracing
from opkernels.conv.algorithms import ALGORITHMS

pytestmark = pytest.mark.filterwarnings(
    "error::torch.jit.TracerWarning", "ignore:torch.from_numpy results", "ignore::DeprecationWarning"
)

X, OTHER = normal(2, 8, 10, 10), normal(2, 8, 10, 10, seed=1)
W, V = normal(8, 8, 3, 3, seed=2), normal(8, seed=3).abs()
RULES = ok.Quantization(6, 1, signal_bias=3)


class EveryKind(torch.nn.Module):
    def __init__(self, pinned=True):
        super().__init__()
        self.prepared = [
            ok.Conv2d(W, V, padding="same", algorithm="winograd"),
            ok.Conv2d(W, stride=2, algorithm="im2col"),
            ok.ConvTranspose2d(W, V, stride=2, output_padding=1),
            *[ok.Conv2d(W, padding=(0, 1, 2, 0)).pin(X.shape)] * pinned,
        ]
        self.nhwc = ok.Conv2d(W.permute(0, 2, 3, 1), layout="NHWC", algorithm="winograd2")
        self.int8 = ok.Conv2d((W * 9).char(), quantization=RULES)
        self.matmul = ok.Matmul(W[0].flatten(1))
        self.filters, self.vector, self.array = W, V, V.numpy()

    def forward(self, x):
        pixels, v = x.permute(0, 2, 3, 1), self.vector
        return (
            *(each(x) for each in self.prepared),
            self.nhwc(pixels),
            self.int8((x * 9).char()),
            self.matmul(pixels),
            ok.conv2d(x[0], filters=self.filters, algorithm="winograd"),
            ok.depthwise_conv2d(x, self.filters[:, :1], v, 2),
            ok.matmul(pixels, v),
            ok.batch_norm(x, self.array, v, offset=v),
            ok.max_pool2d(x, 3, 2, "same"),
            ok.avg_pool2d(pixels, (2, 3), layout="NHWC"),
            ok.tanh(x),
            ok.elu(x=x, alpha=0.5),
            ok.prelu(x, v[:, None, None]),
            ok.argmax(x, 1),
            ok.logsumexp(x, (0, -1), keepdims=True),
            ok.cross_entropy(x[0, 0].abs(), ok.argmin(x[0, 1], 1)),
        )


def compiled(module, x):
    torch.compiler.reset()
    graph = torch.compile(module, backend="aot_eager", fullgraph=True)
    graph(x)
    return graph


TRACERS = {
    "export": lambda module, x: torch.export.export(module, (x,)).module(),
    "jit.trace": lambda module, x: torch.jit.trace(module, x, check_trace=False),
    "make_fx": lambda module, x: make_fx(module)(x),
    "functionalize": lambda module, x: torch.func.functionalize(module),
    "compile": compiled,
}


def assert_same(actual, expected):
    torch.testing.assert_close(tuple(actual), tuple(expected), atol=1e-3, rtol=0)


def test_every_function_is_an_operator_that_tracers_record():
    assert set(_tracing._operators) == {name for name in ok.__all__ if name.islower()} - {"optimize"}


@pytest.mark.parametrize("called_before", [False, True])
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_graph_follows_its_input_and_leaves_the_operators_unharmed(tracer, called_before):
    module, expected = EveryKind(), EveryKind()(OTHER)
    if called_before:
        module(X)
    assert_same(TRACERS[tracer](module, X)(OTHER), expected)
    assert_same(module(OTHER), expected)


@pytest.mark.parametrize("format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_fake_results_have_the_shapes_dtypes_and_strides_of_real_ones(format):
    module, x = EveryKind(), X.contiguous(memory_format=format)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        fakes = module(mode.from_tensor(x))
    for fake, real in zip(fakes, module(x), strict=True):
        assert (fake.shape, fake.dtype) == (real.shape, real.dtype)
        assert all(a == b or n == 1 for a, b, n in zip(fake.stride(), real.stride(), real.shape, strict=True))


def test_a_graph_takes_other_sizes():
    module, larger, auto = EveryKind(pinned=False), normal(3, 8, 13, 16), torch.export.Dim.DYNAMIC
    exported = torch.export.export(module, (X,), dynamic_shapes=[{0: auto, 2: auto, 3: auto}])
    for graph in exported.module(), TRACERS["jit.trace"](module, X):
        assert_same(graph(larger), module(larger))


def test_a_saved_graph_outlives_its_operators():
    module, file = EveryKind(), io.BytesIO()
    expected, conv = module(OTHER), weakref.ref(module.nhwc)
    torch.jit.save(TRACERS["jit.trace"](module, X), file)
    del module
    gc.collect()
    assert conv() is None
    assert_same(torch.jit.load(io.BytesIO(file.getvalue()))(OTHER), expected)


def test_a_graph_uses_the_filters_that_were_prepared(monkeypatch):
    conv = ok.Conv2d(W, algorithm="winograd")
    graph, expected = make_fx(lambda x: conv(x))(X), conv(OTHER)
    monkeypatch.delattr(ALGORITHMS["winograd"], "_filters")
    assert torch.equal(graph(OTHER), expected)


CONV = ok.Conv2d(W)


@pytest.mark.parametrize(
    "prepare", [ok.Conv2d, ok.Matmul, lambda w: CONV.pin(X.shape), lambda w: CONV.explain(X.shape)]
)
def test_preparing_under_a_tracer_is_refused(prepare):
    for trace in TRACERS["jit.trace"], TRACERS["make_fx"]:
        with pytest.raises(RuntimeError, match="Prepare the operator beforehand"):
            trace(lambda w: prepare(w), W)


def test_compile_prepares_outside_its_graph():
    def convolve(x, w):
        return ok.Conv2d(w * 2, algorithm="winograd").pin(X.shape)(x) + 1

    graph = torch.compile(convolve, backend="eager")
    for x, w in (X, W), (OTHER, -W):
        assert_same(graph(x, w), convolve(x, w))


def test_what_a_graph_cannot_hold_is_refused():
    with pytest.raises(ok.ArgumentError, match="expected a constant"):
        torch.jit.trace(lambda x: ok.avg_pool2d(x, x.shape[2:]), X)
    with pytest.raises(ok.ArgumentError, match="requires grad"):
        make_fx(lambda x: ok.relu(x))(X.clone().requires_grad_())
    for x in FakeTensorMode().from_tensor(X), X.to("meta"):
        with pytest.raises(ok.ArgumentError, match=r"^x: got (a fake tensor|device meta)"):
            CONV(x)


def test_strict_export_refuses_a_numpy_array():
    with pytest.raises(Exception, match="a numpy array; expected a tensor"):
        torch.export.export(EveryKind(), (X,), strict=True)


def test_a_mode_that_only_watches_is_not_a_tracer():
    with FlopCounterMode(display=False) as counter:
        ok.Conv2d(W, algorithm="direct")(X)
    assert counter.get_total_flops() == 2 * W.numel() * 2 * 8 * 8


def test_vmap_takes_a_batch_along_any_axis():
    x, filters = normal(2, 3, 4, 6, 6), normal(4, 4, 3, 3)
    for call in lambda each: ok.conv2d(each, filters), lambda each: ok.max_pool2d(each, 2):
        torch.testing.assert_close(torch.vmap(call, 1)(x), torch.stack([call(each) for each in x.unbind(1)]))
