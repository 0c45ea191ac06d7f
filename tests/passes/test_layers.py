"""Attention, rotary positions and recurrent layers are found however a framework spells them."""

import re
from collections import Counter

import flax.linen as linen
import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
from harness import jax_models, ncnn, onnx_models, suite, tf_models
from harness.command import lathe
from harness.values import floats

Q, K, V = (floats(2, 4, length, 8, seed=seed) for seed, length in enumerate((5, 7, 7)))
ALLOWED = np.tril(np.ones((5, 7), bool))
ANGLES = floats(5, 4)


def raised(folder, model, flags, calls, **options):
    """The ops of the hub's text, which must give the wanted outputs on every target."""
    text = folder / "hub.mlir"
    lathe("convert", model, *flags, "--to", "mlir", "-o", text)
    suite.check(text, [], calls, folder, **options)
    return Counter(re.findall(r"= lathe\.(\w+)", text.read_text()))


def from_jax(folder, function, *arrays):
    jitted = jax_models.jit(function)
    call = jax_models.name_inputs(arrays), {k: np.asarray(y) for k, y in jitted(*arrays).items()}
    return raised(folder, jax_models.save(jitted, arrays, folder), [], [call])


def from_tensorflow(folder, function, *samples, shapes=None, **options):
    inputs = [tf_models.name_inputs([x]) for x in samples]
    model, flags = tf_models.save_model(tf_models.trace(function, inputs[0], shapes), folder)
    calls = [(fed, tf_models.expected(function, fed)) for fed in inputs]
    return raised(folder, model, flags, calls, **options)


def places_first(x):
    return x.swapaxes(1, 2)


ATTENTIONS = {
    "plain": lambda q, k, v: jax.nn.softmax(q @ k.mT / 3) @ v,
    "added mask": lambda q, k, v: jax.nn.softmax((q * 0.3) @ k.mT + ALLOWED * 9.0) @ v,
    "chosen mask": lambda q, k, v: jax.nn.softmax(jnp.where(ALLOWED, q @ k.mT, -1e9)) @ v,
    "inverted mask": lambda q, k, v: jax.nn.softmax(jnp.where(q[..., :7] > 1, -5.0, q @ k.mT)) @ v,
    "keys first": lambda q, k, v: v.mT @ jax.nn.softmax(k @ q.mT + floats(7, 5), -2),
    "one query": lambda q, k, v: jax.nn.softmax(q[:, :, :1] @ k.mT) @ v,
    "no heads": lambda q, k, v: jax.nn.softmax(q[0, 0] @ k[0, 0].T) @ v[0, 0],
    "shared keys": lambda q, k, v: (
        jax.nn.softmax(q @ k[:, :2].repeat(2, 1).mT) @ v[:, :2].repeat(2, 1)
    ),
    "flax": lambda *xs: linen.dot_product_attention(*map(places_first, xs), mask=ALLOWED),
    "jax": lambda *xs: jax.nn.dot_product_attention(*map(places_first, xs), is_causal=True),
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_from_jax(tmp_path, name):
    ops = from_jax(tmp_path, ATTENTIONS[name], Q, K, V)
    assert (ops["attention"], ops["softmax"], ops["matmul"]) == (1, 0, 0)


def test_attention_from_keras(tmp_path):
    layer, x = keras.layers.MultiHeadAttention(2, 4), floats(2, 5, 8)
    layer(x, x)
    ops = from_tensorflow(tmp_path, lambda x: layer(x, x, use_causal_mask=True), x)
    assert (ops["attention"], ops["softmax"]) == (1, 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda q, k, v: jax.nn.softmax(q @ k.mT, -2) @ v,
        lambda q, k, v: jax.nn.softmax(q @ k.mT, 1) @ v,
        lambda q, k, v: (jax.nn.softmax(q @ k.mT) * ALLOWED) @ v,
        lambda q, k, v: jax.nn.log_softmax(q @ k.mT) @ v,
    ],
)
def test_what_is_nearly_attention_stays(tmp_path, function):
    assert from_jax(tmp_path, function, Q, K, V)["attention"] == 0


def joined(x, angles):
    a, b, c, s = x[..., :4], x[..., 4:], jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([a * c - b * s, b * c + a * s], -1)


def summed(x, angles):
    return x * jnp.cos(angles) + jnp.concatenate([-x[..., 4:], x[..., :4]], -1) * jnp.sin(angles)


def neighbours(x, angles):
    a, b = (jax.lax.slice_in_dim(x, first, 8, 2, 3) for first in (0, 1))
    c, s = jnp.cos(angles), jnp.sin(angles)
    return jnp.stack([a * c - b * s, a * s + b * c], -1).reshape(x.shape)


ROTARIES = {
    "joined": joined,
    "summed": lambda x, angles: summed(x, jnp.concatenate([angles, angles], -1)),
    "fixed tables": lambda x, angles: summed(x, np.tile(ANGLES, 2)) + angles[0, 0],
    "neighbours": neighbours,
}


@pytest.mark.parametrize("name", ROTARIES)
def test_rotary_positions(tmp_path, name):
    assert from_jax(tmp_path, ROTARIES[name], Q, ANGLES)["rotary"] == 1


def test_a_point_that_is_turned_by_several_angles_is_no_rotation(tmp_path):
    def turn(point, angles):
        x, y, c, s = point[:, :1], point[:, 1:2], jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([x * c - y * s, y * c + x * s], -1)

    assert from_jax(tmp_path, turn, floats(4, 6), floats(3))["rotary"] == 0


def test_tables_with_unequal_halves_are_no_rotation(tmp_path):
    assert from_jax(tmp_path, summed, Q, floats(5, 8))["rotary"] == 0


@pytest.mark.parametrize(
    ("kind", "options"),
    [("LSTM", {}), ("GRU", {}), ("GRU", {"reset_after": False}), ("SimpleRNN", {})],
)
def test_recurrent_layers_from_keras(tmp_path, kind, options):
    def layer(**more):
        return getattr(keras.layers, kind)(6, bias_initializer="random_normal", **options, **more)

    model = keras.Sequential([keras.layers.Bidirectional(layer(return_sequences=True)), layer()])
    samples = floats(3, 20, 5), floats(2, 9, 5)
    model(samples[0])
    ops = from_tensorflow(
        tmp_path, model, *samples, shapes={"a": [None, None, 5]}, on=["run", "tflite"]
    )
    assert (ops["recurrent"], ops["while"], ops["reverse"]) == (3, 0, 0)


@pytest.mark.parametrize("kind", [linen.LSTMCell, linen.GRUCell, linen.OptimizedLSTMCell])
def test_stacked_cells_leave_their_loop_to_what_else_it_does(tmp_path, kind):
    cell, xs = kind(6), floats(60, 2, 6)
    state = cell.initialize_carry(jax.random.key(0), xs[0].shape)
    weights = [cell.init(jax.random.key(seed), state, xs[0]) for seed in (1, 2)]

    def step(carried, x):
        first, y = cell.apply(weights[0], carried[0], jnp.sin(x))
        second, y = cell.apply(weights[1], carried[1], y)
        return (first, second, carried[2] / 2 + y), y * 2

    ops = from_jax(tmp_path, lambda xs: jax.lax.scan(step, (state, state, xs[0]), xs), xs)
    assert (ops["recurrent"], ops["while"], ops["dense"]) == (2, 1, 0)


def test_cell_whose_memory_is_shown_stays(tmp_path):
    cell, xs = linen.LSTMCell(6), floats(60, 2, 6)
    state = cell.initialize_carry(jax.random.key(0), xs[0].shape)
    weights = cell.init(jax.random.key(1), state, xs[0])

    def step(carried, x):
        carried, _ = cell.apply(weights, carried, x)
        return carried, carried[0]

    assert from_jax(tmp_path, lambda xs: jax.lax.scan(step, state, xs), xs)["recurrent"] == 0


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_ncnn_runs_both_ways_through_any_length(tmp_path, kind, gates):
    def model(g, x):
        weights = [floats(2, gates * 4, n) / 2 for n in (3, 4)]
        options = {"linear_before_reset": 1} if kind == "GRU" else {}
        y = getattr(g, kind)(x, *weights, direction="bidirectional", hidden_size=4, **options)
        return g.Relu(y)

    sizes = {"shapes": {"a": ["t", 1, 3]}, "also": [[floats(9, 1, 3)]]}
    onnx_models.check(tmp_path, model, floats(5, 1, 3), **sizes, on=["ncnn"])
    assert ncnn.layers(tmp_path / "converted.param").count(kind) == 2
    assert (tmp_path / "converted.bin").stat().st_size < 1.2 * 4 * 2 * gates * 4 * (3 + 4 + 2)


def test_rows_without_keys_under_two_masks_that_overflow(tmp_path):
    lowest = np.finfo("float32").min

    def model(g, x, allowed):
        mask = g.Add(g.Where(allowed, 0.0, lowest), g.Where(g.Transpose(allowed), 0.0, lowest))
        weights = g.Softmax(g.Add(g.MatMul(x, g.Transpose(x)), mask))
        return g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), x)

    allowed = np.outer([0, 1, 1], [0, 1, 1]) > 0
    onnx_models.check(tmp_path, model, floats(3, 4), allowed, on=["stablehlo"])


def test_one_query_head_against_repeated_keys(tmp_path):
    def attend(q, k, v):
        return jax.nn.softmax(q[:, :1] @ k[:, :1].repeat(4, 1).mT) @ v[:, :1].repeat(4, 1)

    assert from_jax(tmp_path, attend, Q, K, V).total() > 0
