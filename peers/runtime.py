"""ONNX Runtime, on a whole model or on one operator."""

from collections.abc import Sequence
from typing import Any

import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from peers.timing import Call


def onnx(operator: str, x: Tensor, constants: Sequence[Tensor] = (), **attributes: Any) -> Call:
    """Constants are part of the model, so the runtime packs them once, as a prepared operator does."""
    array = x.contiguous().numpy()
    stored = [numpy_helper.from_array(each.numpy(), f"c{i}") for i, each in enumerate(constants)]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *(each.name for each in stored)], ["y"], **attributes)],
        operator,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)],
        [helper.make_empty_tensor_value_info("y")],
        stored,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return session(model.SerializeToString(), x)


def session(model: bytes, x: Tensor) -> Call:
    """`model` has one input, named x."""
    array = x.contiguous().numpy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it slows whoever runs next.
    runtime = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda: runtime.run(None, {"x": array})[0]
