"""Runs a file on the calling thread, with LiteRT or ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from .subject import Arrays

Run = Callable[[Arrays], Arrays]


def open_tflite(file: Path) -> Run:
    runner = Interpreter(model_path=str(file), num_threads=1).get_signature_runner()
    # ai-edge-quantizer's int8 files have int8 ports. The scale of any other port is zero.
    ports = runner.get_input_details() | runner.get_output_details()
    scaled = {name: port["quantization"] for name, port in ports.items() if port["quantization"][0]}

    def run(inputs: Arrays) -> Arrays:
        inputs = dict(inputs)
        for name in scaled.keys() & inputs:
            scale, zero = scaled[name]
            inputs[name] = (np.round(inputs[name] / scale) + zero).clip(-128, 127).astype("int8")
        outputs: Arrays = runner(**inputs)
        for name in scaled.keys() & outputs:
            scale, zero = scaled[name]
            outputs[name] = (outputs[name].astype("float32") - zero) * scale
        return outputs

    return run


def open_onnx(file: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def open_model(file: Path) -> Run:
    return open_onnx(file) if file.suffix == ".onnx" else open_tflite(file)
