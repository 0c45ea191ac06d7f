"""Takes a model to a target, and loads the result on that target's real runtime."""

import importlib
import json
import os
from typing import NamedTuple

import numpy as np

from harness.command import lathe


class Target(NamedTuple):
    """`runtime` is a module here. Its `load(file, report)` gives a function from named inputs to
    named outputs, and its `ways(file, report)` a name, such a function and a comparison for each
    setting that users run with."""

    suffix: str
    runtime: str
    takes_unknown_sizes: bool = True
    # An unknown batch may become 1. It then gets the first sample, and the interpreter's outputs.
    takes_one_sample: bool = False
    takes_empty_inputs: bool = True


TARGETS = {
    "tflite": Target(".tflite", "litert"),
    "ncnn": Target(".param", "ncnn", takes_one_sample=True, takes_empty_inputs=False),
    "onnx": Target(".onnx", "onnx_runtime"),
    "stablehlo": Target(".mlir", "xla", takes_unknown_sizes=False),
}
# These hold the same program as "stablehlo", so only the tests that name them go there.
ENCODINGS = {"vhlo": Target(".mlirbc", "xla"), "hlo": Target(".hlo.pb", "xla")}


def every(has_unknown_sizes):
    """The target "run" is the interpreter."""
    able = [name for name in TARGETS if row(name).takes_unknown_sizes or not has_unknown_sizes]
    return ["run", *able]


def is_chosen(target):
    """LATHE_TARGETS=run,onnx has the suite run no other target."""
    return target in os.environ.get("LATHE_TARGETS", target).split(",")


def row(target):
    return (TARGETS | ENCODINGS)[target]


def runtime(target):
    return importlib.import_module(f"harness.{row(target).runtime}")


def paths(target, folder):
    """Where the converted file and its report go."""
    return folder / f"converted{row(target).suffix}", folder / "report.json"


def convert(model, target, folder, *flags):
    """The written file and its report."""
    file, report = paths(target, folder)
    lathe("convert", model, *flags, "-o", file, "--report", report)
    return file, json.loads(report.read_text())


def load(model, target, folder, *flags):
    """A function from named inputs to named outputs."""

    def interpret(inputs):
        np.savez(folder / "inputs.npz", **inputs)
        lathe("run", model, *flags, "--inputs", folder / "inputs.npz", "-o", folder / "outputs.npz")
        return dict(np.load(folder / "outputs.npz"))

    if target == "run":
        return interpret
    return runtime(target).load(*convert(model, target, folder, *flags))
