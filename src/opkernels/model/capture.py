"""A module's forward as a torch.fx graph, but only if the graph does all that the Python did.

torch.fx silently drops or freezes whatever does not pass through its stand-in values. Each check here turns one such
case into a refusal.
"""

import builtins
import copy
import inspect
import operator
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, fx, nn

_AUGMENTED = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"


class Untraceable(Exception):
    """The message says why, as a clause."""


def is_customised(module: nn.Module) -> bool:
    """Whether a call does more than its class's forward."""
    return bool(module._forward_hooks or module._forward_pre_hooks) or "forward" in vars(module)


def required_parameters(module: nn.Module) -> list[str]:
    """The inputs of a captured graph. The other parameters of forward keep their defaults."""
    _, *parameters = inspect.signature(type(module).forward).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]


def augmented(target: Any, value: Any, name: str) -> Any:
    """`target += value` and its like, which torch.fx would record as leaving the target unchanged."""
    return getattr(operator, f"i{name}")(target, value)


class _Value(fx.Proxy):
    def __getattr__(self, name: str) -> Any:
        return _Attribute(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in ("tracer", "node", "root", "attr", "_node"):
            raise Untraceable(f"it sets a tensor's {name}")
        super().__setattr__(name, value)


class _Attribute(fx.proxy.Attribute, _Value):
    pass


def _recorder(name: str) -> Callable[[_Value, object], fx.Proxy]:
    return lambda self, value: self.tracer.create_proxy("call_function", augmented, (self, value, name), {})


for _name in _AUGMENTED.split():
    setattr(_Value, f"__i{_name}__", _recorder(_name))


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def __init__(self, inlines: bool) -> None:
        super().__init__()
        self._inlines = inlines
        self.refusal: str | None = None

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = reason  # The forward may catch the exception and go on.
        raise Untraceable(reason)

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Value(node, self)

    def to_bool(self, obj: fx.Proxy) -> bool:
        self.refuse("its control flow depends on a tensor")

    def create_args_for_root(self, root_fn: Any, is_module: bool, concrete_args: Any = None) -> Any:
        inputs = [self.create_proxy("placeholder", name, (), {}) for name in required_parameters(self.root)]
        return root_fn, [self.root, *inputs]

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        if self._inlines and is_customised(m):
            self.refuse(f"{module_qualified_name} has a hook or a forward of its own")
        return not self._inlines or super().is_leaf_module(m, module_qualified_name)

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, Tensor) and not isinstance(a, nn.Parameter):
            self.refuse("it uses a tensor that is not an input, a parameter or a buffer")
        plain = type(a) in (dict, list, tuple, torch.Size) or hasattr(type(a), "_fields")
        if isinstance(a, dict | list | tuple) and not plain:
            self.refuse(f"it uses a container of type {type(a).__name__}")
        return super().create_arg(a)

    def create_node(self, *arguments: Any, **options: Any) -> fx.Node:
        if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            self.refuse("it turns on autocast or gradients")
        node = super().create_node(*arguments, **options)
        node.type = None
        return node


@contextmanager
def _watching_isinstance(tracer: _Tracer) -> Iterator[None]:
    """A stand-in is no Tensor, so a forward that asks would take the wrong branch."""
    original = builtins.isinstance

    def watched(value: object, kinds: Any) -> bool:
        if type(value) in (_Value, _Attribute):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if not caller.startswith(("torch.", __name__)):
                tracer.refuse("it asks for the type of a value")
        return original(value, kinds)

    builtins.isinstance = watched
    try:
        yield
    finally:
        builtins.isinstance = original


def _attributes(module: nn.Module) -> list[object]:
    """Every attribute of every submodule, and what the containers among them hold."""
    found: list[object] = []
    for value in (value for each in module.modules() for value in vars(each).values()):
        held = value.values() if isinstance(value, dict) else value if isinstance(value, list | set) else ()
        found += [value, *held]
    return found


def _random_state() -> object:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def capture(module: nn.Module, inlines: bool = True) -> fx.Graph:
    """Trace `module`, or raise `Untraceable`. Without `inlines`, every child is one call."""
    if "forward" in vars(module):
        raise Untraceable("it has a forward of its own")
    # A forward that fails may leave stand-ins in its module, so a copy is traced. The copy shares the weights.
    twin = copy.deepcopy(module, {id(each): each for each in (*module.parameters(), *module.buffers())})
    tracer, attributes, random_state = _Tracer(inlines), _attributes(twin), _random_state()
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False), _watching_isinstance(tracer):
            graph: fx.Graph = tracer.trace(twin)
    except Exception as error:  # A forward can raise anything when it is given stand-ins.
        raise Untraceable(tracer.refusal or str(error).partition("\n")[0] or type(error).__name__) from error
    if tracer.refusal:
        raise Untraceable(tracer.refusal)
    if list(map(id, attributes)) != list(map(id, _attributes(twin))):
        raise Untraceable("it changes an attribute")
    if random_state != _random_state():
        raise Untraceable("it draws random numbers")
    return graph
