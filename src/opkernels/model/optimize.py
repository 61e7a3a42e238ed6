"""One call that puts our operators into a model."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, fx, nn

from opkernels._arguments import bad
from opkernels._tracing import not_traceable
from opkernels.model.capture import Untraceable, capture
from opkernels.model.forward import Program, install, uninstall
from opkernels.model.layer import Conv, Layer, refusal
from opkernels.model.rewrite import fuse, restore_formats

Model = TypeVar("Model", bound=nn.Module)


def _run_alone(layer: Layer, conv: nn.Module, x: Tensor) -> Tensor:
    return layer(x, conv)


def _graph(module: nn.Module) -> fx.Graph:
    try:
        return capture(module)
    except Untraceable:
        # Any other forward might read what a child's call, which the graph would not see into, leaves behind.
        if type(module) is not nn.Sequential:
            raise
        return capture(module, inlines=False)


def _optimize(module: nn.Module, name: str, seen: set[nn.Module]) -> Iterator[str]:
    """Change `module` in place, and yield the summary's lines."""
    if module in seen or not any(isinstance(each, Conv) for each in module.modules()):
        return
    seen.add(module)
    label, prefix = name or "the model", name and f"{name}."
    if isinstance(module, Conv):
        reason = refusal(module)
        if reason is None:
            install(module, partial(_run_alone, Layer((module,), in_graph=False)))
        yield f"{label}: kept, because {reason}" if reason else f"{label}: replaced"
        return
    try:
        graph = _graph(module)
    except Untraceable as error:
        yield f"{label}: forward not traced, because {error}"
        remaining = dict(module.named_children())
    else:
        fused = fuse(graph, module)
        for conv, folded in fused.items():
            yield f"{prefix}{conv}: replaced" + f", with {' and '.join(folded)} folded in" * bool(folded)
        if fused:
            restore_formats(graph, module)
            install(module, Program.of(graph))
        called = {node.target for node in graph.nodes if node.op == "call_module"}
        remaining = {
            path: each
            for path, each in module.named_modules()
            if path in called or (isinstance(each, Conv) and path not in fused)
        }
    for path, each in remaining.items():
        yield from _optimize(each, prefix + path, seen)


@not_traceable
def optimize(model: Model) -> Model:
    """Return a faster copy of `model`, which must be in eval mode, for inference on the CPU.

    Convolutions become ours, with the batch norm and activation after each folded in, and activations stay
    channels-last between them. The copy's `optimization_summary` says what was changed and what was kept.
    """
    if not isinstance(model, nn.Module):
        raise bad("model", f"a {type(model).__name__}", "a torch.nn.Module")
    for name, each in model.named_modules():
        if each.training:
            raise bad("model", f"{name or 'a module'} in training mode", "eval mode: call model.eval() first")
    with torch.inference_mode(False), torch.no_grad():
        try:
            fast = copy.deepcopy(model)
        except Exception as error:
            raise bad(
                "model", f"one that cannot be copied ({error})", "one that copy.deepcopy takes"
            ) from error
        for parameter in fast.parameters():
            parameter.requires_grad = False
        for each in fast.modules():
            uninstall(each)
        lines = list(_optimize(fast, "", set()))
    vars(fast)["optimization_summary"] = (
        "\n".join(lines) or "Nothing was changed: there is no 2-D convolution."
    )
    return fast
