"""ONNX's conformance cases for operators converted from PyTorch (onnx/onnx, Apache-2.0)."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import opkernels as ok

ARCHIVE = Path(__file__).resolve().parents[2] / "shared/data/onnx-pytorch-converted.tar.xz"
if not ARCHIVE.exists():
    pytest.skip(f"needs {ARCHIVE.name}, which is not in the repository", allow_module_level=True)
with tarfile.open(ARCHIVE) as archive:
    FILES = {
        Path(member.name).name: archive.extractfile(member).read() for member in archive if member.isfile()
    }
CASES = json.loads(FILES["cases.json"])
ACTIVATIONS = {
    "Elu": ok.elu,
    "LeakyRelu": ok.leaky_relu,
    "Relu": ok.relu,
    "Selu": ok.selu,
    "Sigmoid": ok.sigmoid,
    "Tanh": ok.tanh,
}


def results(kind, attributes, arrays):
    x, weight, bias = (arrays.get(name) for name in ("x", "weight", "bias"))
    if kind in ACTIVATIONS:
        return [ACTIVATIONS[kind](x, **attributes)]
    if kind == "PRelu":
        return [ok.prelu(x, weight[:, None, None])]
    if kind == "BatchNormalization":
        statistics = arrays["running_mean"], arrays["running_var"]
        return [ok.batch_norm(x, *statistics, weight, bias, epsilon=attributes["epsilon"])]
    stride, padding = attributes["strides"], attributes["pads"]
    if kind.endswith("Pool"):
        # The one dilated case has a stride and padding in whole dilations, so it pools a subsampled image.
        gap = attributes.get("dilations", [1])[0]
        pool = ok.max_pool2d if kind == "MaxPool" else ok.avg_pool2d
        return [
            pool(
                x[..., ::gap, ::gap],
                attributes["kernel_shape"],
                [s // gap for s in stride],
                [p // gap for p in padding],
            )
        ]
    arguments = weight, bias, stride, padding, attributes["dilations"], attributes["group"]
    prepare, options = ok.Conv2d, {}
    if kind == "ConvTranspose":
        prepare, options = ok.ConvTranspose2d, {"output_padding": attributes["output_padding"]}
    names = prepare(*arguments, **options).explain(x.shape).candidates
    return [prepare(*arguments, **options, algorithm=name)(x) for name in ["auto", *names]]


@pytest.mark.parametrize("name", CASES)
def test_every_algorithm_that_applies_gives_onnxs_answer(name):
    case = CASES[name]
    arrays = dict(np.load(io.BytesIO(FILES[case["file"]])))
    for y in results(case["op_type"], case["attributes"], arrays):
        np.testing.assert_allclose(y, arrays["expected"], atol=1e-5, rtol=1e-5, strict=True)
