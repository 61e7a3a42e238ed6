"""The one error type, and checks for arguments that are not arrays."""

import dataclasses
import functools
import numbers
import reprlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Literal, TypeAlias, TypeVar, TypeVarTuple

import numpy as np
import torch

Layout: TypeAlias = Literal["NCHW", "NHWC"]
Pair: TypeAlias = tuple[int, int]
Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

_REMEMBERED = 256
_KEYS = frozenset({int, bool, str, type(None), torch.Size, torch.dtype, torch.device})
_LARGEST = 3.4e38
"""torch's kernels refuse a number that float32 cannot hold."""


class ArgumentError(ValueError):
    """An argument does not fit. The message names it, what it got and what would fit."""


def bad(name: str, got: object, expected: str) -> ArgumentError:
    """Build the error for `name`. `got` is shown as given, so quote strings first."""
    return ArgumentError(f"{name}: got {got}; expected {expected}")


def remembered(parse: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """Parse the same options once. Their types are part of the key: 1.0 and True equal 1, and are refused."""
    cached = functools.lru_cache(_REMEMBERED, typed=True)(parse)

    @functools.wraps(parse)
    def recall(*arguments: *Arguments) -> T:
        if not _KEYS.issuperset(map(type, arguments)):
            for each in arguments:
                if type(each) not in _KEYS and not _is_key(each):
                    return parse(*arguments)
        return cached(*arguments)

    return recall


def _is_key(value: object) -> bool:
    if type(value) is tuple:
        return all(type(each) is int for each in value)
    return dataclasses.is_dataclass(value) and isinstance(value, Hashable)


def is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def integer(name: str, value: object, low: int, high: int = 2**31 - 1) -> int:
    if is_integer(value) and low <= (number := int(value)) <= high:  # type: ignore[call-overload]
        return int(number)
    raise bad(name, reprlib.repr(value), f"an integer from {low} to {high}")


def real(name: str, value: object, low: float = -_LARGEST) -> float:
    if type(value) is float and low <= value <= _LARGEST:  # The abstract class is slow to ask.
        return value
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if low <= (number := float(value)) <= _LARGEST:
                return number
    raise bad(name, reprlib.repr(value), f"a number from {low} to {_LARGEST}")


def flag(name: str, value: object) -> bool:
    if type(value) in (bool, np.bool_):
        return bool(value)
    raise bad(name, reprlib.repr(value), "True or False")


def pair(name: str, value: object, low: int) -> Pair:
    if not isinstance(value, tuple | list):
        number = integer(name, value, low)
        return number, number
    if len(value) != 2:
        raise bad(name, reprlib.repr(value), "an integer or (height, width)")
    return integer(name, value[0], low), integer(name, value[1], low)


def is_channels_last(layout: object) -> bool:
    if isinstance(layout, str) and (name := layout.upper()) in ("NCHW", "NHWC"):
        return name == "NHWC"
    raise bad("layout", reprlib.repr(layout), "'NCHW' or 'NHWC'")
