"""Operators under torch.export, torch.jit.trace, torch.compile and fake tensors.

A tracer cannot see numpy, scratch that is reused, or a choice that depends on a shape. So it is shown each call as
one custom operator, which runs the real call when the graph runs.
"""

import ast
import dataclasses
import functools
import inspect
import reprlib
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from opkernels._arguments import bad, is_channels_last
from opkernels._arrays import needs_no_grad
from opkernels._layouts import stored_channels_last
from opkernels._private import is_tracing
from opkernels.conv.quantize import Quantization

Function = TypeVar("Function", bound=Callable[..., Any])
Result: TypeAlias = tuple[Sequence[int], torch.dtype]
"""The shape and dtype that a call returns."""

_ARRAY = b"array"
"""Stands for the next array among a call's arguments. No option is of this type."""


class Prepared(Protocol):
    def _eager(self, x: Tensor, /) -> Tensor: ...


class _Operator(NamedTuple):
    function: Callable[..., Tensor]
    result: Callable[..., Result]
    keeps_format: bool


_operators: dict[str, _Operator] = {}
_prepared: weakref.WeakValueDictionary[str, Prepared] = weakref.WeakValueDictionary()


def same_as_x(x: Tensor, **_: object) -> Result:
    return x.shape, x.dtype


def traceable(result: Callable[..., Result], *, keeps_format: bool = True) -> Callable[[Function], Function]:
    """Make a public function an operator that tracers record.

    `result` gets every argument by name, and may read no values. With `keeps_format`, the function returns a
    channels-last tensor for one.
    """

    def decorate(function: Function) -> Function:
        name = function.__name__
        _operators[name] = _Operator(function, result, keeps_format)

        @functools.wraps(function)
        def operator(*arguments: Any, **options: Any) -> Any:
            return record(name, arguments, options) if is_tracing() else function(*arguments, **options)

        return cast(Function, operator)

    return decorate


def not_traceable(method: Function) -> Function:
    """For what keeps tensors or answers for later calls. Made from a tracer's stand-ins, those would be wrong."""

    @functools.wraps(method)
    def guarded(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(method)(*arguments, **options)  # type: ignore[no-untyped-call]
        if is_tracing():
            raise RuntimeError(
                f"{method.__qualname__} cannot run under a tracer or with fake tensors. "
                "Prepare the operator beforehand, or call the function instead."
            )
        return method(*arguments, **options)

    return cast(Function, guarded)


def register(prepared: Prepared) -> str:
    """Return the key by which a graph finds `prepared`. A graph that outlives it calls the function instead."""
    key = uuid.uuid4().hex
    _prepared[key] = prepared
    return key


def _literal(value: object, arrays: list[Tensor] | None) -> object:
    """Spell one argument so that `ast.literal_eval` reads its repr. An array is moved to `arrays`."""
    if arrays is not None and isinstance(value, Tensor):
        arrays.append(needs_no_grad("an argument", value))
        return _ARRAY
    if arrays is not None and type(value) is np.ndarray:
        if torch.compiler.is_dynamo_compiling() and torch.compiler.is_exporting():
            # Its graph would hold a fake tensor in the array's place.
            raise bad("an argument", "a numpy array", "a tensor, under torch.export with strict=True")
        arrays.append(torch.from_numpy(value.copy()))
        return _ARRAY
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return tuple(_literal(each, None) for each in value)
    if isinstance(value, Quantization):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    raise bad("an option", reprlib.repr(value), "a constant, since the call is being traced")


def record(name: str, arguments: Sequence[object], options: Mapping[str, object], key: str = "") -> Any:
    """Show a tracer one call of the function `name`, or of the prepared operator that `key` finds."""
    arrays: list[Tensor] = []
    positional = [_literal(each, arrays) for each in arguments]
    named = {option: _literal(each, arrays) for option, each in options.items()}
    y = _call(name, arrays, repr((positional, named)), key)
    first = arguments[0] if arguments else options.get("x", options.get("a", options.get("probabilities")))
    return y if isinstance(first, Tensor) else y.numpy()


_parse = functools.lru_cache(maxsize=1024)(ast.literal_eval)
_signature = functools.cache(inspect.signature)


def _arguments(operator: _Operator, arrays: list[Tensor], spelling: str) -> dict[str, Any]:
    """Every argument by name, in the order of the function's parameters."""
    remaining = iter(arrays)

    def restore(value: object) -> object:
        return next(remaining) if value == _ARRAY else Quantization(**value) if type(value) is dict else value

    positional, named = _parse(spelling)
    given = [restore(each) for each in positional]
    bound = _signature(operator.function).bind(
        *given, **{name: restore(each) for name, each in named.items()}
    )
    bound.apply_defaults()
    return dict(bound.arguments)


def _format(operator: _Operator, arguments: Mapping[str, Any]) -> torch.memory_format:
    keeps = operator.keeps_format and not is_channels_last(arguments.get("layout", "NCHW"))
    return torch.channels_last if keeps and stored_channels_last(arguments["x"]) else torch.contiguous_format


@torch.library.custom_op("opkernels::call", mutates_args=())
def _call(name: str, arrays: list[Tensor], spelling: str, key: str) -> Tensor:
    operator, prepared = _operators[name], _prepared.get(key)
    arguments = _arguments(operator, arrays, spelling)
    y = operator.function(**arguments) if prepared is None else prepared._eager(arrays[0])
    # A compiler relies on the strides that `_describe` promised.
    return y.contiguous(memory_format=_format(operator, arguments))


@_call.register_fake
def _describe(name: str, arrays: list[Tensor], spelling: str, key: str) -> Tensor:
    operator = _operators[name]
    arguments = _arguments(operator, arrays, spelling)
    shape, dtype = operator.result(**arguments)
    return torch.empty(
        shape, dtype=dtype, device=arrays[0].device, memory_format=_format(operator, arguments)
    )
