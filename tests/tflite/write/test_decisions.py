"""Kernels that only estimate must not tip a rounding or a comparison."""

import numpy as np
import tensorflow as tf
from harness.tf_models import check


def test_a_mean_of_equal_numbers_is_that_number(tmp_path):
    def model(a):
        return tf.floor(tf.reduce_mean(a, 1)), tf.reduce_mean(tf.cast(a > 0, "float32"), 1) >= 1

    rows = np.arange(1, 100, dtype="float32")[:, None] * np.ones(41, "float32")
    check(tmp_path, model, rows, on=["tflite"], tolerance=0)


def test_so_is_the_mean_of_a_window(tmp_path):
    def model(a):
        return [tf.floor(tf.nn.avg_pool2d(a, [1, 41], 1, edge)) for edge in ("VALID", "SAME")]

    image = np.arange(1, 100, dtype="float32") * np.ones((1, 2, 45, 1), "float32")
    check(tmp_path, model, image, on=["tflite"], tolerance=0)


def test_the_root_of_a_square_is_whole(tmp_path):
    def model(a):
        return tf.floor(tf.sqrt(a)), tf.math.ceil(tf.sqrt(a)), tf.sqrt(a / 4) <= 28.5

    squares = np.arange(2000, dtype="float32") ** 2
    values = np.concatenate([squares, squares - 1, np.float32([np.inf, -np.inf, np.nan])])
    check(tmp_path, model, values, on=["tflite"], tolerance=0)
