"""Matrix products, through the function and with the right operand prepared."""

import torch

import opkernels as ok

from ._harness import Benchmark, finished, once
from ._inputs import Inputs
from ._tiers import DEVICES, FLOATS, cases, sweep, tiered


class Square(Benchmark):
    """Modelled on TensorFlow.js."""

    version = "1"
    param_names, params = cases(size=tiered(sweep(1024), quick=[256]), dtype=FLOATS, device=DEVICES)

    @once
    def setup(self, size: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        self.a, self.b = inputs.uniform(size, size), inputs.uniform(size, size)
        self.prepared = ok.Matmul(self.b)
        self.flops = 2 * size**3

    def time_matmul(self, *_: object) -> torch.Tensor:
        return finished(ok.matmul(self.a, self.b))

    def time_prepared(self, *_: object) -> torch.Tensor:
        return finished(self.prepared(self.a))


class Alignment(Benchmark):
    """64 x `inner` x 2048, where only 1600 is a multiple of a vector's width. Modelled on SINGA."""

    version = "1"
    param_names, params = cases(
        inner=tiered([1595, 1600, 1605], quick=[1595]),
        dtype=tiered(["float32", "float16"], quick=["float32"]),
        device=DEVICES,
    )

    @once
    def setup(self, inner: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        self.a, self.b = inputs.uniform(64, inner), inputs.uniform(inner, 2048)
        self.flops = 2 * 64 * inner * 2048

    def time_matmul(self, *_: object) -> torch.Tensor:
        return finished(ok.matmul(self.a, self.b))
