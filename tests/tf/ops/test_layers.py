"""The ops of networks, in the forms for which runtimes have layers of their own."""

import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check
from harness.values import normal

IMAGE = normal(1, 9, 8, 4)
IDS = np.int32([[3, 0, 9, 5]])


def convolutions(x):
    line, volume = x[:, :, 0], tf.reshape(x, [1, 3, 3, 8, 4])
    return [
        tf.nn.relu6(tf.nn.conv2d(x, normal(3, 2, 4, 5), [2, 1], "SAME") + normal(5)),
        tf.nn.leaky_relu(tf.nn.conv2d(x, normal(2, 3, 2, 6), 1, "VALID", dilations=[2, 1])),
        tf.sigmoid(tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 2), [1, 2, 2, 1], "SAME")),
        tf.nn.conv2d(x, normal(3, 3, 4, 2), 1, [[0, 0], [0, 2], [1, 0], [0, 0]]),
        tf.nn.conv2d(tf.concat([x, -x], 0), normal(1, 1, 4, 3), 2, "SAME"),
        tf.nn.conv2d(x, x[0, :2, :2, :, None], 1, "VALID"),
        tf.nn.conv1d(line, normal(3, 4, 2), 2, "SAME"),
        tf.nn.conv1d(line, normal(3, 1, 4), 1, "SAME"),
        tf.nn.conv3d(volume, normal(2, 1, 3, 4, 2), [1, 1, 2, 3, 1], "SAME"),
        tf.nn.conv2d_transpose(x, normal(3, 2, 5, 4), [1, 18, 23, 5], [2, 3], "SAME"),
        tf.nn.conv2d_transpose(x, normal(2, 2, 3, 4), [1, 19, 17, 3], 2, "VALID"),
        tf.nn.conv1d_transpose(line, normal(3, 2, 4), [1, 18, 2], 2, "SAME"),
        tf.nn.conv3d_transpose(volume, normal(2, 1, 3, 2, 4), [1, 7, 3, 10, 2], [2, 1, 1], "VALID"),
    ]


def pools(x):
    volume = tf.reshape(x, [1, 3, 3, 8, 4])
    return [
        [pool(x, [3, 2], [2, 1], padding), pool(volume, [2, 1, 3], [1, 2, 2], padding)]
        for pool in (tf.nn.max_pool, tf.nn.avg_pool)
        for padding in ("SAME", "VALID")
    ] + [tf.nn.lrn(x, 1, 2.0, 0.3, 0.6), tf.nn.depth_to_space(x, 2)]


def resizes(x):
    return [
        resize(images=x, size=size, **{option: True} if option else {})
        for resize in (tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor)
        for option in (None, "align_corners", "half_pixel_centers")
        for size in ([18, 24], [5, 1], [7, 100])
    ]


def functions(x):
    names = "abs negative floor ceil round square exp sin cos tan atan tanh sigmoid softplus sign"
    names += " erf expm1 sinh cosh asinh"
    positive = tf.abs(x) + 0.1
    return [
        [getattr(tf.math, name)(x) for name in names.split()],
        [function(x) for function in (tf.nn.elu, tf.nn.selu, tf.nn.silu, tf.nn.gelu)],
        [function(positive) for function in (tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.log1p)],
        [x**3, x**-2, tf.nn.relu(x) ** 1.5, 2**x, tf.nn.softplus(x * 100), tf.atan2(x, positive)],
        [tf.math.log(tf.nn.relu(x)), tf.math.log1p(tf.maximum(x, -1))],
        [2 - x, 2 / x, x // 0.5, tf.maximum(x, 0) + tf.minimum(x, 0) * normal(4)],
    ]


def masks(x):
    whole = tf.round(x)
    tests = [tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal]
    masked = tf.where(normal(8, 4) > -0.5, x, -np.inf)
    return [
        [test(whole, whole[:, :1]) for test in tests],
        [(x > 0) & ~(x > 1), (x > 1) | (x < 0), tf.math.is_finite(masked), tf.math.is_inf(masked)],
        [masked, tf.where(x > 0, x, x * x), tf.argmax(x, 2), tf.cast(x * 3, "int32") * 2],
    ]


def in_channels_first(x):
    """Ops on axes, after a convolution has put them in another order."""
    y = tf.nn.conv2d(x, normal(1, 1, 4, 8), 1, "SAME")
    mean, variance = tf.nn.moments(y, [1, 2], keepdims=True)
    return [
        [reduce(y, axes) for reduce in (tf.reduce_sum, tf.reduce_max) for axes in (1, 3, [1, 2])],
        [
            [tf.nn.softmax(y, axis), tf.cumsum(y, axis), tf.concat([y, -y], axis)]
            for axis in (0, 2, 3)
        ],
        [tf.pad(y, [[0, 0], [1, 2], [0, 1], [1, 0]], mode) for mode in ("REFLECT", "SYMMETRIC")],
        [y[:, 1:7:2, ::-1, 3:], tf.tile(y, [2, 1, 3, 1]), tf.gather(y, [5, 1, 2], axis=3)],
        [tf.reshape(y, shape) for shape in ([1, 72, 8], [9, 64], [3, 3, 2, 4, 8], [-1])],
        [y * normal(8) + normal(8), y + normal(9, 1, 1), tf.nn.space_to_depth(y[:, 1:], 2)],
        [tf.tensordot(y, normal(8, 3), 1), tf.einsum("bhwc,bhvc->bhwv", y, tf.sin(y))],
        (y - mean) * tf.math.rsqrt(variance + 1e-3) * normal(8) + normal(8),
        y * tf.math.rsqrt(tf.reduce_mean(y * y, -1, keepdims=True) + 1e-3),
    ]


@pytest.mark.parametrize(
    "function", [convolutions, pools, resizes, functions, masks, in_channels_first]
)
def test_ops_match_tensorflow(tmp_path, function):
    check(tmp_path, function, IMAGE)


def test_ids_serve_as_rows_and_as_numbers(tmp_path):
    def lookup(ids, x):
        rows = tf.gather(normal(10, 6), ids) * tf.cast(ids != 0, "float32")[..., None]
        return rows, tf.gather(x, 9 - ids), tf.one_hot(ids, 10), tf.cast(ids - 4, "float32")

    check(tmp_path, lookup, IDS, normal(10, 2))


def test_dense_layer_of_one_output_leaves_four_axes(tmp_path):
    def model(x):
        return tf.reduce_min(tf.tanh(tf.tensordot(x, normal(3, 1), 1)), [0, 2])

    check(tmp_path, model, normal(2, 4, 2, 4, 3))


def test_inputs_and_constants_can_be_outputs(tmp_path):
    check(tmp_path, lambda x, s, unused: (x, x, s + 1, tf.constant([1.0, 2])), IMAGE, normal(), IDS)
