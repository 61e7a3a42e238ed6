"""`optimize` gives the model's own answers, whatever the model does, and says what it changed."""

import copy
import pickle
import random
import weakref
from collections import OrderedDict

import pytest
import torch
import torch.nn.functional as F
from plain_reference import normal
from torch import nn

import opkernels as ok
from benchmarks._networks import NETWORKS, network

X, OTHER = normal(2, 8, 9, 10), normal(3, 8, 9, 10, seed=1)


class Net(nn.Module):
    """Two convolutions, a batch norm and an activation, joined by `body`."""

    def __init__(self, body, **layers):
        super().__init__()
        self.body, self.calls, self.kept = body, 0, []
        self.register_buffer("total", torch.zeros(()))
        usual = {"a": nn.Conv2d(8, 8, 3, padding=1), "b": nn.Conv2d(8, 8, 1), "norm": nn.BatchNorm2d(8)}
        for name, layer in (usual | {"act": nn.ReLU(inplace=True)} | layers).items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.body(self, x)

    def block(self, x):
        return self.act(self.norm(self.a(x)))


def ready(model):
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5 if "running_var" in name else -0.5, 0.6, generator=generator)
    return model.eval()


def assert_same(fast, model, *inputs, tolerance=1e-4):
    for x in inputs or (X, OTHER, X.contiguous(memory_format=torch.channels_last)):
        random.seed(0), torch.manual_seed(0)
        actual = fast(x.clone())
        random.seed(0), torch.manual_seed(0)
        with torch.no_grad():
            expected = model(x.clone())
        assert type(actual) is type(expected)
        torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance, check_stride=True)


def torch_calls(model, x):
    """The convolutions and batch norms that torch's own modules run."""
    calls = []
    with pytest.MonkeyPatch.context() as patch:
        for name in "conv2d", "conv_transpose2d", "batch_norm":
            original = getattr(F, name)
            patch.setattr(F, name, lambda *a, f=original, n=name, **k: calls.append(n) or f(*a, **k))
        model(x)
    return calls


@pytest.mark.parametrize("name", NETWORKS)
def test_a_whole_network_gives_the_same_scores_without_torchs_convolutions(name):
    model, x = network(name), normal(1, 3, 64, 64)
    fast, expected = ok.optimize(model), model(x)
    assert (fast(x) - expected).abs().max() < 1e-4 * expected.abs().max()
    assert torch_calls(fast, x) == []
    assert len(torch_calls(model, x)) >= 16


def test_the_original_is_left_alone_and_shares_nothing():
    model = ready(Net(Net.block))
    state, attributes = copy.deepcopy(model.state_dict()), set(vars(model))
    fast = ok.optimize(model)
    assert type(fast) is Net
    torch.testing.assert_close(fast.state_dict(), state, atol=0, rtol=0)
    for tensor in fast.state_dict().values():
        tensor.zero_()
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)
    assert set(vars(model)) == attributes
    assert all(each.requires_grad for each in model.parameters())


@pytest.mark.parametrize(
    "conv",
    [
        nn.Conv2d(8, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2, bias=False),
        nn.Conv2d(8, 6, 4, padding="same"),
        nn.ConvTranspose2d(8, 6, 3, 2, 1, 1, groups=2),
        nn.ConvTranspose2d(8, 6, 3),
    ],
    ids=lambda each: getattr(each, "__name__", None) or repr(each),
)
@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(torch.float32, 1e-4), (torch.float64, 1e-12), (torch.bfloat16, 0.06)],
    ids=lambda each: getattr(each, "__name__", None) or repr(each),
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_batch_norm_is_folded_into_any_convolution(conv, dtype, tolerance):
    model = ready(nn.Sequential(copy.deepcopy(conv), nn.BatchNorm2d(6, 0.1, affine=conv.groups > 1))).to(
        dtype
    )
    fast = ok.optimize(model)
    assert fast.optimization_summary == "0: replaced, with 1 folded in"
    assert_same(fast, model, X.to(dtype), X[:0].to(dtype), tolerance=tolerance)
    assert torch_calls(fast, X.to(dtype)) == []


def test_a_gain_that_would_overflow_float16_filters_is_applied_afterwards():
    model = nn.Sequential(nn.Conv2d(1, 1, 1, bias=False), nn.BatchNorm2d(1, 1e-6)).eval().half()
    model[0].weight.data.fill_(1000), model[1].running_var.zero_()
    assert_same(ok.optimize(model), model, torch.full((1, 1, 2, 2), 1e-3).half(), tolerance=1e-3)


@pytest.mark.parametrize(
    "activation",
    [nn.ReLU6(), nn.LeakyReLU(0.3), nn.SiLU(), nn.Hardtanh(-0.2, 0.1), nn.Sigmoid(), torch.relu, F.hardswish],
    ids=lambda each: getattr(each, "__name__", None) or repr(each),
)
def test_activations_are_folded(activation):
    layers = {"act": activation} if isinstance(activation, nn.Module) else {}
    model = ready(Net(lambda m, x: (m.act if layers else activation)(m.a(x)), **layers))
    fast = ok.optimize(model)
    assert (
        f"a: replaced, with {'act' if layers else activation.__name__} folded in" in fast.optimization_summary
    )
    assert_same(fast, model, X, X[0])


def residual(m, x):
    y = m.block(x)
    y += x
    return m.act(y)


def changed_through_another_name(m, x):
    y = m.a(x)
    z = m.act(y)
    z += 1
    z.clamp_(max=1.2)
    return y * m.b(y)


def input_changed_between_a_convolution_and_its_norm(m, x):
    y = m.a(x)
    x *= 2
    return m.norm(y) + x


def pixels_last(x):
    return x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def size_changed_in_place(m, x):
    height = grown = x.size(2)
    grown += 1
    return m.block(x) * height + grown


def buffer_changed_in_place(m, x):
    m.total.add_(1)
    return m.block(x) + m.total


@pytest.mark.parametrize(
    "body",
    [
        residual,
        changed_through_another_name,
        input_changed_between_a_convolution_and_its_norm,
        size_changed_in_place,
        buffer_changed_in_place,
        lambda m, x: m.norm(y := m.a(x)) + y,
        lambda m, x: m.block(x) + m.a(x) + m.norm(m.b(x)),
        lambda m, x: F.max_pool2d(m.block(x.contiguous()), 2).view(x.size(0), -1),
        lambda m, x: {"both": [torch.cat([y := m.block(x), m.b(y)], 1), y]},
        lambda m, x: F.conv2d(m.block(x), m.a.weight) * m.norm.running_var.sum(),
        lambda m, x: F.leaky_relu(m.a(x), 0.4),
        lambda m, x: m.a(pixels_last(x)[:, :, 1:]).permute(0, 2, 3, 1).view(-1, 8),
        lambda m, x: (pixels_last(x) + m.a(x)).permute(0, 2, 3, 1).view(-1, 8),
        lambda m, x: torch.cat([m.a(pixels_last(x)), m.b(x.contiguous())], 1).view(x.size(0), -1),
    ],
)
def test_a_traced_forward_keeps_its_meaning(body):
    model = ready(Net(body))
    fast = ok.optimize(model)
    assert "a: replaced" in fast.optimization_summary
    assert "not traced" not in fast.optimization_summary
    assert_same(fast, model)


def test_activations_stay_channels_last_between_layers(monkeypatch):
    fast, seen = ok.optimize(ready(Net(lambda m, x: m.b(F.max_pool2d(residual(m, x), 2))))), []
    call = ok.Conv2d.__call__
    monkeypatch.setattr(
        "opkernels.model.layer.to_nhwc", lambda x: seen.append("copy") or x.permute(0, 2, 3, 1).contiguous()
    )
    monkeypatch.setattr(ok.Conv2d, "__call__", lambda self, x: seen.append(x.stride(1)) or call(self, x))
    assert fast(X).is_contiguous()
    assert seen == ["copy", 1, 1]


@pytest.mark.parametrize("body", [Net.block, lambda m, x: m.a(x) if x.sum() else x])
def test_a_channels_last_model_returns_channels_last(body):
    model = ready(Net(body)).to(memory_format=torch.channels_last)
    assert_same(ok.optimize(model), model)


def counts_calls(m, x):
    m.calls += 1
    return m.block(x) * m.calls


def keeps_features(m, x):
    m.kept.append(m.block(x))
    return m.kept[0]


def catches_errors(m, x):
    try:
        return m.block(x) if x.sum() else x
    except Exception:
        return m.b(x)


def sets_data(m, x):
    y = m.block(x)
    y.data = y * 2
    return y


def autocasts(m, x):
    y = m.block(x)
    with torch.autocast("cpu"):
        return y @ y.mT


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda m, x: m.block(x) if x.size(0) > 2 else m.a(x), "control flow depends on a tensor"),
        (lambda m, x: m.block(x) if isinstance(x, torch.Tensor) else m.b(x), "asks for the type"),
        (lambda m, x: m.block(x) if torch.is_tensor(x) else m.b(x), "asks for the type"),
        (lambda m, x: m.block(x) + torch.randn(10), "tensor that is not an input"),
        (lambda m, x: m.block(x) * random.random(), "random numbers"),
        (lambda m, x: OrderedDict(y=m.block(x)), "OrderedDict"),
        (counts_calls, "changes an attribute"),
        (keeps_features, "changes an attribute"),
        (catches_errors, "control flow"),
        (sets_data, "sets a tensor's data"),
        (autocasts, "autocast"),
    ],
)
def test_a_forward_that_a_graph_would_change_stays_python(body, reason):
    model = ready(Net(body))
    fast = ok.optimize(model)
    first, *others = fast.optimization_summary.splitlines()
    assert first.startswith("the model: forward not traced, because ")
    assert reason in first
    assert others == ["a: replaced", "b: replaced"]
    assert_same(fast, model, tolerance=0.02 if body is autocasts else 1e-4)
    assert "conv2d" not in torch_calls(fast, X)


def test_blocks_of_an_untraced_forward_are_folded_and_can_still_be_taken_apart():
    def body(m, x):
        return m.stack(x) + m.stack[0](x) + m.stack[:2](x) if x.sum() else x

    model = ready(Net(body, stack=nn.Sequential(nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8), nn.ReLU())))
    fast = ok.optimize(model)
    assert "stack.0: replaced, with 1 and 2 folded in" in fast.optimization_summary
    assert_same(fast, model)


def test_what_we_cannot_take_stays_torchs_and_the_summary_says_why():
    hooked, plain = nn.Conv2d(8, 8, 1), nn.Conv2d(8, 8, 1)
    hooked.register_forward_hook(lambda module, inputs, y: y + 1)
    layers = [nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"), hooked, nn.BatchNorm2d(8)]
    layers += [nn.utils.parametrizations.weight_norm(nn.Conv2d(8, 8, 1)), plain]
    layers += [nn.BatchNorm2d(8, track_running_stats=False), nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8)]
    model = ready(nn.Sequential(*layers))
    fast = ok.optimize(model)
    assert sorted(fast.optimization_summary.splitlines()) == [
        "0: kept, because its padding_mode is 'reflect'",
        "1: kept, because it has a hook or a forward of its own",
        "3: kept, because its class is ParametrizedConv2d",
        "4: replaced",
        "6: replaced, with 7 folded in",
    ]
    assert_same(fast, model)


class WithOptions(Net):
    def forward(self, x, skip, gain=None):
        y = self.block(x) if skip is None else self.block(x) + skip
        return y if gain is None else y * gain


@torch.no_grad()
def test_arguments_that_the_graph_was_not_made_for_reach_the_models_own_forward():
    model = ready(WithOptions(None))
    fast = ok.optimize(model)
    for arguments, options in [((X, X), {}), ((X,), {"skip": X}), ((X, None), {}), ((X, X), {"gain": 3})]:
        torch.testing.assert_close(fast(*arguments, **options), model(*arguments, **options))
    assert torch_calls(lambda x: fast(skip=x, x=x), X) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.load_state_dict({name: each * 2 for name, each in m.state_dict().items()}),
        lambda m: m.norm.running_mean.add_(1),
        lambda m: m.double(),
        lambda m: m.train(),
        lambda m: m.norm.train(),
        lambda m: m.a.register_forward_hook(lambda module, inputs, y: -y),
        lambda m: setattr(m, "act", nn.Tanh().eval()),
        lambda m: setattr(m.a, "stride", (2, 2)),
        lambda m: setattr(m.norm, "eps", 0.5),
        lambda m: setattr(m.act, "negative_slope", 0.5),
        lambda m: setattr(m.a, "padding_mode", "reflect"),
        lambda m: m.norm._buffers.update(running_mean=None, running_var=None),
    ],
)
def test_later_changes_to_the_layers_take_effect(change):
    model = ready(Net(Net.block, act=nn.LeakyReLU()))
    fast = ok.optimize(model)
    fast(X)
    change(model), change(fast)
    assert_same(fast, model, X.to(model.a.weight.dtype))


def test_new_weights_are_not_mistaken_for_freed_ones_at_the_same_address():
    fast = ok.optimize(nn.Conv2d(8, 8, 1, bias=False).eval())
    # Like an allocator, hand out the first block that no tensor uses.
    blocks, users = torch.zeros(3, 8, 8, 1, 1).numpy(), weakref.WeakValueDictionary()
    for value in range(1, 6):
        free = min({0, 1, 2} - set(users))
        users[free] = block = blocks[free]
        block[...] = value
        fast.weight = nn.Parameter(torch.from_numpy(block), requires_grad=False)
        if value % 2:
            assert fast(torch.ones(1, 8, 1, 1)).unique() == 8 * value


@torch.inference_mode()
def test_weights_converted_in_inference_mode_can_be_loaded_again():
    model = ready(Net(Net.block))
    fast = copy.deepcopy(ok.optimize(model)).double()
    fast(X.double())
    doubled = {name: each * 2 for name, each in model.state_dict().items()}
    model.double().load_state_dict(doubled), fast.load_state_dict(doubled)
    assert_same(fast, model, X.double())


def test_an_option_of_one_number_in_a_tuple_is_for_both_axes():
    model = ready(Net(Net.block, a=nn.Conv2d(8, 8, 3, stride=(2,), padding=(1,), dilation=(1,))))
    assert_same(ok.optimize(model), model)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m[0].register_forward_hook(lambda module, inputs, y: -y),
        lambda m: m[0].register_forward_pre_hook(lambda module, inputs: -inputs[0]),
        lambda m: m[1].train(),
        lambda m: setattr(m[0], "forward", torch.neg),
        lambda m: m[0].append(nn.Tanh()),
        lambda m: m.append(nn.Tanh()),
        lambda m: m.pop(1),
        lambda m: m.add_module("1", nn.Identity()),
    ],
)
def test_later_changes_to_a_block_that_the_graph_runs_through_take_effect(change):
    model = ready(nn.Sequential(nn.Sequential(nn.Conv2d(8, 8, 1)), Net(lambda m, x: m.a(x) + m.training)))
    fast = ok.optimize(model)
    change(model), change(fast)
    assert_same(fast, model, X)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), ok.optimize]
)
@pytest.mark.parametrize("model", [Net(Net.block), nn.Conv2d(8, 8, 3)], ids=["graph", "convolution"])
def test_a_copy_is_still_optimized(clone, model):
    with torch.inference_mode():
        fast = ok.optimize(ready(model))
        fast(X)
    other = clone(fast)
    next(fast.parameters()).zero_()
    assert_same(other, model)
    assert torch_calls(other, X) == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "trace",
    [
        lambda fast: torch.export.export(fast, (X,), dynamic_shapes={"x": None}).module(),
        lambda fast: torch.jit.trace(fast, X),
        lambda fast: torch.compile(fast, backend="eager", fullgraph=True),
        torch.fx.symbolic_trace,
    ],
)
def test_an_optimized_model_can_be_traced(trace):
    model = ready(Net(residual))
    fast = ok.optimize(model)
    assert_same(trace(fast), model, OTHER[:2])
    assert_same(fast, model)


def test_gradients_and_autocast_are_left_to_torch():
    model = ready(Net(Net.block))
    fast, x = ok.optimize(model), X.clone().requires_grad_()
    torch.testing.assert_close(*(torch.autograd.grad(each(x).sum(), x) for each in (fast, model)))
    with torch.autocast("cpu"):
        assert_same(fast, model, X)


def test_a_bad_model_is_named():
    with pytest.raises(ok.ArgumentError, match=r"^model: got a function; expected a torch.nn.Module"):
        ok.optimize(residual)
    model = ready(Net(residual))
    model.norm.train()
    with pytest.raises(ok.ArgumentError, match=r"^model: got norm in training mode.*model.eval\(\)"):
        ok.optimize(model)
    model.eval().kept = [model.a(X)]
    with pytest.raises(ok.ArgumentError, match=r"^model: got one that cannot be copied"):
        ok.optimize(model)
