"""Element-wise operators and reductions on a square array. Modelled on TensorFlow.js."""

from functools import partial

import numpy as np
import numpy.typing as npt
import torch

import opkernels as ok

from ._harness import Benchmark, finished, once
from ._inputs import Inputs
from ._tiers import DEVICES, DTYPES, cases, full_only, sweep, tiered

ELEMENTWISE = [
    *("log", "exp", "neg", "ceil", "floor", "log1p", "sqrt", "square", "abs"),
    *("relu", "elu", "selu", "leaky_relu", "prelu", "sigmoid", "step"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
]
REDUCTIONS = ["max", "min", "argmax", "argmin", "sum", "logsumexp"]

# Inputs lie between this and 1. Outside its domain a function would be timed on its path for NaN.
LOWEST = {"log": 0.01, "sqrt": 0.01, "log1p": -0.9}


class Elementwise(Benchmark):
    version = "1"
    param_names, params = cases(
        op=ELEMENTWISE, size=tiered(sweep(1024), quick=[320]), dtype=DTYPES, device=DEVICES
    )

    @once
    def setup(self, op: str, size: int, dtype: str, device: str) -> None:
        inputs = Inputs(dtype, device)
        self.x = inputs.uniform(size, size, low=LOWEST.get(op, -1))
        self.op = getattr(ok, op)
        if op == "prelu":
            self.op = partial(ok.prelu, alpha=inputs.uniform(size, low=0, high=0.5))
        self.bytes = 2 * self.x.nbytes

    def time_op(self, *_: object) -> torch.Tensor:
        return finished(self.op(self.x))


class Reduction(Benchmark):
    """The whole array to one number."""

    version = "1"
    param_names, params = cases(
        op=REDUCTIONS, size=tiered(sweep(1024), quick=[448]), dtype=DTYPES, device=DEVICES
    )

    @once
    def setup(self, op: str, size: int, dtype: str, device: str) -> None:
        self.op = getattr(ok, op)
        # Positive, so that a sum does not cancel to a small number that is mostly rounding error.
        self.x = Inputs(dtype, device).uniform(size, size, low=0, high=0.1)
        self.bytes = self.x.nbytes

    def time_op(self, *_: object) -> torch.Tensor:
        return finished(self.op(self.x))


class ReductionAlongAxis(Benchmark):
    """512x512, down the columns or along the rows, which kernels walk very differently."""

    version = "1"
    param_names, params = cases(op=REDUCTIONS, axis=[0, 1], dtype=DTYPES, device=DEVICES)

    @once
    def setup(self, op: str, axis: int, dtype: str, device: str) -> None:
        self.op = getattr(ok, op)
        self.x = Inputs(dtype, device).uniform(512, 512)
        self.bytes = self.x.nbytes

    @full_only
    def time_op(self, op: str, axis: int, *_: object) -> torch.Tensor:
        return finished(self.op(self.x, axis=axis))


class NumpyInput(Benchmark):
    """The way in and out for numpy arrays, around an operator that costs little."""

    version = "1"
    param_names, params = cases(
        strides=["contiguous", "reversed"],
        size=tiered([1, 320, 1024], quick=[320]),
        dtype=tiered(["float32", "float16", "float64"], quick=["float32"]),
    )

    @once
    def setup(self, strides: str, size: int, dtype: str) -> None:
        x = Inputs(dtype, "cpu").uniform(size, size).numpy()
        self.x = x[::-1] if strides == "reversed" else x
        self.bytes = 2 * x.nbytes

    def time_relu(self, *_: object) -> npt.NDArray[np.floating]:
        return ok.relu(self.x)
