"""Random programs on ncnn, in float32 and with 16-bit blobs, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import ncnn, targets
from harness.random_graphs import SEEDS, random_graph
from harness.random_networks import random_network
from harness.tf_models import check_ncnn as check
from harness.tf_models import expected, save_graph, trace


def guarded(dice, shape):
    """Each is continuous, and its other side is NaN."""
    return dice.pick(
        [
            lambda x: tf.where(x > 1, tf.math.log(x), 0.0),
            lambda x: tf.where(x >= 0, x * tf.sqrt(x), x),
            lambda x: tf.where(tf.math.is_nan(x), 0.5, x),
            lambda x: tf.math.divide_no_nan(x * x, tf.abs(x)),
        ]
    )


def past_float16(dice, shape):
    return dice.pick(
        [
            lambda x: tf.sqrt(tf.square(x * 1000) + 1) / 1000,
            lambda x: tf.math.log1p(tf.exp(x * 2)),
            lambda x: x * tf.math.rsqrt(tf.reduce_sum(tf.square(x)) + 1),
        ]
    )


def by_position(dice, shape):
    if not shape:
        return None
    axis = dice.below(len(shape))
    keys = dice.values(3, shape[axis])
    return lambda x: tf.gather(
        x, tf.argmax(keys + tf.cast(tf.reduce_any(x > 99), "float32"), 1), axis=axis
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_graph(tmp_path, seed):
    steps = [guarded, past_float16, by_position] * 2 * (seed % 2)
    check(tmp_path, *random_graph(seed, empties=False, more_steps=steps))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_network(tmp_path, seed):
    function, x = random_network(seed)
    shapes = {"a": [None, *x.shape[1:]]} if len(x) == 1 else None
    check(tmp_path, function, x, shapes=shapes)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_quantized_network(tmp_path, seed):
    function, x = random_network(seed)
    model, names = save_graph(trace(function, {"a": x}), tmp_path)
    np.savez(tmp_path / "samples.npz", a=x)
    mode = ["int8", "--calibration", tmp_path / "samples.npz"] if seed % 4 else ["float16"]
    file, report = targets.convert(model, "ncnn", tmp_path, *names, "--quantize", *mode)
    for options in ({}, ncnn.PHONE):
        got = ncnn.load(file, report, **options)({"a": x})
        for name, want in expected(function, {"a": x}).items():
            ncnn.assert_near(got[name], want, name)
