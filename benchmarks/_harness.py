"""What every benchmark shares: asv's sampling settings, a setup that runs once, and pinned threads."""

import functools
import os
from typing import Any, ClassVar, cast

import torch
from threadpoolctl import ThreadpoolController

from ._tiers import Method

# Finding the libraries takes milliseconds, so it is done before asv forks. torch has imported numpy.
_BLAS = ThreadpoolController().select(user_api="blas").lib_controllers


class Benchmark:
    """A subclass sets `version`, `param_names` and `params`; its `setup` sets `flops` or `bytes`."""

    version: ClassVar[str]
    param_names: ClassVar[list[str]]
    params: ClassVar[list[list[Any]]]
    flops: int
    bytes: int

    # asv's test takes samples to be independent, and those of one process are not: so one sample a process.
    # Ten a side is the fewest with which one wild sample cannot hide a real change from that test.
    rounds = 10
    repeat = 1
    warmup_time = 0.01
    timeout = 120

    # For abreast: no operator modifies its inputs.
    setup_once = True


def once(setup: Method) -> Method:
    """Pin the threads, then run `setup` unless it has run for this case: asv calls it before every call."""

    @functools.wraps(setup)
    def memoised(self: Benchmark, *params: Any) -> None:
        _pin_threads(dict(zip(self.param_names, params, strict=True)).get("threads", 1))
        if vars(self).get("_case") != params:
            vars(self).pop("_case", None)
            setup(self, *params)
            vars(self)["_case"] = params

    return cast(Method, memoised)


def finished(result: torch.Tensor) -> torch.Tensor:
    """`result`, once its device has computed it: a CUDA call returns when the work is merely queued."""
    if result.is_cuda:
        torch.cuda.synchronize()
    return result


def _pin_threads(count: int) -> None:
    if count > 1 and count > (cores := _cores()):
        raise NotImplementedError(f"{count} threads need {count} cores, and this process has {cores}")
    # Setting a count, even the same one, empties oneDNN's cache and wakes the BLAS's pool.
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
    for blas in _BLAS:
        if blas.num_threads != count:
            blas.set_num_threads(count)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
