"""Convolution and other inference operators for numpy arrays and torch tensors."""

from opkernels._arguments import ArgumentError
from opkernels._elementwise import (
    abs,
    acos,
    asin,
    atan,
    ceil,
    cos,
    cosh,
    elu,
    exp,
    floor,
    leaky_relu,
    log,
    log1p,
    neg,
    prelu,
    relu,
    selu,
    sigmoid,
    sin,
    sinh,
    sqrt,
    square,
    step,
    tan,
    tanh,
)
from opkernels._losses import cross_entropy
from opkernels._normalization import batch_norm
from opkernels._pooling import avg_pool2d, max_pool2d, min_pool2d
from opkernels._products import Matmul, matmul
from opkernels._reductions import argmax, argmin, logsumexp, max, min, sum
from opkernels.conv.functions import conv2d, conv_transpose2d, depthwise_conv2d
from opkernels.conv.plan import Conv2d, ConvTranspose2d, Pinned
from opkernels.conv.quantize import Quantization
from opkernels.conv.select import Selection
from opkernels.model.optimize import optimize

__all__ = [
    "ArgumentError",
    "Conv2d",
    "ConvTranspose2d",
    "Matmul",
    "Pinned",
    "Quantization",
    "Selection",
    "abs",
    "acos",
    "argmax",
    "argmin",
    "asin",
    "atan",
    "avg_pool2d",
    "batch_norm",
    "ceil",
    "conv2d",
    "conv_transpose2d",
    "cos",
    "cosh",
    "cross_entropy",
    "depthwise_conv2d",
    "elu",
    "exp",
    "floor",
    "leaky_relu",
    "log",
    "log1p",
    "logsumexp",
    "matmul",
    "max",
    "max_pool2d",
    "min",
    "min_pool2d",
    "neg",
    "optimize",
    "prelu",
    "relu",
    "selu",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "step",
    "sum",
    "tan",
    "tanh",
]
