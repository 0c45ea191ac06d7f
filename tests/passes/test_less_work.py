"""Rewrites that lower the work keep the source's results on LiteRT, and do lower it."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models
from harness.command import lathe
from harness.litert import operators
from harness.tf_models import check
from harness.values import floats, weight

ON = ["tflite"]


def flops(model, *flags):
    return json.loads(lathe("inspect", model, *flags, "--json"))["signatures"][0]["flops"]


def share_of_work(folder, model="model.pb"):
    return flops(folder / "converted.tflite") / flops(folder / model)


def count(folder, name):
    return operators(folder / "converted.tflite").count(name)


def layer(x, width, seed):
    return x @ weight(x.shape[-1], width, seed=seed) + floats(width, seed=seed)


def layer_norm(x, seed):
    x = x - x.mean(-1, keepdims=True)
    x = x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-5)
    return x * floats(x.shape[-1], seed=seed) + floats(x.shape[-1], seed=seed + 1)


DIVIDE_HEADS = {
    "split": lambda y: [t.reshape(*t.shape[:2], 2, 16) for t in jnp.split(y, 3, -1)],
    "major": lambda y: list(y.reshape(*y.shape[:2], 3, 2, 16).transpose(2, 0, 1, 3, 4)),
    "by_head": lambda y: [y.reshape(*y.shape[:2], 2, 3, 16)[..., i, :] for i in range(3)],
}


def block(x, divide="split", causal=False):
    q, k, v = DIVIDE_HEADS[divide](layer(layer_norm(x, 1), 96, 3))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4
    if causal:
        scores = jnp.where(jnp.tril(jnp.ones(scores.shape[-2:], bool)), scores, -1e9)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
    x = x + layer(mixed.reshape(x.shape), 32, 4)
    return x + layer(jax.nn.gelu(layer(layer_norm(x, 5), 64, 7)), 32, 8)


@pytest.mark.parametrize("divide", DIVIDE_HEADS)
def test_a_block_keeps_no_slice_scale_or_shift(tmp_path, divide):
    jax_models.check(tmp_path, lambda x: block(x, divide), floats(2, 20, 32), on=ON)
    # What is left is two norms, each of one product and one sum, and two residual sums.
    assert [count(tmp_path, name) for name in ("SLICE", "DIV", "MUL", "ADD")] == [0, 0, 2, 4]


def test_a_block_of_unknown_sizes_keeps_its_results(tmp_path):
    shapes, other = ["b, n, _"], [floats(1, 7, 32)]
    jax_models.check(tmp_path, block, floats(2, 20, 32), on=ON, shapes=shapes, also=[other])
    assert count(tmp_path, "FULLY_CONNECTED") == 6


HEADS = {
    "class_token": lambda x: block(x)[:, 0],
    "last_token": lambda x: block(x, causal=True)[:, -1],
    "two_readers": lambda x: (lambda y: [y[:, 3], y[:, 40, :8]])(block(x)),
    "gathered": lambda x: block(x)[:, np.array([50, 2, 50])],
}


@pytest.mark.parametrize("head", HEADS)
def test_only_the_tokens_that_are_read_are_computed(tmp_path, head):
    jax_models.check(tmp_path, HEADS[head], floats(2, 64, 32), on=ON)
    assert share_of_work(tmp_path, "model.jax") < (0.05 if "token" in head else 0.25)


def test_one_token_of_an_unknown_batch_is_computed(tmp_path):
    x, other = floats(2, 64, 32), [floats(3, 64, 32)]
    jax_models.check(tmp_path, HEADS["class_token"], x, on=ON, shapes=["b, _, _"], also=[other])
    assert share_of_work(tmp_path, "model.jax") < 0.05


def test_a_masked_nan_stays_masked(tmp_path):
    def model(x):
        return jax.nn.softmax(jnp.where(np.arange(80) < 70, x, -jnp.inf))

    x = floats(80, 80)
    x[:, 70:] = np.nan
    jax_models.check(tmp_path, model, x, on=ON)


def conv(x, size, width, stride=1, seed=0, padding="SAME"):
    filters = weight(size, size, x.shape[-1], width, seed=seed)
    return tf.nn.conv2d(x, filters, stride, padding) + floats(width, seed=seed)


@pytest.mark.parametrize("size", [32, 33])
def test_a_block_before_a_strided_layer_skips_the_other_pixels(tmp_path, size):
    def model(x):
        x = tf.nn.relu(x + conv(tf.nn.relu(conv(x, 3, 16)), 1, 32, seed=1))
        return conv(x, 1, 8, 2, seed=2), conv(x, 1, 4, 2, seed=3)

    check(tmp_path, model, floats(1, size, size, 32), on=ON)
    assert share_of_work(tmp_path) < 0.3


def average(x, size, stride):
    return tf.nn.avg_pool2d(x, size, stride, "SAME")


REORDERED = {
    "pooled": lambda x: average(conv(x, 1, 24), 2, 2),
    "mean": lambda x: tf.reduce_mean(conv(x, 1, 24), [1, 2]),
    "linear": lambda x: conv(tf.image.resize(x, [31, 24]), 1, 8),
    "nearest": lambda x: conv(tf.image.resize(x, [24, 24], "nearest"), 1, 8),
    "merged": lambda x: conv(conv(x, 3, 48, 2), 1, 8, seed=1),
}


@pytest.mark.parametrize("case", REORDERED)
def test_a_linear_layer_goes_where_it_is_cheapest(tmp_path, case):
    check(tmp_path, REORDERED[case], floats(2, 12, 12, 32), on=ON)
    assert share_of_work(tmp_path) < 0.3


def test_a_layer_on_joined_parts_takes_each_before_it_is_enlarged(tmp_path):
    def model(fine, coarse):
        wide = tf.reshape(layer(coarse, 96, 1), [1, 3, 4, 96])
        parts = [fine, tf.sin(fine), tf.image.resize(wide, [12, 16]), tf.cos(fine)]
        return conv(tf.concat(parts, -1), 1, 24)

    check(tmp_path, model, floats(1, 12, 16, 4), floats(1, 12, 8), on=ON)
    assert share_of_work(tmp_path) < 0.3
    assert [count(tmp_path, name) for name in ("FULLY_CONNECTED", "CONV_2D")] == [1, 2]


def test_a_layer_gives_its_channels_in_the_order_that_is_gathered(tmp_path):
    order = np.arange(12).reshape(3, 4).T.ravel()
    check(tmp_path, lambda x: tf.gather(conv(x, 3, 12), order, axis=3), floats(1, 5, 5, 4), on=ON)
    assert operators(tmp_path / "converted.tflite") == ["CONV_2D"]


def depthwise(x, height, width, dilation=1):
    filters = weight(height, width, x.shape[-1], 1, seed=height)
    return tf.nn.depthwise_conv2d(x, filters, [1] * 4, "SAME", dilations=[dilation] * 2)


def scaled(x, seed):
    return x * floats(8, seed=seed) + floats(8, seed=seed + 1)


BRANCHES = {
    "repvgg": (1, lambda x: scaled(scaled(x, 1) + conv(x, 1, 8) + conv(x, 3, 8, seed=1), 3)),
    "strided": (1, lambda x: conv(x, 3, 4, 2) - conv(x, 1, 4, 2, seed=1)),
    "depthwise": (1, lambda x: x - (depthwise(x, 1, 3) - depthwise(x, 5, 5))),
    "dilated": (1, lambda x: depthwise(x, 3, 3, 2) + depthwise(x, 1, 1)),
    "crossed": (2, lambda x: depthwise(x, 1, 3) + depthwise(x, 3, 1)),
    "interleaved": (2, lambda x: depthwise(x, 3, 3, 2) + depthwise(x, 3, 3)),
    "other_groups": (2, lambda x: depthwise(x, 3, 3) + conv(x, 1, 8)),
}


@pytest.mark.parametrize("case", BRANCHES)
def test_parallel_convolutions_merge_if_one_covers_the_others(tmp_path, case):
    layers, model = BRANCHES[case]
    check(tmp_path, model, floats(2, 9, 9, 8), on=ON)
    assert len(operators(tmp_path / "converted.tflite")) == 2 * layers - 1


def test_a_layer_that_narrows_goes_before_a_padded_average(tmp_path):
    check(tmp_path, lambda x: conv(average(x, 3, 1), 1, 4), floats(1, 9, 9, 32), on=ON)
    assert operators(tmp_path / "converted.tflite") == ["CONV_2D", "AVERAGE_POOL_2D"]


@pytest.mark.parametrize(
    ("activation", "scale", "written"),
    [
        (tf.nn.relu, floats(8, low=0.2), ["MAXIMUM"]),
        (tf.nn.relu, floats(8), ["MAXIMUM", "MINIMUM"]),
        (tf.nn.relu6, 4 * floats(8), ["MAXIMUM", "MINIMUM"]),
        (tf.nn.relu, np.arange(8, dtype="float32"), ["MUL", "ADD"]),
    ],
)
def test_a_batch_norm_folds_through_its_activation(tmp_path, activation, scale, written):
    def model(x):
        return conv(activation(x * scale + floats(8, seed=5)), 2, 4, padding="VALID")

    check(tmp_path, model, floats(1, 9, 9, 8), on=ON)
    assert operators(tmp_path / "converted.tflite") == [*written, "CONV_2D"]


def test_a_shift_stays_before_padding_and_far_from_zero(tmp_path):
    def model(x, far, narrow):
        padded = conv(x * floats(8) + floats(8, seed=1), 3, 4)
        return padded, conv(far - 1e5, 1, 4), conv((narrow - 8) * 4096, 1, 4, seed=1)

    x = floats(1, 9, 9, 8)
    check(tmp_path, model, x, x + 1e5, x / 4096 + 8, on=ON)
