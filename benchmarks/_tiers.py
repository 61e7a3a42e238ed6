"""Which cases exist: the tier that OPKERNELS_TIER selects, and the parameter values that workloads share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

Value = TypeVar("Value", int, str)
Method = TypeVar("Method", bound=Callable[..., Any])


def _is_full() -> bool:
    tier = os.environ.get("OPKERNELS_TIER", "")
    name = tier.strip().lower() or "quick"
    if name not in ("quick", "full"):
        raise ValueError(f"OPKERNELS_TIER is {tier!r}, which is not a tier. Set it to 'quick' or 'full'.")
    return name == "full"


FULL = _is_full()
# Unlike is_available(), device_count() asks NVML and leaves CUDA unstarted, which a later fork needs.
HAS_CUDA = torch.cuda.device_count() > 0


def tiered(full: Sequence[Value], *, quick: Sequence[Value]) -> list[Value]:
    """The values that one parameter takes in the selected tier."""
    if not quick or not set(quick) <= set(full):
        raise ValueError(f"Both tiers feed one history, so quick={quick} must be some of {full}.")
    return list(full if FULL else quick)


def cases(**values: Sequence[int] | Sequence[str]) -> tuple[list[str], list[list[Any]]]:
    """asv's `param_names` and `params`, with each name written beside its values."""
    return list(values), [list(each) for each in values.values()]


def full_only(method: Method) -> Method:
    """Leave a benchmark out of the quick tier. asv does not list it, so it costs no process."""
    vars(method)["skip_benchmark"] = not FULL
    return method


def sweep(stop: int, first: int = 1) -> list[int]:
    """The smallest problem, which shows the cost of a call, then every multiple of 64 up to `stop`."""
    return [first, *range(64, stop + 1, 64)]


FLOATS = ["float32", "float16", "bfloat16", "float64"]
DTYPES = tiered(FLOATS, quick=["float32"])
DEVICES = tiered(["cpu", "cuda"], quick=["cpu", "cuda"] if HAS_CUDA else ["cpu"])
