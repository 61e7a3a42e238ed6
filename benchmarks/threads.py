"""How the heavy operators scale with threads. Every other benchmark runs on one."""

import torch

import opkernels as ok

from ._convolution import conv_flops
from ._harness import Benchmark, once
from ._inputs import Inputs
from ._tiers import cases, full_only

THREADS = [1, 2, 4, 8, 16]


class Conv(Benchmark):
    """3x3 at 104x104, with few channels and with many: they take different algorithms."""

    version = "1"
    param_names, params = cases(channels=[32, 256], dtype=["float32", "float16"], threads=THREADS)

    @once
    def setup(self, channels: int, dtype: str, threads: int) -> None:
        inputs = Inputs(dtype, "cpu")
        filters = inputs.uniform(channels, channels, 3, 3)
        self.conv = ok.Conv2d(filters, inputs.uniform(channels))
        self.x = inputs.image(104, channels, "NCHW")
        self.flops = conv_flops(filters, 102 * 102)

    @full_only
    def time_conv(self, *_: object) -> torch.Tensor:
        return self.conv(self.x)


class Matrix(Benchmark):
    """1024x1024: an operator bound by arithmetic, an element-wise one and a reduction."""

    version = "1"
    param_names, params = cases(op=["matmul", "tanh", "logsumexp"], dtype=["float32"], threads=THREADS)

    @once
    def setup(self, op: str, dtype: str, threads: int) -> None:
        inputs = Inputs(dtype, "cpu")
        self.op = getattr(ok, op)
        self.operands = [inputs.uniform(1024, 1024) for _ in range(2 if op == "matmul" else 1)]
        if op == "matmul":
            self.flops = 2 * 1024**3
        else:
            self.bytes = self.operands[0].nbytes * (2 if op == "tanh" else 1)

    @full_only
    def time_op(self, *_: object) -> torch.Tensor:
        result: torch.Tensor = self.op(*self.operands)
        return result
