"""What int8 and int16 make of loops, state, masks, and tensors that are hard to round."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import litert
from harness.command import lathe
from harness.quantized import INPUT, Model, conv, normal, recurrent, relative_error, weights

GAINS = np.logspace(0, -1.5, 16, dtype="float32")


def run_on_integers(file, report, inputs):
    """The real outputs for each of the real `inputs`, of a model that holds no float."""
    assert all(t.type != 0 for graph in litert.tables(file).subgraphs for t in graph.tensors)
    ports = json.loads(report.read_text())
    (source,), (result,) = ports["inputs"], ports["outputs"]
    results = []
    for xnnpack in (True, False):
        run = litert.load(file, xnnpack=xnnpack)
        levels = (np.round(inputs / source["scale"]) + source["zero_point"]).clip(-128, 127)
        got = np.float32([run({source["name"]: x.astype("int8")})[result["name"]] for x in levels])
        results.append((got - result["zero_point"]) * result["scale"])
    return results


def branching(x):
    y = x @ weights(16, 16)
    index = jnp.argmax(y[0]) % 2
    return jax.lax.switch(index, [lambda: jnp.tanh(y), lambda: y @ weights(16, 16, seed=1)])


@pytest.mark.parametrize(("function", "shape"), [(recurrent, (50, 1, 64)), (branching, (8, 16))])
def test_loops_and_conditions_carry_integers(tmp_path, function, shape):
    model = Model(tmp_path, function, shape)
    model.quantize("int8", "--io", "int8", "--report", tmp_path / "r.json")
    assert {"WHILE", "IF"} & {*litert.operators(model.file)}
    for got in run_on_integers(model.file, tmp_path / "r.json", model.x[None]):
        assert relative_error(got[0], model.want) < 0.05


def test_variables_hold_integers(tmp_path):
    module = tf.Module()
    module.state = tf.Variable(normal(4, 16) / 4)

    @tf.function(input_signature=[tf.TensorSpec((4, 16), name="x")])
    def step(x):
        return {"y": module.state.assign(tf.tanh(x @ weights(16, 16) + module.state / 2)) + 0}

    tf.saved_model.save(module, tmp_path / "model", step)
    np.savez(tmp_path / "s.npz", x=normal(16, 4, 16))
    file, report, xs = tmp_path / "m.tflite", tmp_path / "r.json", normal(3, 4, 16)
    flags = "--quantize", "int8", "--calibration", tmp_path / "s.npz", "--io", "int8"
    lathe("convert", tmp_path / "model", "-o", file, *flags, "--report", report)
    want = np.float32([step(x)["y"] for x in xs])
    for got in run_on_integers(file, report, xs):
        assert relative_error(got, want) < 0.03


MASKS = {
    "added": lambda scores, kept: scores + (1 - kept) * -1e9,
    "subtracted": lambda scores, kept: scores - (1 - kept) * 1e9,
    "negated": lambda scores, kept: scores + (kept - 1) * 1e4,
    "selected": lambda scores, kept: jnp.where(kept > 0, scores, np.finfo("float32").min),
    "infinite": lambda scores, kept: jnp.where(kept > 0, scores, -np.inf),
}


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_that_is_computed_does_not_swallow_the_scores(tmp_path, mask):
    def attend(x):
        kept = (jnp.arange(8) <= jnp.argmax(x[:, 1:9], -1)[:, None]).astype("float32")
        return jax.nn.softmax(MASKS[mask](x @ weights(16, 8), kept))

    def clear(*shape, seed=0):
        """With a plain greatest element, which rounding cannot move."""
        return normal(*shape, seed=seed).clip(-2, 2) + 5 * np.eye(8, 16, 1, "float32")

    model = Model(tmp_path, attend, (8, 16), clear)
    model.quantize("int8")
    assert model.error() < 0.06


def residual(x):
    x = conv(x, weights(1, 1, 3, 16) * GAINS)
    x = x + conv(jax.nn.relu(x), weights(1, 1, 16, 16) / GAINS[:, None] * GAINS)
    return conv(x, weights(3, 3, 1, 16) / GAINS, groups=16)


def joined(x):
    parts = [
        jax.nn.relu6(conv(x, weights(1, 1, 3, 8, seed=i) * GAINS[8 * i :][:8])) for i in (0, 1)
    ]
    return conv(jnp.concatenate(parts, -1), weights(3, 3, 1, 16) / GAINS, groups=16)


def flattened(x):
    x = jax.nn.leaky_relu(conv(x, weights(1, 1, 3, 16) * GAINS))
    return x.reshape(72, 32) @ (weights(32, 16) / np.tile(GAINS, 2)[:, None])


def normalized(x):
    x = jax.nn.relu(conv(x, weights(1, 1, 3, 16) * GAINS)) / GAINS + normal(16)
    return jnp.tanh(x)


@pytest.mark.parametrize("function", [residual, joined, flattened, normalized])
def test_weak_channels_survive(tmp_path, function):
    model = Model(tmp_path, function, (1, 12, 12, 3))
    model.quantize("int8", "--all-integer")
    assert model.error() < 0.04


def test_a_budget_of_zero_keeps_the_bound_of_relu6(tmp_path):
    model = Model(tmp_path, joined, (1, 12, 12, 3))
    model.quantize("int8", "--max-error", 0)
    model.x *= 50
    assert relative_error(model.run(), joined(model.x)) < 1e-5


def test_a_gate_has_its_steps_where_it_is_not_saturated(tmp_path):
    def gates(x):
        y = x @ weights(16, 32) * 30
        return jnp.tanh(y[:, :16] + 1) * jax.nn.sigmoid(y[:, 16:])

    whole = lambda *shape, seed=0: np.sign(normal(*shape, seed=seed))  # noqa: E731
    model = Model(tmp_path, gates, (64, 16), whole)
    model.quantize("int8")
    assert model.error() < 0.08


def test_many_small_probabilities_survive(tmp_path):
    model = Model(tmp_path, lambda x: jax.nn.softmax(x / 4) @ weights(1024, 8), (4, 1024))
    assert "SOFTMAX" in model.quantize("int8")
    assert model.error() < 0.05


def test_int16_has_room_beyond_the_samples(tmp_path):
    model = Model(tmp_path, lambda x: x @ weights(16, 16), (8, 16))
    model.quantize("int16")
    model.x = np.load(model.samples)[INPUT][0] * 1.8
    assert relative_error(model.run(), model.x @ weights(16, 16)) < 0.01


@pytest.mark.parametrize("inputs", [256, 2048])
def test_int16_sums_do_not_overflow(tmp_path, inputs):
    near_one = lambda *shape, seed=0: 1 + normal(*shape, seed=seed) / 100  # noqa: E731
    model = Model(tmp_path, lambda x: x @ np.ones((inputs, 4), "float32"), (2, inputs), near_one)
    model.quantize("int16")
    assert model.error() < 1e-3


@pytest.mark.parametrize(
    ("channels", "kernel", "strides", "padding", "folded"),
    [
        (1, (10, 4), (2, 2), "SAME", (5, 2, 4)),
        (3, (7, 7), (2, 2), [(3, 3), (2, 5)], (7, 4, 6)),
        (1, (3, 30), (1, 16), "VALID", (3, 4, 8)),
        (1, (5, 7), (3, 3), "VALID", (2, 3, 9)),
        (3, (3, 3), (2, 2), "SAME", (3, 3, 3)),
    ],
)
def test_strides_become_channels_of_a_narrow_layer(
    tmp_path, channels, kernel, strides, padding, folded
):
    def first(x):
        layout = "NHWC", "HWIO", "NHWC"
        filters = weights(*kernel, channels, 32)
        return jax.lax.conv_general_dilated(x, filters, strides, padding, dimension_numbers=layout)

    model = Model(tmp_path, first, (2, 47, 101, channels))
    model.quantize("int8", "--all-integer", "--verify")
    tensors = litert.interpreter(model.file).get_tensor_details()
    assert (32, *folded) in [tuple(tensor["shape"]) for tensor in tensors]
    assert model.error() < 0.03 and model.error(xnnpack=False) < 0.03
