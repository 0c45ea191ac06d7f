"""What keeps the error low, and what shows where it comes from."""

import jax
import numpy as np
import pytest
from harness import litert
from harness.quantized import INPUT, Model, attention, conv, normal, weights


def test_a_huge_mask_does_not_swallow_the_scores(tmp_path):
    model = Model(tmp_path, attention, (1, 8, 64))
    assert "in float" not in model.quantize("int8")
    assert model.error() < 0.05


def test_dead_channels_and_large_biases_stay_integer_and_right(tmp_path):
    kernel = weights(16, 4) * np.float32([1, 0, 1e-9, 1])
    model = Model(tmp_path, lambda x: x @ kernel + np.float32([0, 2, -3, 0]), (8, 16))
    assert "in float" not in model.quantize("int8")
    np.testing.assert_allclose(model.run()[:, 1:3], model.want[:, 1:3], atol=0.03)


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_large_values_can_be_normalized(tmp_path, mode):
    large = lambda *shape, seed=0: normal(*shape, seed=seed).clip(-2, 2) * 1e6  # noqa: E731
    model = Model(
        tmp_path, lambda x: x * jax.lax.rsqrt((x * x).sum(-1, keepdims=True)), (8, 64), large
    )
    # The test input has a row that is shorter than all the samples', so it is the sample here.
    np.savez(model.samples, **{INPUT: model.x})
    model.quantize(mode)
    assert model.error() < 0.02


def test_an_outlier_in_the_residual_stream_does_not_drown_the_other_channels(tmp_path):
    loud = np.float32([200] + [1] * 31)

    def block(x):
        y = jax.nn.standardize(x + jax.nn.relu(x @ weights(32, 64)) @ (weights(64, 32) * loud))
        return (y * (200 / loud)) @ weights(32, 16)

    model = Model(tmp_path, block, (1, 24, 32), count=64)
    model.quantize("int8", "--max-error", "inf")
    beside_floats = model.error()
    assert litert.operators(model.file).count("FULLY_CONNECTED") == 3
    assert "in float" not in model.quantize("int8", "--max-error", "inf", "--all-integer")
    assert beside_floats < model.error() / 3


def test_weak_channels_survive_between_layers(tmp_path):
    gains = np.logspace(0, -1.5, 16, dtype="float32")

    def layers(x):
        x = jax.nn.relu(conv(x, weights(1, 1, 3, 16) * gains))
        return conv(x, weights(3, 3, 1, 16) / gains, groups=16)

    model = Model(tmp_path, layers, (1, 12, 12, 3))
    model.quantize("int8")
    assert model.error() < 0.03
