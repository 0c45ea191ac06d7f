"""Takes a model to a target, and loads the result on that target's real runtime."""

import importlib
import json

import numpy as np

from harness.command import lathe

# For each target, the suffix of its file and the module whose `load(file, report)` runs it.
TARGETS = {
    "tflite": (".tflite", "harness.litert"),
    "ncnn": (".param", "harness.ncnn"),
    "stablehlo": (".mlir", "harness.xla"),
    "vhlo": (".mlirbc", "harness.xla"),
    "hlo": (".hlo.pb", "harness.xla"),
}


def convert(model, target, folder, *flags):
    """The written file and its report."""
    file, report = folder / f"converted{TARGETS[target][0]}", folder / "report.json"
    lathe("convert", model, *flags, "-o", file, "--report", report)
    return file, json.loads(report.read_text())


def load(model, target, folder, *flags):
    """A function from named inputs to named outputs. The target "run" is the interpreter."""

    def interpret(inputs):
        np.savez(folder / "inputs.npz", **inputs)
        lathe("run", model, *flags, "--inputs", folder / "inputs.npz", "-o", folder / "outputs.npz")
        return dict(np.load(folder / "outputs.npz"))

    if target == "run":
        return interpret
    runtime = importlib.import_module(TARGETS[target][1])
    return runtime.load(*convert(model, target, folder, *flags))
