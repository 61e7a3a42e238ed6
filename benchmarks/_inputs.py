"""Seeded inputs. They are drawn on the host in float32, so every dtype and device sees the same numbers.

Each is then copied into torch's memory, which starts on a cache line. numpy's does so only by luck.
"""

import numpy as np
import torch
from numpy.random import Generator, default_rng

from ._tiers import HAS_CUDA


class Inputs:
    """A stream of random tensors of one dtype on one device. Skips the case if the device is absent."""

    def __init__(self, dtype: str, device: str) -> None:
        if device == "cuda" and not HAS_CUDA:
            raise NotImplementedError("no CUDA device")
        self.dtype: torch.dtype = getattr(torch, dtype)
        self.device = device
        self._random: Generator = default_rng(0)

    def uniform(self, *shape: int, low: float = -1, high: float = 1) -> torch.Tensor:
        values = self._random.random(shape, dtype=np.float32)
        values *= high - low
        values += low
        return torch.from_numpy(values).to(self.device, self.dtype, copy=True)

    def normal(self, *shape: int, deviation: float) -> torch.Tensor:
        values = self._random.standard_normal(shape, dtype=np.float32)
        values *= deviation
        return torch.from_numpy(values).to(self.device, self.dtype, copy=True)

    def integers(self, *shape: int, low: int, high: int, dtype: str) -> torch.Tensor:
        """Both ends are included."""
        values = self._random.integers(low, high, shape, dtype=np.dtype(dtype), endpoint=True)
        return torch.from_numpy(values).to(self.device, copy=True)

    def image(self, size: int, channels: int, layout: str) -> torch.Tensor:
        """A batch of one square image."""
        shape = (size, size, channels) if layout == "NHWC" else (channels, size, size)
        return self.uniform(1, *shape)
