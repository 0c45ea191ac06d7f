"""Where int8 leaves floats between its layers, and those round their inputs at run time."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from harness import litert
from harness.command import refused
from harness.quantized import INPUT, Model, cnn, conv, normal, relative_error, transformer, weights

OUTLIERS = np.where(np.arange(64) % 21 == 0, 60, 1).astype("float32")


def with_outliers(x):
    """A few channels of the norm are large, and far from zero."""
    x = x + jax.nn.relu(x @ weights(64, 64))
    y = (jax.nn.standardize(x) + 2) * OUTLIERS
    return y @ (weights(64, 64, seed=1) / OUTLIERS[:, None]) + x


def hard_swishes(x):
    for seed in range(3):
        x = jax.nn.hard_swish(conv(x, weights(3, 3, 16, 16, seed=seed)))
    return conv(x, weights(3, 3, 16, 16, seed=3))


def lstm(xs):
    h = c = jnp.zeros((1, 32))
    for x in xs:
        i, f, g, o = jnp.split(jnp.concatenate([x, h], 1) @ weights(64, 128) * 2, 4, 1)
        c = jax.nn.sigmoid(f + 2) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
    return h


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (transformer, (1, 8, 64)),
        (with_outliers, (1, 8, 64)),
        (hard_swishes, (1, 12, 12, 16)),
        (lstm, (6, 1, 32)),
    ],
)
def test_layers_between_floats_are_dynamic(tmp_path, function, shape):
    model = Model(tmp_path, function, shape)
    summary = model.quantize("int8", "--verify")
    assert re.search("in float: .*dynamic", summary)
    assert "QUANTIZE" not in litert.operators(model.file)
    told = float(re.search(r"error +y0 +([\d.]+)%", summary)[1]) / 100
    for xnnpack in (True, False):
        assert told / 2 < model.error(xnnpack) < min(2 * told, 0.03)


def test_a_run_of_convolutions_keeps_fixed_grids_beside_dynamic_layers(tmp_path):
    def staged(x):
        y = jax.nn.standardize(cnn(x))
        return jax.nn.gelu(y @ weights(40, 64)) @ weights(64, 64)

    model = Model(tmp_path, staged, (1, 12, 12, 3))
    floats = re.search(r"in float: \d+ \((.*)\)", model.quantize("int8", "--verify"))[1]
    assert "dynamic FULLY_CONNECTED" in floats and "CONV" not in floats
    assert model.error() < 0.05


def plain(x):
    return jax.nn.relu(x @ weights(64, 64)) @ weights(64, 64, seed=1)


def test_a_model_that_needs_no_floats_gets_none(tmp_path):
    assert "in float" not in Model(tmp_path, plain, (8, 64)).quantize("int8")


def test_rows_of_unlike_sizes_make_layers_dynamic(tmp_path):
    def rows(*shape, seed=0):
        return normal(*shape, seed=seed) * np.exp(2 * normal(*shape[:-1], 1, seed=seed + 7))

    model = Model(tmp_path, plain, (8, 64), rows)
    assert "dynamic" in model.quantize("int8") and model.error() < 0.02


@pytest.mark.parametrize("flags", [("--all-integer",), ("--io", "int8"), ("--device", "micro")])
def test_no_layer_is_dynamic_for_a_device_of_integers(tmp_path, flags):
    def mixing(x):
        return jax.nn.hard_swish(x @ weights(64, 64)) @ weights(64, 64, seed=1)

    assert "in float" not in Model(tmp_path, mixing, (8, 64)).quantize("int8", *flags)


def perceptron(x, width=64):
    return jax.nn.gelu(x @ weights(width, width)) @ weights(width, width, seed=1)


@pytest.mark.parametrize("odd", [-np.inf, np.nan])
def test_a_table_that_is_not_finite_stays_in_float(tmp_path, odd):
    table = normal(50, 64)
    table[49, 3] = odd

    def ids(*shape, seed=0):
        """Only the test reads the last row."""
        return np.arange(42, 50, dtype="int32") if seed else np.int32(abs(normal(*shape)) * 9)

    def looked_up(x):
        return perceptron(jnp.fmax(jnp.asarray(table)[x], 0))

    model = Model(tmp_path, looked_up, (8,), ids)
    assert "dynamic" in model.quantize("int8") and model.error() < 0.03


def test_layers_too_small_to_be_dynamic_are_fixed(tmp_path):
    model = Model(tmp_path, lambda x: perceptron(x, 32), (8, 32))
    assert "FULLY_CONNECTED" not in model.quantize("int8") and model.error() < 0.03


def test_samples_of_zeros_are_refused(tmp_path):
    model = Model(tmp_path, perceptron, (8, 64), lambda *shape, seed=0: np.zeros(shape, "float32"))
    assert "zero in all samples" in refused(*model.command("int8"))


def test_a_norm_makes_layers_dynamic_on_onnx_runtime(tmp_path):
    model = Model(tmp_path, with_outliers, (1, 8, 64))
    model.file = tmp_path / "m.onnx"
    model.quantize("int8")
    assert b"DynamicQuantizeLinear" in model.file.read_bytes()
    [got] = onnxruntime.InferenceSession(model.file).run(None, {INPUT: model.x})
    assert relative_error(got, model.want) < 0.03
