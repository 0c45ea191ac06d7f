"""ONNX Runtime on the CPU, with its default optimizations, behind ONNX's own checker."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime

from harness.compare import assert_close


def session(file, optimized=None):
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if optimized:
        options.optimized_model_filepath = str(optimized)
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def load(file, report):
    """A function from named inputs to named outputs, which keeps the state between calls."""
    loaded = session(file)
    state_file = file.with_suffix(".state.npz")
    state = {port["name"]: np.load(state_file)[port["name"]] for port in report.get("state", [])}
    names = [port["name"] for port in report["outputs"]]
    assert [port.name for port in loaded.get_outputs()[: len(names)]] == names

    def run(inputs):
        fed = {port["name"]: np.asarray(inputs[port["name"]]) for port in report["inputs"]}
        results = loaded.run(None, fed | state)
        state.update(zip(list(state), results[len(names) :], strict=True))
        return dict(zip(names, results, strict=False))

    return run


def ways(file, report):
    yield "", load(file, report), assert_close


def operators(file):
    """How many there are of each kind, in all graphs."""

    def kinds(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from kinds(attribute.g)

    return Counter(kinds(onnx.load(file, load_external_data=False).graph))


def kernels(file):
    """The same for what the runtime makes of the file."""
    session(file, optimized := file.with_suffix(".optimized.onnx"))
    return operators(optimized)
