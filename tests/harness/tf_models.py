"""Writes TensorFlow functions as models, and checks what lathe makes of them."""

import numpy as np
import tensorflow as tf

from harness import targets
from harness.compare import TOLERANCE, assert_outputs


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


def check(folder, function, *arrays, on=("run", "tflite"), shapes=None, also=(), **options):
    """Compares each target in `on` with TensorFlow, on `arrays` and on each list in `also`."""
    concrete = trace(function, name_inputs(arrays), shapes)
    model, flags = (save_model if concrete.variables else save_graph)(concrete, folder)
    samples = [name_inputs(sample) for sample in (arrays, *also)]
    wanted = [expected(function, inputs) for inputs in samples]
    for target in on:
        run = targets.load(model, target, folder, *flags, *options.get("flags", ()))
        for inputs, want in zip(samples, wanted, strict=True):
            assert_outputs(run(inputs), want, options.get("tolerance", TOLERANCE), target)
