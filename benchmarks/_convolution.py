"""What is measured for every convolution workload, besides its time: peak memory and time on the device."""

import functools
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch

from ._harness import Benchmark, finished
from ._tiers import FULL, HAS_CUDA


def conv_flops(filters: torch.Tensor, pixels: int) -> int:
    """A multiply and an add for each weight at each pixel: output pixels, or input pixels if transposed.

    This is the direct algorithm's count, whichever runs, so doing less arithmetic shows as more GFLOPS.
    """
    return 2 * filters.numel() * pixels


class Convolution(Benchmark, ABC):
    """A subclass's `setup` sets `conv` and `x`. asv does not list this class, because it is abstract."""

    conv: Callable[[torch.Tensor], torch.Tensor]
    x: torch.Tensor

    in_quick: ClassVar[bool] = True
    # The cases whose memory and device time the quick tier measures too. With none, it measures only time.
    quick_footprint: ClassVar[dict[str, list[Any]]] = {}

    @abstractmethod
    def setup(self, *params: Any, **_: Any) -> None: ...

    def time_conv(self, *_: object) -> torch.Tensor:
        return finished(self.conv(self.x))

    def peakmem_conv(self, *_: object) -> torch.Tensor:
        return finished(self.conv(self.x))

    def track_device_time(self, *_: object) -> float:
        finished(self.conv(self.x))
        return statistics.median(self._device_seconds() for _ in range(11))

    def track_device_memory(self, *_: object) -> int:
        torch.cuda.reset_peak_memory_stats()
        finished(self.conv(self.x))
        return torch.cuda.max_memory_allocated()

    def _device_seconds(self) -> float:
        start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
        start.record()
        self.conv(self.x)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000

    def __init_subclass__(cls) -> None:
        cls._specialise("time_conv", skip_benchmark=not (FULL or cls.in_quick))
        values = dict(zip(cls.param_names, cls.params, strict=True))
        if not FULL:
            values |= cls.quick_footprint
        listed = FULL or bool(cls.quick_footprint)
        cls._specialise("peakmem_conv", params=list(values.values()), skip_benchmark=not listed)
        values["device"] = ["cuda"]
        listed = FULL or (listed and HAS_CUDA)
        for name, unit in [("track_device_time", "seconds"), ("track_device_memory", "bytes")]:
            cls._specialise(name, params=list(values.values()), skip_benchmark=not listed, unit=unit)

    @classmethod
    def _specialise(cls, name: str, **attributes: object) -> None:
        """Give this class its own copy of a method: asv reads a method's attributes before its class's."""
        shared = getattr(Convolution, name)

        @functools.wraps(shared)
        def method(self: Convolution, *params: object) -> object:
            return shared(self, *params)

        vars(method).update(attributes)
        setattr(cls, name, method)
