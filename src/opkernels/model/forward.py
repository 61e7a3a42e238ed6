"""What an optimized module runs in place of its own forward."""

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, fx, nn

from opkernels._private import is_tracing
from opkernels.model.capture import required_parameters


class Program:
    """A graph as a Python function of its module and inputs. Unlike the graph, it can be pickled."""

    def __init__(self, source: str, objects: Mapping[str, object], imports: Mapping[str, str]) -> None:
        self._parts = source, objects, imports
        scope: dict[str, Any] = {**objects, **{k: importlib.import_module(v) for k, v in imports.items()}}
        exec(source, scope)
        self._function: Callable[..., Any] = scope["forward"]

    @classmethod
    def of(cls, graph: fx.Graph) -> "Program":
        code = graph.python_code("self")
        imports = {name: each.__name__ for name, each in code.globals.items() if isinstance(each, ModuleType)}
        return cls(
            code.src, {name: each for name, each in code.globals.items() if name not in imports}, imports
        )

    def __call__(self, module: nn.Module, *inputs: Tensor) -> Any:
        return self._function(module, *inputs)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._parts


def _is_plain(x: object) -> bool:
    if type(x) is not Tensor or not x.is_cpu or x.layout is not torch.strided:
        return False
    return not (x.requires_grad and torch.is_grad_enabled())


def _is_installed(module: nn.Module) -> bool:
    return getattr(vars(module).get("forward"), "func", None) is _forward


def _additions(module: nn.Module) -> tuple[object, ...]:
    """What the user has added to the forward of `module`'s class."""
    has_own_forward = "forward" in vars(module) and not _is_installed(module)
    return has_own_forward, *module._forward_hooks, *module._forward_pre_hooks


def _structure(module: nn.Module) -> list[object]:
    """What a graph has frozen of `module`'s children. It still calls torch's own layers, so those may change."""
    return [
        (name, child, child.training, _additions(child), _structure(child))
        if child is not None and (child._modules or not type(child).__module__.startswith("torch.nn."))
        else name
        for name, child in module._modules.items()
    ]


def _forward(
    module: nn.Module,
    program: Callable[..., Any],
    names: list[str],
    structure: list[object],
    /,
    *given: Any,
    **named: Any,
) -> Any:
    if not (is_tracing() or module.training or torch.is_autocast_enabled("cpu")):
        inputs = [*given, *map(named.get, names[len(given) :])]
        fits = len(given) + len(named) == len(names) and all(map(_is_plain, inputs))
        if fits and _structure(module) == structure:
            return program(module, *inputs)
    return type(module).forward(module, *given, **named)


def install(module: nn.Module, program: Callable[..., Any]) -> None:
    """Run `program` for the calls that it was made for, and the module's own forward for all others.

    The module keeps its class and its children, so code that reaches into it works as before.
    """
    forward = partial(_forward, module, program, required_parameters(module), _structure(module))
    vars(forward)["__wrapped__"] = module.forward  # torch.export reads the signature.
    vars(module)["forward"] = forward


def uninstall(module: nn.Module) -> None:
    if _is_installed(module):
        del module.forward
