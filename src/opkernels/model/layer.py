"""One of a model's convolutions, with the batch norm and the activation that follow it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from opkernels._arrays import FLOATS, accumulator, dtype_name
from opkernels._layouts import stored_channels_last, to_nhwc
from opkernels.conv.plan import Conv2d, ConvTranspose2d
from opkernels.model.capture import is_customised

Conv: TypeAlias = nn.Conv2d | nn.ConvTranspose2d
Activation: TypeAlias = Callable[[Tensor], Tensor]

_OPTIONS = "stride", "padding", "dilation", "groups", "output_padding", "eps"
"""Those of a convolution and a batch norm that a prepared operator holds."""


def refusal(conv: Conv) -> str | None:
    """Say why `conv` stays torch's, or None if we take it."""
    if type(conv) not in (nn.Conv2d, nn.ConvTranspose2d):
        return f"its class is {type(conv).__name__}"
    if is_customised(conv):
        return "it has a hook or a forward of its own"
    if conv.padding_mode != "zeros":
        return f"its padding_mode is {conv.padding_mode!r}"
    if not conv.weight.is_cpu or conv.weight.dtype not in FLOATS:
        return f"its weights are {dtype_name(conv.weight.dtype)} on {conv.weight.device}"
    return None


def can_fold(norm: object, conv: Conv) -> bool:
    return (
        type(norm) is nn.BatchNorm2d
        and not is_customised(norm)
        and norm.running_var is not None
        and norm.num_features == conv.out_channels
    )


def looks_channels_last(x: object) -> bool:
    """torch's own guess from the strides, which also takes a crop or a slice of a channels-last tensor."""
    if not isinstance(x, Tensor) or x.ndim != 4:
        return False
    n, c, h, w = x.stride()
    return 0 < c <= w <= h <= n and not x.is_contiguous()


def returns_channels_last(x: Tensor, conv: Conv) -> bool:
    """Whether torch's own convolution would."""
    weight = conv.weight
    return looks_channels_last(x) or weight.stride(1) == 1 < weight.stride(3)


def _folded(conv: Conv, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The filters and bias that give norm(conv(x)), worked out in float64 and rounded once."""
    assert norm.running_mean is not None and norm.running_var is not None
    gain = (norm.running_var.double() + norm.eps).rsqrt() * (1 if norm.weight is None else norm.weight)
    bias = ((0 if conv.bias is None else conv.bias) - norm.running_mean.double()) * gain
    bias += 0 if norm.bias is None else norm.bias
    # By group, the filters are [out, in, kh, kw], or [in, out, kh, kw] if transposed.
    gains = gain.view(conv.groups, *((1, -1) if conv.transposed else (-1, 1)), 1, 1)
    filters = (torch.unflatten(conv.weight, 0, (conv.groups, -1)) * gains).flatten(0, 1)
    return filters.to(conv.weight.dtype), bias.to(accumulator(conv.weight.dtype))


def _both(option: Any) -> Any:
    """torch takes a sequence of one number for both axes."""
    return option[0] if isinstance(option, tuple | list) and len(option) == 1 else option


class Layer:
    """Stands for a chain of modules that starts with a convolution. It is prepared again if their weights change."""

    def __init__(
        self, modules: tuple[nn.Module, ...], activation: Activation | None = None, *, in_graph: bool
    ) -> None:
        """`activation` works in place. In a graph, the result is channels-last whatever the input is."""
        self.__name__ = "layer"  # torch.fx names a graph's functions.
        self._modules, self._activation, self._in_graph = modules, activation, in_graph
        self._prepared: tuple[object, Activation, list[Tensor]] | None = None
        for each in modules:
            each.register_load_state_dict_post_hook(self._forget)  # type: ignore[no-untyped-call]

    def _forget(self, *_: object) -> None:
        """Weights that `to` made in inference mode have no version to show that they were loaded again."""
        self._prepared = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_prepared": None}

    def _weights(self) -> list[Tensor]:
        owned = [t for m in self._modules for group in (m._parameters, m._buffers) for t in group.values()]
        return [t for t in owned if t is not None]

    def _weights_version(self) -> object:
        options = [vars(m).get(name) for m in self._modules[:2] for name in _OPTIONS]
        return options, [
            (t.data_ptr(), t.is_inference() or t._version, t.requires_grad and torch.is_grad_enabled())
            for t in self._weights()
        ]

    def _prepare(self) -> Activation:
        conv, *others = self._modules
        assert isinstance(conv, Conv)
        norm = others[0] if others and isinstance(others[0], nn.BatchNorm2d) else None
        folded = _folded(conv, norm) if norm is not None and can_fold(norm, conv) else None
        bias: Tensor | None
        # A large gain can take filters out of float16's range although the result is within it.
        if folded and folded[0].isfinite().all():
            (filters, bias), late_norm = folded, None
        else:
            filters, bias, late_norm = conv.weight, conv.bias, norm
        window = bias, _both(conv.stride), _both(conv.padding), _both(conv.dilation), conv.groups
        operator = (
            ConvTranspose2d(filters, *window, output_padding=_both(conv.output_padding))
            if conv.transposed
            else Conv2d(filters, *window)
        )
        return operator if late_norm is None else lambda x: late_norm(operator(x))

    def _takes(self, x: Tensor, modules: tuple[nn.Module, ...]) -> bool:
        if modules != self._modules:
            return False
        weight = modules[0]._parameters.get("weight")
        return (
            weight is not None
            and modules[0].padding_mode == "zeros"
            and (x.ndim, x.dtype, x.is_cpu, weight.is_cpu) == (4, weight.dtype, True, True)
            and not (self._in_graph and any(each.training or is_customised(each) for each in modules))
        )

    def __call__(self, x: Tensor, *modules: nn.Module) -> Tensor:
        """`modules` are those that the model holds now. If they are not as we took them, torch runs them."""
        if not self._takes(x, modules):
            return self._by_torch(x, modules)
        version, prepared = self._weights_version(), self._prepared
        if prepared is None or prepared[0] != version:
            # Holding the weights' memory keeps later weights from getting the same addresses.
            prepared = self._prepared = version, self._prepare(), [t.detach() for t in self._weights()]
        conv = modules[0]
        assert isinstance(conv, Conv)
        if not stored_channels_last(x) and (self._in_graph or returns_channels_last(x, conv)):
            x = to_nhwc(x).permute(0, 3, 1, 2)
        y = prepared[1](x)
        return y if self._activation is None else self._activation(y)

    def _by_torch(self, x: Tensor, modules: tuple[nn.Module, ...]) -> Tensor:
        for each in modules:
            x = each(x) if self._in_graph else type(each).forward(each, x)
        # An activation that was a module is the last of `modules`.
        was_function = self._activation is not None and isinstance(self._modules[-1], Conv | nn.BatchNorm2d)
        return self._activation(x) if self._activation is not None and was_function else x
