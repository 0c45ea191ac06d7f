"""Loops nested so deeply that conversion would never end if each level doubled its work."""

import numpy as np
import pytest
import tensorflow as tf
from harness import tf_models

DEPTH = 24


def counting(inner, x, n):
    return tf.while_loop(lambda i, _: i < n, lambda i, x: (i + 1, inner(x) + 1), (0, x))[1]


def growing(inner, x, n):
    def step(i, x):
        return i + 1, tf.concat([inner(x), [1.0]], 0)

    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(lambda i, _: i < n, step, (0, x), shape_invariants=shapes)[1]


def listing(inner, x, n):
    def step(i, rows):
        return i + 1, rows.write(i, inner(x) + 1)

    _, rows = tf.while_loop(lambda i, _: i < n, step, (0, tf.TensorArray(tf.float32, n)))
    return tf.reduce_sum(rows.stack(), 0)


@pytest.mark.parametrize("level", [counting, growing, listing])
def test_deeply_nested_loops_convert(tmp_path, level):
    def model(x, n):
        def nest(depth):
            return lambda x: level(nest(depth - 1), x, n) if depth else tf.sin(x)

        return nest(DEPTH)(x)

    def reference(x, n):
        x = tf.sin(x)
        return tf.concat([x, tf.ones(DEPTH)], 0) if level is growing else x + DEPTH

    arrays = np.float32([1, 2]), np.int32(1)
    tf_models.check(tmp_path, model, *arrays, on=("run",), reference=reference)


def fixed(inner, x, n):
    def step(i, x, last):
        return i + 1, inner(x) + 1, x

    return sum(tf.while_loop(lambda i, *_: i < 3, step, (0, x, x))[1:])


@pytest.mark.parametrize("level", [counting, growing, listing, fixed])
def test_op_without_a_conversion_is_named_from_within_deep_loops(tmp_path, level):
    def model(x, n):
        def nest(depth):
            if depth == 0:
                return lambda x: tf.raw_ops.BesselJ0(x=x, name="culprit")
            return lambda x: level(nest(depth - 1), x, n)

        return nest(DEPTH)(x)

    message = tf_models.refusal(tmp_path, model, np.float32([1, 2]), np.int32(1))
    assert "no conversion" in message and "culprit" in message
