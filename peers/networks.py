"""Whole networks: `optimize` against torch's eager mode and ONNX Runtime."""

import copy
import io
import warnings
from functools import partial

import torch

import opkernels as ok
from benchmarks import _networks
from benchmarks._inputs import Inputs
from peers.model import Field
from peers.runtime import session
from peers.timing import Call


def network(name: str, size: int = 224) -> Field:
    model, x = _networks.network(name), Inputs("float32", "cpu").image(size, 3, "NCHW")
    channels_last = copy.deepcopy(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The newer exporter needs onnxscript as well.
        torch.onnx.export(model, (x,), exported, input_names=["x"], dynamo=False)  # type: ignore[arg-type]
    peers: dict[str, Call] = {
        "torch NCHW": partial(model, x),
        "torch channels-last": partial(channels_last, x.contiguous(memory_format=torch.channels_last)),
        "onnxruntime": session(exported.getvalue(), x),
    }
    return Field(
        partial(ok.optimize(model), x),
        peers,
        _networks.network_flops(model, x),
        rounds=11,
        alike="torch NCHW",
    )
