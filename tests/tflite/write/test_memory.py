"""The order of operators, and the peak memory in the report."""

import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, litert, targets
from harness.command import lathe

X = np.linspace(0, 1, 64 * 256, dtype="float32").reshape(64, 256)


def wide(x):
    """Makes eight large tensors before it sums any."""
    waves = [jnp.sin(x * (2.0 + i)) for i in range(8)]
    return [wave.sum(1) for wave in waves]


def residual(x):
    for width in (512, 128, 1024):
        weights = np.eye(256, width, dtype="float32")
        x = x + jnp.tanh(x @ weights) @ weights.T
    return x


def lopsided(x):
    small = jnp.cos(x)
    return jnp.sin(jnp.concatenate([x, -x, x * x])).reshape(3, 64, 256).sum(0) * small


def arena_bytes(file):
    """The span of addresses at which LiteRT has put the tensors that are not constants."""
    model, interpreter = litert.tables(file), litert.interpreter(file, xnnpack=False)
    interpreter.allocate_tensors()
    graph = model.subgraphs[0]
    made = [*graph.inputs, *(index for op in graph.operators for index in op.outputs)]
    views = [interpreter.tensor(index)() for index in made]
    return max(x.ctypes.data + x.nbytes for x in views) - min(x.ctypes.data for x in views)


def convert(function, folder, shapes=None):
    model = jax_models.save(jax_models.jit(function), [X], folder, shapes)
    return targets.convert(model, "tflite", folder)


@pytest.mark.parametrize("function", [wide, residual, lopsided])
def test_the_reported_peak_is_what_the_arena_needs(tmp_path, function):
    jax_models.check(tmp_path, function, X, on=("tflite",))
    file, report = convert(function, tmp_path)
    assert 0.95 <= arena_bytes(file) / report["activation_bytes"] <= 1.2


def test_a_large_tensor_is_used_up_before_the_next_is_made(tmp_path):
    file, _ = convert(wide, tmp_path)
    assert arena_bytes(file) < 4 * X.nbytes
    summary = lathe("convert", tmp_path / "model.jax", "-o", file)
    assert "activations take" in summary


def test_unknown_sizes_have_no_peak(tmp_path):
    assert convert(wide, tmp_path, ["b, _"])[1]["activation_bytes"] is None
