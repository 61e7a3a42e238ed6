"""Rewrites a captured graph: convolutions become our layers, and activations stay channels-last between them."""

import operator
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn

from opkernels._layouts import to_nchw
from opkernels.model.capture import augmented, is_customised
from opkernels.model.layer import (
    Activation,
    Conv,
    Layer,
    can_fold,
    looks_channels_last,
    refusal,
    returns_channels_last,
)

# A node's kind is its module's class, its function, or its method's name.
_WITH_INPLACE_OPTION = {
    *(nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.SELU, nn.SiLU, nn.Mish),
    *(nn.Hardswish, nn.Hardsigmoid, nn.Hardtanh),
    *(F.relu, F.relu6, F.leaky_relu, F.elu, F.selu, F.silu, F.mish, F.hardswish, F.hardsigmoid, F.hardtanh),
}
_IN_PLACE_FORMS: dict[object, Activation] = {
    **dict.fromkeys([torch.relu, torch.relu_, "relu", "relu_"], torch.relu_),
    **dict.fromkeys([nn.Sigmoid, torch.sigmoid, "sigmoid"], torch.sigmoid_),
    **dict.fromkeys([nn.Tanh, torch.tanh, "tanh"], torch.tanh_),
}
_MAY_RETURN_INPUT = {
    *_WITH_INPLACE_OPTION,
    *_IN_PLACE_FORMS,
    *(nn.Identity, nn.Dropout, nn.Dropout2d, augmented, "add_", "mul_"),
}
_ARITHMETIC = {operator.add, operator.sub, operator.mul, torch.add, torch.mul}
_ANY_FORMAT = _MAY_RETURN_INPUT | {
    *(Layer, nn.Conv2d, nn.ConvTranspose2d, nn.BatchNorm2d, nn.GELU, F.gelu, nn.PReLU),
    *(nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, F.max_pool2d, F.avg_pool2d, F.adaptive_avg_pool2d),
    *(nn.Upsample, F.interpolate, torch.cat, *_ARITHMETIC),
}
"""These take a channels-last tensor and may return one. Others, such as `view`, may need the model's own format."""


def _kind(node: fx.Node, root: nn.Module) -> object:
    if node.op == "call_module":
        module = root.get_submodule(str(node.target))
        return None if is_customised(module) or getattr(module, "return_indices", False) else type(module)
    if node.op not in ("call_function", "call_method") or "out" in node.kwargs:
        return None
    return Layer if isinstance(node.target, Layer) else node.target


def _module(node: fx.Node | None, root: nn.Module) -> nn.Module | None:
    """The module that `node` calls with one argument."""
    if node and node.op == "call_module" and len(node.args) == 1 and not node.kwargs:
        return root.get_submodule(str(node.target))
    return None


def _only_user(node: fx.Node) -> fx.Node | None:
    user = next(iter(node.users)) if len(node.users) == 1 else None
    return user if user and user.args == (node,) and user.all_input_nodes == [node] else None


class _InPlace(NamedTuple):
    """An activation module as its forward sees it: with its current options, but in place."""

    module: nn.Module
    inplace: bool = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


def _in_place(node: fx.Node, root: nn.Module) -> Activation | None:
    """If `node` is an activation, a call that applies it in place."""
    kind = _kind(node, root)
    if kind not in _WITH_INPLACE_OPTION:
        return _IN_PLACE_FORMS.get(kind)
    if callable(node.target):
        return partial(node.target, **{**node.kwargs, "inplace": True})
    module = root.get_submodule(node.target)
    return partial(type(module).forward, _InPlace(module))


def _label(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target))


def fuse(graph: fx.Graph, root: nn.Module) -> dict[str, list[str]]:
    """Replace each convolution that we take. Return, by its name, the names of what was folded into it."""
    fused: dict[str, list[str]] = {}
    for node in list(graph.nodes):
        conv = _module(node, root)
        if not isinstance(conv, Conv) or refusal(conv):
            continue
        chain, activation = [node], None
        if (user := _only_user(node)) and can_fold(_module(user, root), conv):
            chain.append(user)
        if (user := _only_user(chain[-1])) and (activation := _in_place(user, root)):
            chain.append(user)
        names = [str(each.target) for each in chain if each.op == "call_module"]
        layer = Layer(tuple(map(root.get_submodule, names)), activation, in_graph=True)
        with graph.inserting_before(node):
            modules = [graph.create_node("get_attr", name) for name in names]
            chain[-1].replace_all_uses_with(graph.call_function(layer, (node.args[0], *modules)))
        fused.setdefault(names[0], []).extend(map(_label, chain[1:]))
        for each in reversed(chain):
            graph.erase_node(each)
    return fused


def in_own_format(y: object, channels_last: bool) -> object:
    """Give `y` the memory format that it has in the original model."""
    if channels_last or not isinstance(y, Tensor) or y.is_contiguous():
        return y
    return to_nchw(y.permute(0, 2, 3, 1)) if y.ndim == 4 else y.contiguous()


def all_channels_last(*parts: object) -> bool:
    """Whether the original's `cat` is channels-last. A part is the answer for one of our values, or the model's own."""
    return all(looks_channels_last(each) if isinstance(each, Tensor) else each is not False for each in parts)


def follows_first(first: object, otherwise: bool) -> bool:
    """Whether the original's arithmetic is channels-last. Its first operand decides, unless that is broadcast."""
    whole = (
        isinstance(first, Tensor) and first.ndim == 4 and first.shape[1] > 1 < first.shape[2] * first.shape[3]
    )
    return looks_channels_last(first) if whole else otherwise


def _asks_only_for_size(node: fx.Node) -> bool:
    if node.target is getattr:
        return node.args[1] in ("shape", "ndim", "dtype", "device")
    return node.op == "call_method" and node.target in ("size", "dim")


def restore_formats(graph: fx.Graph, root: nn.Module) -> None:
    """Convert each channels-last value back before it reaches an operation that may need the model's own format."""
    kinds = {node: _kind(node, root) for node in graph.nodes}

    def aliases(user: fx.Node, node: fx.Node) -> bool:
        return kinds[user] in _MAY_RETURN_INPUT and user.all_input_nodes[0] is node

    # A value is converted where it is made, so that all its names still refer to one tensor.
    needed: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        for user in node.users:
            agnostic = kinds[user] in _ANY_FORMAT or _asks_only_for_size(user)
            if not agnostic or (user in needed and aliases(user, node)):
                needed.add(node)

    # For each value that may be channels-last, the node that says whether the original's is too.
    own_format: dict[fx.Node, fx.Node] = {}
    for node, kind in kinds.items():
        inputs = node.all_input_nodes[: 1 if kind in _MAY_RETURN_INPUT else None]
        answer = next((own_format[each] for each in inputs if each in own_format), None)
        if answer is None and kind is Layer:
            with graph.inserting_before(node):
                answer = graph.call_function(returns_channels_last, node.args[:2])
        if answer is None or kind not in _ANY_FORMAT:
            continue
        with graph.inserting_before(node):
            if kind is torch.cat:
                answers = [own_format.get(each, each) for each in inputs]
                answer = graph.call_function(all_channels_last, tuple(answers))
            elif kind in _ARITHMETIC and inputs[0] not in own_format:
                answer = graph.call_function(follows_first, (inputs[0], answer))
        if node not in needed:
            own_format[node] = answer
            continue
        with graph.inserting_after(node):
            restored = graph.call_function(in_own_format)
        node.replace_all_uses_with(restored)
        restored.args = node, answer
