"""The writer adds to a TFLite source no operator that it did without, or has already."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, targets
from harness.command import lathe
from harness.tf_models import save_graph, trace
from harness.values import floats, weight

INT16 = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


def operators(file):
    tables = litert.tables(file)
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in tables.operatorCodes]
    return Counter(codes[op.opcodeIndex] for g in tables.subgraphs for op in g.operators or [])


def assert_no_growth(file, samples, *flags):
    again = file.with_name("again.tflite")
    lathe("convert", file, "-o", again, *flags)
    assert operators(again).total() <= operators(file).total()
    for x in samples:
        want, got = (litert.load(each)({"a": x}) for each in (file, again))
        for name, value in want.items():
            np.testing.assert_allclose(got[name], value, atol=1e-5, strict=True)


def from_tensorflow(folder, function, shape, scheme="float"):
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(shape, name="a"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    if scheme != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if scheme.startswith("int"):
        converter.representative_dataset = lambda: [[floats(*shape)]]
    if scheme == "int16":
        converter.target_spec.supported_ops = [INT16]
    (file := folder / "source.tflite").write_bytes(converter.convert())
    return file


def condition(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: x @ weight(8, 8), lambda: -x)


def loop(x):
    rows = tf.shape(x)[0]
    return tf.while_loop(
        lambda i, _: i < rows, lambda i, y: (i + 1, tf.tanh(y @ weight(8, 8))), [0, x]
    )[1]


def shortcut(x):
    x = tf.nn.conv2d(x, weight(3, 3, 16, 16), 1, "SAME")
    return tf.nn.conv2d(x, weight(1, 1, 16, 80), 2, "SAME")


def attention(x):
    return tf.nn.softmax(tf.matmul(x @ weight(8, 8), tf.nn.relu(x), transpose_b=True))


@pytest.mark.parametrize(
    ("function", "shape", "scheme"),
    [
        (condition, [None, 8], "float"),
        (loop, [None, 8], "float"),
        (shortcut, [1, 8, 8, 16], "float"),
        (lambda x: tf.nn.conv2d(x, weight(3, 3, 8, 32), 1, "VALID"), [1, 8, 8, 16], "dynamic"),
        (attention, [1, 6, 8], "int8"),
        (attention, [1, 6, 8], "int16"),
    ],
    ids=["condition", "loop", "shortcut", "groups", "int8", "int16"],
)
def test_file_from_tensorflow(tmp_path, function, shape, scheme):
    file = from_tensorflow(tmp_path, function, shape, scheme)
    assert_no_growth(file, [floats(*(size or 3 for size in shape))])


def picked(x):
    return tf.gather(x, tf.where(x[:, 0] > 0)[:, 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.reduce_sum(picked(x), 0),
        lambda x: tf.nn.conv1d(picked(x)[..., None], weight(3, 1, 4), 1, "SAME"),
        lambda x: tf.nn.softmax(tf.matmul(y := picked(x), y, transpose_b=True)) @ y,
        lambda x: tf.foldl(lambda h, row: tf.sin(h) + row[0], picked(x), floats(8)),
    ],
    ids=["sum", "convolution", "attention", "loop"],
)
def test_file_with_guards(tmp_path, function):
    model, flags = save_graph(trace(function, {"a": floats(4, 8)}), tmp_path)
    file, _ = targets.convert(model, "tflite", tmp_path, *flags)
    assert_no_growth(file, [floats(4, 8), -np.abs(floats(4, 8))])


@pytest.mark.parametrize("mode", ["float16", "dynamic"])
def test_quantizing_weights_keeps_operators_that_have_none(tmp_path, mode):
    def model(x):
        return tf.math.l2_normalize(tf.one_hot(tf.argmax(x, 1), 8) + tf.nn.log_softmax(x), 1)

    assert_no_growth(from_tensorflow(tmp_path, model, [3, 8]), [floats(3, 8)], "--quantize", mode)
