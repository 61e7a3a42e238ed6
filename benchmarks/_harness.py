"""What every benchmark shares: asv's sampling settings, a setup that runs once, and pinned threads."""

import functools
import math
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
    warmup_time = 0.005
    timeout = 120
    number: int

    # For abreast: no operator modifies its inputs.
    setup_once = True


def once(setup: Method) -> Method:
    """Pin the threads; then, unless this case is ready, set it up and warm it up.

    asv calls `setup` before every timed call.
    """

    @functools.wraps(setup)
    def memoised(self: Benchmark, *params: Any) -> None:
        _pin_threads(dict(zip(self.param_names, params, strict=True)).get("threads", 1))
        if vars(self).get("_case") != params:
            vars(self).pop("_case", None)
            setup(self, *params)
            _warm_up(self, params)
            self.number = _calls_per_sample(self)
            vars(self)["_case"] = params

    return cast(Method, memoised)


def finished(result: torch.Tensor) -> torch.Tensor:
    """`result`, once its device has computed it: a CUDA call returns when the work is merely queued."""
    if result.is_cuda:
        torch.cuda.synchronize()
    return result


def _warm_up(case: Benchmark, params: tuple[Any, ...]) -> None:
    """A first call transforms filters, generates kernels and pages code in. It can outlast `warmup_time`."""
    try:
        for name in dir(case):
            if name.startswith("time_"):
                getattr(case, name)(*params)
    except NotImplementedError as error:
        # torch raises this for a missing kernel, and from `setup` it would pass for a skip.
        raise RuntimeError(f"the operator failed: {error}") from error


def _calls_per_sample(case: Benchmark) -> int:
    """About 10 ms of calls on a modest core. With a `setup`, asv would time one call, which is too noisy.

    The count comes from the declared work and not from a clock, so that every commit gets the same one.
    """
    seconds = 4e-4 + getattr(case, "flops", 0) / 50e9 + getattr(case, "bytes", 0) / 10e9
    return math.ceil(0.01 / seconds)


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
