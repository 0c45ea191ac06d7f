"""Verifying on the runtime that is installed for the target."""

import os
import subprocess
import sys

import pytest
import tensorlathe
from harness import gpu, lathe_text
from harness.command import ROOT

SHAPES = {"x": (2, 3), "h": (2, 3)}
assert gpu.DRIVER.exists()


@pytest.mark.parametrize(
    "file, options, runtime",
    [
        ("m.tflite", {}, "LiteRT"),
        ("m.tflite", {"device": "gpu", "state": {}}, "on the GPU, in float32"),
        ("m.tflite", {"device": "micro"}, "TFLite Micro"),
        ("m.onnx", {"max_file_size": 1}, "ONNX Runtime"),
        ("m.param", {}, "ncnn"),
        ("m.mlirbc", {}, "XLA"),
        ("m.mlir", {"mesh": {"d": 2}, "shard": {"x": "d,_"}}, "on 2 CPU devices"),
    ],
)
def test_the_summary_names_the_runtime(tmp_path, file, options, runtime):
    options = {"shapes": SHAPES, "state": {"h": "gap"}} | options
    done = tensorlathe.convert(lathe_text.save(tmp_path), tmp_path / file, verify=True, **options)
    lines = [line for line in done.summary.splitlines() if "matches y" in line]
    assert [runtime in line for line in lines] == [False, True]


@pytest.mark.parametrize(
    "behaviour, words",
    [
        ("return {'y': x, 'gap': x - h}", "differs from the original on LiteRT 0"),
        ("raise ValueError('no kernel')", "on its runtime: ValueError: no kernel"),
        ("__import__('os').abort()", "it ends by signal 6"),
    ],
)
def test_the_command_keeps_no_file_that_the_runtime_gets_wrong(tmp_path, behaviour, words):
    (faulty := tmp_path / "ai_edge_litert").mkdir()
    (faulty / "__init__.py").write_text("__version__ = '0'")
    (faulty / "interpreter.py").write_text(
        f"def run(x, h): {behaviour}\n"
        "class Interpreter:\n"
        "    def __init__(self, path): self.get_signature_runner = lambda key: run\n"
    )
    command = ["convert", lathe_text.save(tmp_path), "--verify", "-o", tmp_path / "m.tflite"]
    done = subprocess.run(
        [sys.executable, "-m", "tensorlathe", *command],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT / 'python'}"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "m.tflite").exists()
