"""Writes TensorFlow functions as models, and checks what lathe makes of them."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library

from harness import op_coverage, suite, targets
from harness.command import refused


def name_inputs(arrays):
    return {"abcdefghijkl"[i]: np.asarray(array) for i, array in enumerate(arrays)}


def name_outputs(results):
    return {f"y{i}": result for i, result in enumerate(tf.nest.flatten(results))}


def trace(function, inputs, shapes=None):
    """A concrete function with outputs y0, y1, ... `shapes` holds None for sizes left unknown."""

    def named(*xs):
        return {name: tf.identity(y, name=name) for name, y in name_outputs(function(*xs)).items()}

    specs = [tf.TensorSpec((shapes or {}).get(n, x.shape), x.dtype, n) for n, x in inputs.items()]
    return tf.function(named, specs, autograph=False).get_concrete_function()


def save_graph(concrete, folder):
    """The GraphDef, and the flags that name its inputs and outputs. It is quicker to write."""
    (folder / "model.pb").write_bytes(concrete.graph.as_graph_def().SerializeToString())
    inputs = [("--input", x.op.name) for x in concrete.inputs]
    outputs = [("--output", name) for name in concrete.structured_outputs]
    return folder / "model.pb", [word for pair in inputs + outputs for word in pair]


def save_model(concrete, folder):
    root = tf.Module()
    root.state = list(concrete.variables)
    tf.saved_model.save(root, str(folder / "saved_model"), signatures=concrete)
    return folder / "saved_model", []


def expected(function, inputs):
    results = name_outputs(function(*map(tf.constant, inputs.values())))
    return {name: np.asarray(result) for name, result in results.items()}


def check(folder, function, *arrays, shapes=None, also=(), flags=(), reference=None, **options):
    """Compares the targets with TensorFlow, on `arrays` and then on each list in `also`.

    `reference` is the function for TensorFlow to run, where it has no CPU kernel for `function`.
    The other options are those of `suite.check`.
    """
    samples = [name_inputs(sample) for sample in (arrays, *also)]
    concrete = trace(function, samples[0], shapes)
    graph, ends = concrete.graph, list(concrete.structured_outputs)
    if concrete.variables:
        ends += [op.name for op in graph.control_outputs]
        # The SavedModel's outer graph feeds the function with these.
        op_coverage.COMPARED.add("VarHandleOp")
    op_coverage.record(graph.as_graph_def(), ends)
    model, names = (save_model if concrete.variables else save_graph)(concrete, folder)
    suite.check(
        model,
        [*names, *flags],
        [(inputs, expected(reference or function, inputs)) for inputs in samples],
        folder,
        has_unknown_sizes=not all(x.shape.is_fully_defined() for x in concrete.inputs),
        origin=lambda name: graph.get_operation_by_name(name).inputs[0].name,
        **options,
    )


def check_ncnn(folder, function, *arrays, tolerance=1e-3, **options):
    """Gives the written file."""
    check(folder, function, *arrays, on=["ncnn"], tolerance=tolerance, **options)
    return targets.paths("ncnn", folder)[0]


def check_sizes(folder, function, *samples, **options):
    """Checks the first sample with static shapes, then all with the sizes that differ unknown."""
    check(folder, function, *samples[0], **options)
    shapes = {}
    for name, arrays in zip(name_inputs(samples[0]), zip(*samples, strict=True), strict=True):
        axes = zip(*map(np.shape, arrays), strict=True)
        shapes[name] = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
    check(folder, function, *samples[0], shapes=shapes, also=samples[1:], **options)


def node(kind, inputs, results=("float32",), **attributes):
    """An op that has no Python wrapper. It can be made only while a function is traced."""
    graph = tf.compat.v1.get_default_graph()
    definition = graph.op_def_for_type(kind)
    types = {attribute.name: attribute.type for attribute in definition.attr}
    values = {
        name: op_def_library.value_to_attr_value(value, types[name], name)
        for name, value in attributes.items()
    }
    defaults = {x.name: x.default_value for x in definition.attr if x.HasField("default_value")}
    operands = [tf.convert_to_tensor(x) for x in inputs]
    dtypes = [tf.as_dtype(result) for result in results]
    return graph.create_op(
        kind, operands, dtypes, name=kind.strip("_"), attrs=defaults | values
    ).outputs[0]


def refusal(folder, function, *arrays, shapes=None, on="tflite"):
    """The message with which lathe refuses a function."""
    model, flags = save_graph(trace(function, name_inputs(arrays), shapes), folder)
    return refused("convert", model, *flags, "-o", targets.paths(on, folder)[0])
