"""Writes TensorFlow functions as models, and checks what lathe makes of them."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library

from harness import targets
from harness.command import refused
from harness.compare import TOLERANCE, assert_close

# Where a model is checked, unless a test says otherwise. The second list needs static shapes.
ANY_SHAPE = ("run", "tflite")
STATIC_SHAPE = ("stablehlo",)

# The op types of every graph that has been compared with TensorFlow in this run.
COMPARED = set()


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


def record(graph_def):
    """Counts the ops of a graph as compared with TensorFlow."""
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    COMPARED.update(node.op for body in bodies for node in body)


def differences(concrete, got, want, tolerance):
    """A message for each wrong output, which names the op that computes it."""
    assert sorted(got) == sorted(want)
    for name, value in want.items():
        producer = concrete.graph.get_operation_by_name(name).inputs[0].name
        try:
            assert_close(got[name], value, tolerance)
        except AssertionError as error:
            yield f"{name} ({producer}): {error}"


def check(folder, function, *arrays, on=ANY_SHAPE, shapes=None, also=(), **options):
    """Compares each target in `on` with TensorFlow, on `arrays` and on each list in `also`.

    The options are `flags`, `tolerance`, and `reference`: the function for TensorFlow to run, where
    it has no CPU kernel for `function`.
    """
    concrete = trace(function, name_inputs(arrays), shapes)
    record(concrete.graph.as_graph_def())
    model, flags = (save_model if concrete.variables else save_graph)(concrete, folder)
    samples = [name_inputs(sample) for sample in (arrays, *also)]
    wanted = [expected(options.get("reference", function), inputs) for inputs in samples]
    tolerance = options.get("tolerance", TOLERANCE)
    for target in on:
        run = targets.load(model, target, folder, *flags, *options.get("flags", ()))
        for inputs, want in zip(samples, wanted, strict=True):
            wrong = list(differences(concrete, run(inputs), want, tolerance))
            sizes = [x.shape for x in inputs.values()]
            assert not wrong, "\n".join([f"on {target}, for inputs of {sizes}:", *wrong])


def check_sizes(folder, function, *samples, **options):
    """Checks the first sample with static shapes, then all with the sizes that differ unknown."""
    outputs = trace(function, name_inputs(samples[0])).outputs
    is_static = all(y.shape.is_fully_defined() for y in outputs)
    check(folder, function, *samples[0], on=ANY_SHAPE + STATIC_SHAPE * is_static, **options)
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


def refusal(folder, function, *arrays, shapes=None):
    """The message with which lathe refuses a function."""
    model, flags = save_graph(trace(function, name_inputs(arrays), shapes), folder)
    return refused("convert", model, *flags, "-o", folder / "refused.tflite")
