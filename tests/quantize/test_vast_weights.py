"""Weights that a small model unpacks to a size that no file should hold."""

import numpy as np
import pytest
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
