"""Ops that need a size which is known only as the model runs."""

import numpy as np
import pytest
import tensorflow as tf
from harness import ncnn
from harness.tf_models import check_ncnn as check
from harness.values import normal

TABLE = normal(64, 4)


def length(x):
    return tf.shape(x)[1]


def causal(x):
    places = tf.range(length(x))
    scores = tf.matmul(x, x, transpose_b=True)
    return tf.nn.softmax(tf.where(places[:, None] >= places, scores, -1e9)) @ x


SEQUENCES = {
    "positions": lambda x: (x + tf.gather(TABLE, tf.range(length(x))), x + table_start(x)),
    "sizes": lambda x: (tf.shape(x), (length(x) + 1) // 2, x / tf.cast(length(x), "float32")),
    "slices": lambda x: (x[:, -1], x[:, ::-1], x[:, ::2], x[:, :5], x[:, 1::3, ::2]),
    "differences": lambda x: (x[:, 1:] - x[:, :-1], x[:, 1:-1][:, 1:]),
    "fills": lambda x: (tf.ones([length(x) * 2 + 1]), tf.tile(x[:, :1], [1, length(x), 1])),
    "whole_blocks": lambda x: tf.pad(
        x, [[0, 0], [0, (length(x) + 3) // 4 * 4 - length(x)], [0, 0]]
    ),
    "mask": causal,
    "running_count": lambda x: tf.cumsum(tf.cast(x[..., :1] * x[:, None, :, 0] > 0, "int32"), 2),
    "extremes": lambda x: (tf.argmax(x, 1), tf.math.top_k(x, 2).indices),
    "branch": lambda x: tf.cond(x[0, 0, 0] > 0, lambda: x * 2, lambda: tf.sin(x)),
}


def table_start(x):
    return tf.constant(TABLE)[: length(x)]


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequences_of_any_length(tmp_path, name):
    samples = [[normal(1, size, 4)] for size in (13, 4, 16, 64)]
    check(tmp_path, SEQUENCES[name], *samples[0], shapes={"a": [1, None, 4]}, also=samples[1:])


def test_images_of_any_size(tmp_path):
    def model(x):
        small, size = tf.nn.avg_pool2d(x, 3, 2, "SAME"), tf.shape(x)[1:3]
        resized = [tf.image.resize(small, size, method) for method in ("bilinear", "nearest")]
        return resized, x[:, ::2, ::-1]

    samples = [[normal(1, *size, 3)] for size in ((9, 14), (4, 3), (32, 31))]
    file = check(tmp_path, model, *samples[0], shapes={"a": [1, None, None, 3]}, also=samples[1:])
    assert ncnn.layers(file).count("Interp") == 1


def test_a_size_is_measured_whatever_the_tensor_holds(tmp_path):
    x = np.float32([[[np.nan], [np.inf], [-np.inf], [0]]])
    check(tmp_path, lambda x: tf.range(length(x)), x, shapes={"a": [1, None, 1]}, tolerance=0)


def test_the_last_row_is_cropped_at_any_length(tmp_path):
    x = normal(1, 2**20 + 5, 2)
    file = check(tmp_path, lambda x: (x[:, -1], x[:, -3]), x, shapes={"a": [1, None, 2]})
    assert "GridSample" not in ncnn.layers(file)
