"""The layers between convolutions, and the loss."""

from typing import Literal

import torch

import opkernels as ok

from ._harness import Benchmark, finished, once
from ._inputs import Inputs
from ._tiers import DEVICES, DTYPES, FLOATS, cases, sweep, tiered

LAYOUTS = ["NHWC", "NCHW"]


class BatchNorm(Benchmark):
    """8 channels. Modelled on TensorFlow.js."""

    version = "1"
    param_names, params = cases(
        size=tiered(sweep(512), quick=[128]),
        layout=LAYOUTS,
        dtype=tiered(FLOATS, quick=["float32", "float16"]),
        device=DEVICES,
    )

    @once
    def setup(self, size: int, layout: str, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        self.x = inputs.image(size, 8, layout)
        self.mean, self.scale, self.offset = inputs.uniform(3, 8)
        self.variance = inputs.uniform(8, low=0.5, high=2)
        self.bytes = 2 * self.x.nbytes

    def time_batch_norm(self, size: int, layout: Literal["NHWC", "NCHW"], *_: object) -> torch.Tensor:
        return finished(
            ok.batch_norm(self.x, self.mean, self.variance, self.scale, self.offset, layout=layout)
        )


class Pooling(Benchmark):
    """8 channels, a 4x4 field, stride 4. Modelled on TensorFlow.js."""

    version = "1"
    param_names, params = cases(
        op=["max", "min", "avg"],
        size=tiered(sweep(1024, first=4), quick=[128]),
        layout=LAYOUTS,
        dtype=DTYPES,
        device=DEVICES,
    )

    @once
    def setup(self, op: str, size: int, layout: str, dtype: str, device: str) -> None:
        self.pool = getattr(ok, f"{op}_pool2d")
        self.x = Inputs(dtype, device).image(size, 8, layout)
        self.bytes = self.x.nbytes + self.x.nbytes // 16

    def time_pool(self, op: str, size: int, layout: str, *_: object) -> torch.Tensor:
        return finished(self.pool(self.x, 4, stride=4, layout=layout))


class CrossEntropy(Benchmark):
    """64 rows of 10 classes. Modelled on SINGA."""

    version = "1"
    param_names, params = cases(dtype=tiered(FLOATS, quick=["float32", "float16"]), device=DEVICES)

    @once
    def setup(self, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        weights = inputs.uniform(64, 10, low=0.01)
        self.probabilities = weights / weights.sum(1, keepdim=True)
        self.labels = inputs.integers(64, low=0, high=9, dtype="int64")
        # For each row: its label, the probability that it picks, and the loss.
        self.bytes = self.labels.nbytes + 2 * 64 * weights.itemsize

    def time_cross_entropy(self, *_: object) -> torch.Tensor:
        return finished(ok.cross_entropy(self.probabilities, self.labels))
