"""How weights are rounded, beside rounding each to its nearest level."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import litert
from harness.quantized import INPUT, Model, conv, normal, relative_error, weights


def nearest(kernel):
    """Int8 with a scale for each position along the last axis."""
    scale = np.abs(kernel).reshape(-1, kernel.shape[-1]).max(0) / 127
    return np.round(kernel / scale) * scale


def error_of_nearest(model, layer, kernel):
    return relative_error(np.asarray(layer(model.x, nearest(kernel))), model.want)


def near_one(*shape, seed=0):
    return normal(*shape, seed=seed) / 10 + 1


def related(*shape, seed=0):
    return normal(*shape[:-1], 16, seed=seed) @ weights(16, shape[-1])


def test_errors_cancel_across_the_taps_of_a_convolution_without_samples(tmp_path):
    def smooth(*shape, seed=0):
        return normal(*shape, seed=seed) / 4 + normal(shape[-1], seed=seed)

    kernel = weights(3, 3, 16, 32)
    model = Model(tmp_path, lambda x: conv(x, kernel), (1, 16, 16, 16), smooth)
    model.quantize("weights8", samples=False)
    assert model.error() < error_of_nearest(model, conv, kernel) / 1.5


@pytest.mark.parametrize("width", [100, 1000])
def test_errors_cancel_along_a_row_without_samples(tmp_path, width):
    kernel = weights(width, 64)
    model = Model(tmp_path, lambda x: x @ kernel, (8, width), near_one)
    model.quantize("weights8", samples=False)
    assert model.error() < error_of_nearest(model, np.matmul, kernel) / 3


def test_the_bias_of_a_convolution_makes_up_for_the_mean_error(tmp_path):
    def offset(*shape, seed=0):
        return normal(*shape, seed=seed) / 10 + normal(shape[-1])

    kernel = weights(1, 1, 64, 64)
    model = Model(tmp_path, lambda x: conv(x, kernel), (1, 4, 4, 64), offset)
    model.quantize("weights8")
    assert model.error() < error_of_nearest(model, conv, kernel) / 5


def test_the_bias_of_a_dense_layer_makes_up_for_the_mean_error(tmp_path):
    kernel = weights(64, 64)
    model = Model(tmp_path, lambda x: x @ kernel, (8, 64), near_one)
    model.quantize("weights8")
    assert model.error() < error_of_nearest(model, np.matmul, kernel) / 5


# The wide layers have two spans, and one of them a last run of fewer than 32 columns.
@pytest.mark.parametrize(
    ("mode", "width"), [("weights4", 320), ("weights4", 1056), ("weights8", 1100)]
)
def test_weights_make_up_for_each_other_on_related_inputs(tmp_path, mode, width):
    model = Model(tmp_path, lambda x: x @ weights(width, 70), (8, width), related)
    model.quantize(mode, samples=False)
    plain = model.error()
    assert "matches y0" in model.quantize(mode, "--verify")
    assert model.error() < plain / 2


@pytest.mark.parametrize("mode", ["weights8", "weights4"])
def test_one_sample_does_little_harm_on_unlike_inputs(tmp_path, mode):
    model = Model(tmp_path, lambda x: x @ weights(256, 256), (4, 256))
    model.quantize(mode, samples=False)
    plain = model.error()
    for sample in (normal(4, 256, seed=2), np.zeros((4, 256), "float32")):
        np.savez(model.samples, **{INPUT: sample})
        model.quantize(mode)
        assert model.error() < 1.3 * plain


@pytest.mark.parametrize("samples", [None, False])
@pytest.mark.parametrize("mode", ["weights8", "weights4"])
def test_weights_of_zero_stay_zero(tmp_path, mode, samples):
    kernel = weights(64, 256) + 1
    kernel[32:, :128] = 0
    model = Model(tmp_path, lambda x: x @ kernel, (8, 64), related)
    model.quantize(mode, samples=samples)
    model.x[:, :32] = 0
    # The rows differ only in inputs that the first outputs do not read.
    assert np.ptp(model.run()[:, :128], axis=0).max() < 1e-6


def test_large_input_channels_do_not_set_the_step_of_all(tmp_path):
    sizes = np.where(np.arange(128) % 64 == 5, 60, 1).astype("float32")

    def uneven(*shape, seed=0):
        return (normal(*shape, seed=seed) + 3) * sizes

    kernel = weights(128, 64) / sizes[:, None]
    model = Model(tmp_path, lambda x: x @ kernel, (8, 128), uneven)
    model.quantize("dynamic", samples=False)
    plain = model.error()
    model.quantize("dynamic")
    assert model.error() < plain / 10


def tokens(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2048, shape, dtype="int32")


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    """As in GPT-2, a few channels of the head's input are huge, and their weights nearly equal."""
    table, factors, offsets = normal(2048, 256) / 8, np.ones(256, "float32"), normal(256) / 4
    table[:, :2], factors[:2], offsets[:2] = 0.3 + table[:, :2] / 50, 40, 100

    def function(ids):
        x = jnp.asarray(table)[ids]
        x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        return (x * factors + offsets) @ table.T.copy()

    return Model(tmp_path_factory.mktemp("tied"), function, (16,), tokens)


@pytest.mark.parametrize("samples", [None, False])
@pytest.mark.parametrize(("mode", "bits", "limit"), [("dynamic", 8, 0.03), ("weights4", 4.5, 0.2)])
def test_a_tied_head_survives_huge_channels_and_is_stored_once(tied, mode, bits, limit, samples):
    assert "matches y0" in tied.quantize(mode, "--verify", samples=samples)
    assert tied.file.stat().st_size < 1.15 * 2048 * 256 * bits / 8
    for xnnpack in (True, False):
        got, want = (y - y.mean(-1, keepdims=True) for y in (tied.run(xnnpack), tied.want))
        assert relative_error(got, want) < limit
        assert tied.error(xnnpack) < limit / 10


@pytest.mark.parametrize("samples", [None, False])
@pytest.mark.parametrize(("mode", "bits"), [("weights8", 8), ("weights4", 4.5)])
def test_a_matrix_with_several_readers_is_stored_once(tmp_path, mode, bits, samples):
    table = weights(256, 256)

    def function(ids):
        return jnp.tanh(jnp.asarray(table)[ids % 256] @ table.T.copy()) @ table.T.copy()

    model = Model(tmp_path, function, (16,), tokens)
    model.quantize(mode, samples=samples)
    assert model.file.stat().st_size < 1.4 * table.size * bits / 8
    assert model.error() < 4 * 0.5 ** int(bits)


def test_dynamic_depthwise_weights_are_int8_and_read_in_float(tmp_path):
    kernel = weights(3, 3, 1, 128)
    model = Model(tmp_path, lambda x: conv(x, kernel, groups=128), (1, 6, 6, 128))
    model.quantize("dynamic", samples=False)
    assert litert.operators(model.file) == ["DEQUANTIZE", "DEPTHWISE_CONV_2D"]
    assert model.error() < 0.006


@pytest.mark.parametrize(("mode", "limit"), [("weights8", 0.01), ("weights4", 0.1)])
def test_computed_weights_that_are_read_in_several_waves_keep_their_rows(tmp_path, mode, limit):
    table, factors = normal(70_001, 64), normal(70_001, 1)
    ids = lambda *shape, seed=0: np.int32([0, 1, 65_535, 65_536, 65_537, 70_000])  # noqa: E731
    model = Model(tmp_path, lambda i: (jnp.asarray(table) * factors)[i], (6,), ids)
    model.quantize(mode, samples=False)
    assert model.error() < limit
    assert model.file.stat().st_size < table.nbytes / 3


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_dynamic_transposed_convolution_reads_int8_weights(tmp_path, padding):
    def layer(x):
        y = jax.lax.conv_transpose(x, weights(3, 3, 16, 24), (2, 2), padding)
        return jax.nn.relu(y + normal(24) / 4)

    model = Model(tmp_path, layer, (2, 5, 6, 16))
    model.quantize("dynamic", samples=False)
    operators = litert.operators(model.file)
    assert "TRANSPOSE_CONV" in operators and "DEQUANTIZE" not in operators
    assert max(model.error(xnnpack=True), model.error(xnnpack=False)) < 0.015
