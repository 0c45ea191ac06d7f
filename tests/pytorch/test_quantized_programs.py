"""Networks that PT2E and torchao have quantized."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import TensorType
from harness import litert, targets
from harness.command import TORCH_PYTHON
from harness.quantized import relative_error

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantized")
    subprocess.run([TORCH_PYTHON, Path(__file__).with_name("quantized.py"), folder], check=True)
    return folder


def error_on(target, model, folder, *flags):
    sample = np.load(model.with_suffix(".npz"))
    got = targets.load(model, target, folder, *flags)({"input": sample["x"]})["result0"]
    return relative_error(got, sample["y"])


def stored_types(file):
    """Those of the input and the weights of each layer."""
    graph = litert.tables(file).subgraphs[0]
    names = litert.operators(file)
    return [
        tuple(graph.tensors[index].type for index in op.inputs[:2])
        for name, op in zip(names, graph.operators, strict=True)
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ]


F32, I8, I4 = TensorType.FLOAT32, TensorType.INT8, TensorType.INT4


@pytest.mark.parametrize(
    ("name", "types", "error"),
    [
        ("static", [(I8, I8)] * 3, 0.02),
        ("unsigned", [(I8, I8), (I8, I8), (F32, F32)], 0.02),
        ("dynamic", [(F32, I8)] * 2, 0.02),
        ("dynamic8", [(F32, I8)] * 2, 0.02),
        ("dynamic4", [(F32, I4), (F32, I8)], 0.02),
        ("weights8", [(F32, F32)] * 2, 1e-5),
        ("mixed", [(F32, F32)] * 2, 0.02),
    ],
)
def test_layers_keep_their_integers(exported, tmp_path, name, types, error):
    model = exported / f"{name}.pt2"
    for target in "run", "onnx", "tflite":
        assert error_on(target, model, tmp_path) < error
    file, _ = targets.convert(model, "tflite", tmp_path, "--verify")
    assert stored_types(file) == types
    assert file.stat().st_size < 5000


def test_blocks_round_no_input_unless_that_is_asked_for(exported, tmp_path):
    model = exported / "weights4.pt2"
    for target in "run", "onnx", "tflite":
        assert error_on(target, model, tmp_path) < 1e-5
    assert error_on("tflite", model, tmp_path, "--quantize", "weights4") < 0.02
    file, _ = targets.paths("tflite", tmp_path)
    assert stored_types(file)[0] == (F32, I4)
    assert file.stat().st_size < 5000
