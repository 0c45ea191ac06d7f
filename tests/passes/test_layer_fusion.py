"""What is folded into a layer keeps TensorFlow's results, and leaves one operator."""

import numpy as np
import pytest
import tensorflow as tf
from harness.litert import operators
from harness.tf_models import check, check_sizes
from harness.values import floats, weight

IMAGES = [floats(1, 9, 8, 4)], [floats(2, 6, 11, 4)]
LAYERS = {
    "conv": lambda a: tf.nn.conv2d(a, weight(3, 3, 4, 4), 1, "SAME"),
    "grouped": lambda a: tf.nn.conv2d(a, weight(3, 3, 2, 4), 1, "SAME"),
    "depthwise": lambda a: tf.nn.depthwise_conv2d(a, weight(3, 3, 4, 1), [1] * 4, "SAME"),
    "transposed": lambda a: tf.nn.conv2d_transpose(a, weight(3, 3, 4, 4), [1, 18, 16, 4], 2),
    "atrous": lambda a: tf.nn.atrous_conv2d(a, weight(3, 3, 4, 4), 2, "SAME"),
    "padded": lambda a: tf.nn.conv2d(
        tf.pad(a, [[0, 0], [1, 1], [1, 1], [0, 0]]), weight(3, 3, 4, 4), 1, "VALID"
    ),
}


def normalized(x):
    return (x - weight(4, seed=1)) / (1 + weight(4, seed=2) ** 2) * weight(4, seed=3) + weight(4)


def written(folder):
    return [name for name in operators(folder / "converted.tflite") if name != "DELEGATE"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_batch_norm_joins_its_layer(tmp_path, layer):
    check(tmp_path, lambda a: normalized(LAYERS[layer](a)), *IMAGES[0])
    assert len(written(tmp_path)) == 1


@pytest.mark.parametrize("layer", ["conv", "grouped", "depthwise", "transposed"])
def test_a_scale_joins_the_layer_after_it(tmp_path, layer):
    check(tmp_path, lambda a: LAYERS[layer](a * weight(4)), *IMAGES[0])
    assert len(written(tmp_path)) == 1


def test_constants_that_vary_by_pixel_or_widen_stay_right(tmp_path):
    def model(a):
        column = tf.nn.conv2d(a, weight(1, 1, 4, 1), 1, "SAME")
        return (
            LAYERS["conv"](a * weight(8, 1)) + weight(9, 1, 1),
            column * weight(3),
            tf.reshape(LAYERS["grouped"](a), [-1, 8]) * weight(8),
            1 - LAYERS["depthwise"](a + 1) * np.float32([[[[[2]]]]]),
        )

    check(tmp_path, model, *IMAGES[0])


def test_a_sandwich_of_unknown_size_becomes_a_dilation(tmp_path):
    check_sizes(tmp_path, LAYERS["atrous"], *IMAGES)
    assert written(tmp_path) == ["CONV_2D"]


def test_a_sandwich_over_one_axis_may_hold_a_batch_norm(tmp_path):
    def model(a):
        def inside(x, *_):
            return tf.nn.relu(normalized(tf.nn.conv1d(x, weight(3, 4, 4), 1, "VALID")))

        return tf.nn.with_space_to_batch(a, [3], "SAME", inside, filter_shape=[3, 4, 4])

    check_sizes(tmp_path, model, [floats(1, 10, 4)], [floats(1, 14, 4)])
    assert "SPACE_TO_BATCH_ND" not in written(tmp_path)
