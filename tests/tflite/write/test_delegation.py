"""Forms that suit XNNPACK keep TensorFlow's results, and `inspect` knows what it takes."""

import json
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from harness.command import lathe
from harness.litert import interpreter, operators, tables
from harness.quantized import Model, conv, weights
from harness.tf_models import check
from harness.values import floats, ints, weight

ON = ["tflite"]


def delegation(file):
    """How many partitions the real delegate makes, and the operators that it leaves."""
    runtime = interpreter(file)
    runtime.allocate_tensors()
    ops = runtime._get_ops_details()
    partitions = [op for op in ops if op["op_name"] == "DELEGATE"]
    writers = {tensor: op for op in ops for tensor in op["outputs"]}
    # A partition takes the place of its operators as the writer of what others read.
    left, work = {}, [port["index"] for port in runtime.get_output_details()]
    while work:
        if (op := writers.get(work.pop())) and op["index"] not in left:
            left[op["index"]] = op["op_name"]
            work.extend(op["inputs"])
    return len(partitions), Counter(name for name in left.values() if name != "DELEGATE")


def assert_one_partition(folder):
    assert delegation(folder / "converted.tflite") == (1, {})


@pytest.mark.parametrize("shape", [(6,), (3, 5)])
def test_forms_for_the_gpu_accelerator_stay_in_xnnpack(tmp_path, shape):
    check(tmp_path, lambda a: tf.tanh(a + weight(*shape)) * weight(*shape), floats(*shape), on=ON)
    assert_one_partition(tmp_path)


@pytest.mark.parametrize(
    ("extent", "stride", "dilation", "padding"),
    [
        ((7, 7), 1, 1, "SAME"),
        ((7, 7), 2, 1, "SAME"),
        ((7, 7), 1, 2, "SAME"),
        ((6, 8), 1, 1, "SAME"),
        ((9, 5), 2, 1, "VALID"),
        ((1, 31), 1, 1, "SAME"),
        ((13, 13), 1, 1, "SAME"),
    ],
)
def test_a_large_depthwise_filter_is_divided(tmp_path, extent, stride, dilation, padding):
    def model(x):
        strides = [1, stride, stride, 1]
        y = tf.nn.depthwise_conv2d(x, weight(*extent, 8, 1), strides, padding, None, [dilation] * 2)
        return tf.nn.relu(y + floats(8))

    check(tmp_path, model, floats(2, 12, 15, 8), on=ON)
    assert_one_partition(tmp_path)
    file = tmp_path / "converted.tflite"
    graph = tables(file).subgraphs[0]
    taps = [
        np.prod(graph.tensors[op.inputs[1]].shape[:3])
        for op, name in zip(graph.operators, operators(file), strict=True)
        if name == "DEPTHWISE_CONV_2D"
    ]
    assert max(taps) <= 25
    assert sum(taps) == np.prod(extent)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("extent", "stride"), [((2, 2), 2), ((3, 3), 2), ((4, 5), 2), ((5, 3), 3), ((8, 8), 4)]
)
def test_a_transposed_convolution_becomes_plain_ones(tmp_path, extent, stride, padding):
    def model(x):
        sizes = [
            n * stride + (k - stride) * (padding == "VALID")
            for n, k in zip(x.shape[1:3], extent, strict=True)
        ]
        shape = [tf.shape(x)[0], *sizes, 16]
        y = tf.nn.conv2d_transpose(x, weight(*extent, 16, 32), shape, stride, padding)
        return y + floats(16)

    shapes, other = {"a": [None, 12, 13, 32]}, [floats(3, 12, 13, 32)]
    check(tmp_path, model, floats(1, 12, 13, 32), on=ON, shapes=shapes, also=[other])
    assert "TRANSPOSE_CONV" not in operators(tmp_path / "converted.tflite")


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_divided_layers_take_an_image_of_any_size(tmp_path, padding):
    def model(x):
        x = tf.nn.depthwise_conv2d(x, weight(7, 7, 32, 1), [1] * 4, padding)
        height, width = (2 * tf.shape(x)[i] + (padding == "VALID") for i in (1, 2))
        return tf.nn.conv2d_transpose(x, weight(3, 3, 8, 32), [1, height, width, 8], 2, padding)

    shapes, other = {"a": [1, None, None, 32]}, [floats(1, 7, 16, 32)]
    check(tmp_path, model, floats(1, 12, 13, 32), on=ON, shapes=shapes, also=[other])
    assert operators(tmp_path / "converted.tflite").count("DEPTHWISE_CONV_2D") == 3


def test_a_large_depthwise_filter_is_divided_in_int8_too(tmp_path):
    model = Model(tmp_path, lambda x: conv(x, weights(7, 7, 1, 16), groups=16), (1, 12, 12, 16))
    assert "DEPTHWISE" not in model.quantize("int8")
    assert model.error() < 0.04
    assert operators(model.file).count("DEPTHWISE_CONV_2D") == 3


KEPT_INSIDE = {
    "strides": lambda x: x[:, 1::2, 3:20:4],
    "six_parts": lambda x: tf.concat([x + i for i in range(6)], 2),
    "many_parts": lambda x: tf.concat([x + i for i in range(23)], -1),
    "powers": lambda x: x**3 + x**4 + (x * x + 1) ** -1,
    "unit_clamp": lambda x: tf.clip_by_value(x, 0, 1),
}


def test_a_strided_slice_of_an_unknown_batch_is_delegated(tmp_path):
    x, shapes, other = floats(2, 8, 24, 8), {"a": [None, 8, 24, 8]}, [floats(3, 8, 24, 8)]
    check(tmp_path, KEPT_INSIDE["strides"], x, on=ON, shapes=shapes, also=[other])
    assert_one_partition(tmp_path)


@pytest.mark.parametrize("case", KEPT_INSIDE)
def test_an_op_is_spelled_so_that_the_delegate_takes_it(tmp_path, case):
    check(tmp_path, KEPT_INSIDE[case], floats(2, 32, 32, 32), on=ON)
    assert_one_partition(tmp_path)


def everything(x, ids):
    image = tf.nn.conv2d(x, weight(3, 3, 4, 8), 1, "SAME")
    image = tf.nn.depth_to_space(tf.nn.max_pool2d(tf.nn.elu(image), 2, 2, "SAME"), 2)
    image = tf.image.resize(tf.sin(image), [8, 8], "nearest") + tf.image.resize(image, [8, 8])
    image = tf.pad(image, [[0, 0], [1, 1], [0, 0], [0, 0]], "REFLECT")
    rows = tf.reshape(tf.transpose(image, [0, 2, 1, 3]), [-1, 8, 20])
    rows = tf.nn.softmax(tf.where(rows > 0, rows, -9.0)) + tf.gather(weight(10, 20), ids + 1)
    rows = tf.concat([tf.exp(rows[:, :, i : i + 2] * (i + 2)) for i in range(6)], 2)
    scores = tf.matmul(tf.cumsum(rows, 1), tf.nn.log_softmax(rows), transpose_b=True)
    flat = tf.reshape(tf.nn.gelu(scores)[:, ::3], [-1])
    return tf.reduce_mean(scores, 1) ** 2, tf.argmax(rows, 2), tf.floor(flat * 1e-3 + 0.5)


@pytest.mark.parametrize("batch", [1, None])
def test_inspect_names_what_the_delegate_leaves(tmp_path, batch):
    shapes = {"a": [batch, 6, 6, 4]}
    check(tmp_path, everything, floats(1, 6, 6, 4), ints(8, high=9), on=ON, shapes=shapes)
    words = ["inspect", tmp_path / "model.pb", *(f"--output=y{i}" for i in range(3))]
    found = json.loads(lathe(*words, "--json"))["signatures"][0]["litert"]
    kinds = Counter(op["kind"] for op in found["outside"])
    assert (found["partitions"], kinds) == delegation(tmp_path / "converted.tflite")
    report = json.loads((tmp_path / "report.json").read_text())
    assert found["activation_bytes"] == report.get("activation_bytes")
    assert "1 CUMSUM  'Cumsum'" in lathe(*words)
