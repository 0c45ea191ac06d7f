"""Weights that a small model computes, at a size or a cost that is out of all proportion."""

import numpy as np
import pytest
from harness import litert
from harness.command import within_bounds
from harness.programs import Program


@pytest.mark.parametrize("mode", ["float16", "dynamic", "weights4"])
def test_repeated_weights_are_not_spelled_out(tmp_path, mode):
    p, file, width = Program(), tmp_path / "m.tflite", 2**15
    row = p.constant(np.linspace(-1, 1, width), "float32")
    weights = p.op("broadcast", row, [width, width], rank=2)
    p.output(p.op("dense", p.input(np.zeros((1, width), "float32")), weights))
    command = "convert", p.save(tmp_path), "-o", file, "--quantize", mode
    assert within_bounds(*command, gibibytes=1, seconds=5).returncode == 0
    assert file.stat().st_size < 8 * width


def test_weights_that_take_long_to_compute_stay_as_they_are(tmp_path):
    p, row = Program(), np.linspace(0, 1, 10000, dtype="float32")
    left, right = (
        p.constant(row[:n].reshape(shape)) for n, shape in [(2048, (32, 64, 1)), (10000, -1)]
    )
    weights = p.op("reduce max", p.binary("mul", left, right), rank=2, axes=[2])
    x = p.input(np.zeros((1, 64), "float32"))
    p.output([p.op("dense", p.unary(function, x), weights) for function in ("sin", "cos", "exp")])
    done = within_bounds(
        "convert", p.save(tmp_path), "-o", tmp_path / "m.tflite", "--quantize", "dynamic"
    )
    assert done.returncode == 0
    assert "REDUCE_MAX" in litert.operators(tmp_path / "m.tflite")
