"""With 16-bit blobs, as on a phone: what stays in half precision, and what must not."""

import numpy as np
import pytest
import tensorflow as tf
from harness import ncnn, targets
from harness.tf_models import check_ncnn as check
from harness.tf_models import save_graph, trace
from harness.values import normal

IMAGE = normal(1, 24, 24, 8)


def convolution(x, channels=8):
    return tf.nn.conv2d(x, normal(3, 3, x.shape[-1], channels) / 8, 1, "SAME")


def network(x):
    x = tf.nn.relu(convolution(x, 64))
    x = tf.nn.max_pool(x + tf.nn.silu(convolution(x, 64) / 3), 2, 2, "VALID")
    return tf.reshape(convolution(x, 16), [1, -1]) @ normal(12 * 12 * 16, 40) / 100


AFTER_A_LAYER = {
    "argmax": lambda z: tf.argmax(z, -1),
    "log_softmax": tf.nn.log_softmax,
    "threshold": lambda z: tf.cast(tf.sigmoid(z) > 0.5, "float32"),
    "mish": lambda z: z * tf.tanh(tf.nn.softplus(z)),
    "l2_of_large": lambda z: tf.math.l2_normalize(z * 200, -1),
    "l2_of_zeros": lambda z: tf.math.l2_normalize(tf.nn.relu(z - 99), -1),
    "variance": lambda z: tf.math.reduce_variance(z * 1000, -1),
    "exp": lambda z: tf.exp(z * 5),
    "fake_quant": lambda z: tf.quantization.fake_quant_with_min_max_args(z, -3, 3),
    "masked": lambda z: tf.nn.softmax(z + tf.constant([-1e9, 0] * 4)),
}


@pytest.mark.parametrize("name", AFTER_A_LAYER)
def test_fragile_op_after_a_layer(tmp_path, name):
    def model(x):
        features = tf.nn.relu(x[:, 0, 0] @ normal(8, 16)) @ normal(16, 8) / 8
        return [AFTER_A_LAYER[name](z) for z in (features, convolution(x))]

    check(tmp_path, model, IMAGE)


@pytest.mark.parametrize("name", ["log_softmax", "mish", "l2_of_large", "variance"])
def test_fragile_op_reads_the_result_of_a_half_layer(tmp_path, name):
    def model(x):
        return AFTER_A_LAYER[name](convolution(tf.nn.relu(convolution(x, 64)), 64) / 3)

    assert ncnn.half_layers(check(tmp_path, model, IMAGE)) == ["Convolution"] * 2


def test_ordinary_network_is_all_in_half_precision(tmp_path):
    file = check(tmp_path, network, IMAGE)
    assert ncnn.half_layers(file) == ncnn.layers(file)


def test_decision_takes_only_the_cheap_end_of_a_network(tmp_path):
    half = ncnn.half_layers(check(tmp_path, lambda x: tf.argmax(network(x), 1), IMAGE))
    assert half.count("Convolution") == 3
    assert "InnerProduct" not in half


@pytest.mark.parametrize(
    "model",
    [
        lambda x: convolution(tf.nn.relu(convolution(x * 1e6))),
        lambda x: convolution(tf.square(x * 300)),
        lambda x: tf.nn.conv2d(x, normal(1, 1, 8, 8) * 1e-7, 1, "SAME"),
        lambda x: tf.nn.relu(x[:, 0, 0] @ normal(8, 32)) @ normal(32, 1),
    ],
)
def test_values_that_may_leave_float16_stay_in_float32(tmp_path, model):
    assert not ncnn.half_layers(check(tmp_path, model, IMAGE))


@pytest.mark.parametrize(("weigh", "count"), [(tf.nn.softmax, 2), (tf.nn.relu, 0)])
def test_product_of_activations_is_half_only_around_a_softmax(tmp_path, weigh, count):
    def model(x):
        rows = tf.reshape(tf.nn.relu(convolution(x)), [-1, 8])
        return weigh(tf.matmul(rows, rows, transpose_b=True) / 8) @ rows

    assert ncnn.half_layers(check(tmp_path, model, IMAGE)).count("MatMul") == count


@pytest.mark.parametrize(
    ("model", "exact"),
    [
        (lambda x, y: tf.nn.avg_pool2d(y, 12, 12, "VALID"), "Pooling"),
        (lambda x, y: y * y[..., ::-1], "BinaryOp"),
        (lambda x, y: tf.abs(tf.sigmoid(y - 14) * 40000), "Sigmoid"),
        (lambda x, y: tf.nn.softmax(y + x), "Softmax"),
    ],
    ids=["wide window", "gate", "before a large factor", "mask that is an input"],
)
def test_what_float16_would_overflow_in_is_float32(tmp_path, model, exact):
    file = check(tmp_path, lambda x: convolution(model(x, tf.nn.relu(convolution(x)))), IMAGE)
    assert exact in set(ncnn.layers(file)) - set(ncnn.half_layers(file))


def test_quantized_layers_are_float16_but_not_bfloat16(tmp_path):
    def model(x):
        for _ in range(2):
            x = tf.quantization.fake_quant_with_min_max_args(convolution(x, 64) / 3, -3, 3)
        return x

    graph, flags = save_graph(trace(model, {"a": IMAGE}), tmp_path)
    file, report = targets.convert(graph, "ncnn", tmp_path, *flags)
    assert ncnn.half_layers(file) == ["Convolution"] * 2
    exact, phone = (
        ncnn.load(file, report, **way)({"a": IMAGE})["y0"]
        for way in ({}, {"use_bf16_storage": True})
    )
    np.testing.assert_array_equal(phone, exact)


def test_groups_of_several_channels(tmp_path):
    def model(x):
        grouped = tf.nn.conv2d(convolution(x), normal(3, 3, 4, 6), 1, "SAME")
        return tf.nn.depthwise_conv2d(grouped, normal(3, 3, 6, 2), [1] * 4, "SAME")

    assert ncnn.half_layers(check(tmp_path, model, IMAGE)).count("ConvolutionDepthWise") == 2


def test_token_ids_stay_whole(tmp_path):
    table = normal(5000, 8)

    def model(x):
        return tf.gather(table, x) + tf.cast(x == 2049, "float32")[..., None], tf.gather(
            table, x * 1
        )

    check(tmp_path, model, np.int32([[4999, 257, 2049, 0]]))
