"""Builds ONNX models from expressions, and checks what lathe makes of them."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from harness import suite
from harness.command import refused

# The targets that run loops and take any integers.
GENERAL = ["run", "tflite", "onnx"]
NAMES = (f"t{number}" for number in itertools.count())


class Graph:
    """`g.Relu(x)` adds a node and gives its output's name, or `outputs` of them. An operand is a
    name, None, or the values of an initializer. `g.ms_Gelu` is in the domain com.microsoft."""

    def __init__(self):
        self.nodes, self.initializers = [], []

    def constant(self, values):
        if not isinstance(values, onnx.TensorProto):
            array = np.asarray(values)
            is_typed = isinstance(values, np.ndarray | np.generic) or array.dtype != "float64"
            values = numpy_helper.from_array(array if is_typed else array.astype("float32"))
        values.name = next(NAMES)
        self.initializers.append(values)
        return values.name

    def __getattr__(self, kind):
        def add(*operands, outputs=1, **attributes):
            inputs = [
                x if isinstance(x, str) else "" if x is None else self.constant(x) for x in operands
            ]
            results = [next(NAMES) for _ in range(outputs)]
            attributes.setdefault("domain", "com.microsoft" if kind.startswith("ms_") else "")
            self.nodes.append(
                helper.make_node(kind.removeprefix("ms_"), inputs, results, **attributes)
            )
            return results[0] if outputs == 1 else results

        return add


def flat(results):
    return [results] if isinstance(results, str) else [y for part in results for y in flat(part)]


def port(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, shape or array.shape)


def body(function, *arrays):
    """A subgraph whose inputs have the types of `arrays`."""
    graph, inputs = Graph(), [port(next(NAMES), np.asarray(array)) for array in arrays]
    results = flat(function(graph, *[x.name for x in inputs]))
    outputs = [onnx.ValueInfoProto(name=graph.Identity(y)) for y in results]
    return helper.make_graph(graph.nodes, "body", inputs, outputs, graph.initializers)


def build(function, *arrays, shapes=None, opset=21):
    """A model with inputs a, b, ... and outputs y0, y1, ... `shapes` may name unknown sizes."""
    graph, inputs = Graph(), named(arrays)
    results = flat(function(graph, *inputs))
    graph.nodes += [helper.make_node("Identity", [y], [f"y{i}"]) for i, y in enumerate(results)]
    ports = [port(name, x, (shapes or {}).get(name)) for name, x in inputs.items()]
    outputs = [onnx.ValueInfoProto(name=f"y{i}") for i in range(len(results))]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    whole = helper.make_graph(graph.nodes, "main", ports, outputs, graph.initializers)
    return helper.make_model(whole, opset_imports=opsets, ir_version=10)


def named(arrays):
    return {name: np.asarray(x) for name, x in zip("abcdefghijkl", arrays, strict=False)}


def save(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def expected(file, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(file, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def check(folder, function, *arrays, shapes=None, also=(), opset=21, flags=(), **options):
    """Compares the targets with ONNX Runtime, on `arrays` and then on each list in `also`."""
    file = save(build(function, *arrays, shapes=shapes, opset=opset), folder)
    calls = [(named(sample), expected(file, named(sample))) for sample in (arrays, *also)]
    suite.check(file, flags, calls, folder, has_unknown_sizes=bool(shapes), **options)


def refusal(folder, model, *flags):
    file = save(model, folder) if isinstance(model, onnx.ModelProto) else model
    return refused("convert", file, *flags, "-o", folder / "model.tflite")
