"""Layers become the operators that ONNX Runtime has fast kernels for, with the channels first."""

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, onnx_runtime, tf_models
from harness.quantized import conv, weights
from harness.values import floats
from keras import layers


def from_jax(folder, function, *arrays, **options):
    jax_models.check(folder, function, *arrays, on=["onnx"], **options)
    return onnx_runtime.operators(folder / "converted.onnx")


def from_keras(folder, model, *samples, shape=None):
    model(samples[0])
    options = {"also": [[x] for x in samples[1:]], "shapes": shape and {"a": shape}}
    tf_models.check(folder, model, samples[0], on=["onnx"], **options)
    return onnx_runtime.operators(folder / "converted.onnx")


def image_network():
    x = image = keras.Input((None, None, 3))
    x = skip = layers.Conv2D(8, 3, padding="same", activation="swish")(x)
    x = layers.Conv2D(8, 3, 2, "same", activation="relu6")(x)
    gate = layers.Conv2D(8, 1, activation="sigmoid")(layers.GlobalAvgPool2D(keepdims=True)(x))
    x = layers.MaxPool2D(3, 2, "same")(layers.PReLU(shared_axes=[1, 2])(x * gate))
    x = layers.DepthwiseConv2D(3, dilation_rate=2, padding="same")(x) + x
    x = layers.Conv2DTranspose(8, 3, 2, "same")(layers.UpSampling2D(2)(x))
    return keras.Model(image, layers.Conv2D(2, 1)(layers.Concatenate()([x, skip])))


@pytest.mark.parametrize("shape", [[1, 8, 12, 3], [None, None, None, 3]])
def test_images_are_transposed_only_at_the_ports(tmp_path, shape):
    samples = [floats(1, 8, 12, 3), floats(2, 4, 16, 3)][: 1 + (None in shape)]
    assert from_keras(tmp_path, image_network(), *samples, shape=shape)["Transpose"] == 2


def test_a_network_with_its_channels_first_has_no_transpose(tmp_path):
    def network(x):
        x = jnp.tanh(jax.lax.conv(x, floats(4, 3, 3, 3), (1, 1), "SAME"))
        return jax.lax.conv(
            x * floats(4, 1, 1) + x.max(1, keepdims=True), floats(2, 4, 1, 1), (2, 2), "VALID"
        )

    assert from_jax(tmp_path, network, floats(2, 3, 6, 6))["Transpose"] == 0


def test_odd_resizes_and_paddings_keep_the_channels_first(tmp_path):
    def network(x):
        x = jax.image.resize(conv(x, weights(3, 3, 3, 4)), (1, 9, 7, 4), "nearest")
        return conv(x, weights(2, 2, 4, 5), padding=[(0, 3), (1, 0)])

    assert from_jax(tmp_path, network, floats(1, 6, 5, 3))["Transpose"] == 2


def kernels_of(folder):
    return onnx_runtime.kernels(folder / "converted.onnx")


@pytest.mark.parametrize("shape", [[1, 6, 7, 16], [None, None, None, 16]])
def test_a_norm_before_its_relu_keeps_the_channels_in_blocks(tmp_path, shape):
    def network(x):
        x = tf.concat([tf.nn.conv2d(x, weights(n, n, 16, 16), 1, "SAME") for n in (1, 3)], -1)
        x = tf.nn.relu(x * floats(32) + floats(32, seed=1))
        return tf.nn.conv2d(x, weights(1, 1, 32, 16), 1, "SAME")

    tf_models.check(tmp_path, network, floats(1, 6, 7, 16), on=["onnx"], shapes={"a": shape})
    assert onnx_runtime.operators(tmp_path / "converted.onnx")["BatchNormalization"] == 1
    kernels = kernels_of(tmp_path)
    assert not kernels.keys() & {"Max", "Min", "Mul", "Add"} and kernels["ReorderOutput"] <= 1


@pytest.mark.parametrize(
    ("rows", "operator"),
    [(np.s_[::2], "AveragePool"), (np.s_[1::2], "Slice"), (np.s_[:4:2], "Slice")],
)
def test_every_nth_pixel_is_taken_by_a_pool(tmp_path, rows, operator):
    def network(x):
        x = conv(x, weights(3, 3, 16, 16))
        pixels = jax.lax.slice(
            x, (0, rows.start or 0, 0, 0), (1, rows.stop or 7, 8, 16), (1, 2, 3, 1)
        )
        return conv(jnp.tanh(pixels), weights(3, 3, 16, 16)), x

    ops = from_jax(tmp_path, network, floats(1, 7, 8, 16))
    assert ops.keys() & {"AveragePool", "Slice"} == {operator}


def test_a_residual_sum_is_not_merged_with_its_norm(tmp_path):
    x = tokens = keras.Input((30, 16))
    model = keras.Model(tokens, layers.LayerNormalization()(x + layers.Dense(16, "tanh")(x)))
    assert from_keras(tmp_path, model, floats(2, 30, 16))["Sum"] == 1
    assert kernels_of(tmp_path)["LayerNormalization"] == 1


def test_norms_take_their_scales_and_shifts(tmp_path):
    def norms(x):
        scale, shift, y = floats(8), floats(8, seed=1), x - x.mean(-1, keepdims=True)
        layer = y * jax.lax.rsqrt((y * y).mean(-1, keepdims=True) + 1e-5) * scale + shift
        return layer, x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale

    ops = from_jax(tmp_path, norms, floats(20, 30, 8))
    assert ops == {"LayerNormalization": 1, "RMSNormalization": 1}


def attend(q, k, v, mask):
    q, k, v = (x.reshape(x.shape[0], -1, 4, 8).swapaxes(1, 2) for x in (q, k, v))
    scores = q @ k.mT / 3
    scores = jnp.where(mask, scores, -1e9) if mask.dtype == bool else scores + mask
    return (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(q.shape[0], -1, 32)


@pytest.mark.parametrize("is_added", [False, True])
@pytest.mark.parametrize("shapes", [None, ["b, n, _", "b, m, _", "b, m, _", "b, _, _, m"]])
def test_attention_weighs_all_keys_alike_where_all_are_masked(tmp_path, is_added, shapes):
    allowed = np.array([[1, 1, 0, 1, 0, 1, 1], [0] * 7], bool)[:, None, None]
    mask = np.where(allowed, np.float32(0), np.finfo("float32").min) if is_added else allowed
    arrays = floats(2, 5, 32), floats(2, 7, 32), floats(2, 7, 32, seed=1), mask
    ops = from_jax(tmp_path, attend, *arrays, shapes=shapes)
    assert ops["Attention"] == 1
    assert not is_added or (ops["Softmax"], ops["Transpose"]) == (0, 0)


def test_attention_on_projected_keys_is_the_kernel_alone(tmp_path):
    def projected(x, mask):
        return attend(x, x @ floats(32, 32), x, mask)

    ops = from_jax(tmp_path, projected, floats(2, 5, 32) / 4, floats(2, 1, 1, 5) > 0)
    assert (ops["Attention"], ops["Softmax"], ops["Transpose"]) == (1, 0, 0)


@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_a_masked_key_may_hold_anything(tmp_path, junk):
    keys, allowed = floats(2, 7, 32), np.arange(7)[None, None, None] < 5
    keys[:, 5:] = junk
    from_jax(tmp_path, attend, floats(2, 5, 32), keys, floats(2, 7, 32, seed=1), allowed)


def test_attention_takes_no_queries_and_no_keys(tmp_path):
    def arrays(queries, keys):
        return floats(2, queries, 32), floats(2, keys, 32), floats(2, keys, 32), floats(1)

    shapes = ["_, n, _", "_, m, _", "_, m, _", "_"]
    assert from_jax(tmp_path, attend, *arrays(3, 4), shapes=shapes)["Attention"] == 1
    run = onnx_runtime.session(tmp_path / "converted.onnx").run
    for queries, keys in (0, 4), (3, 0):
        (y,) = run(None, jax_models.name_inputs(arrays(queries, keys)))
        np.testing.assert_array_equal(y, np.zeros((2, queries, 32), "float32"), strict=True)


@pytest.mark.parametrize("heads_axis", [1, 2])
def test_rotary_positions_are_one_operator(tmp_path, heads_axis):
    def turn(x, angles):
        angles = jnp.expand_dims(angles, heads_axis - 1)
        a, b, c, s = x[..., :4], x[..., 4:], jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([a * c - b * s, b * c + a * s], -1)

    x = np.moveaxis(floats(2, 3, 5, 8), 1, heads_axis)
    ops = from_jax(tmp_path, turn, x, floats(5, 4))
    assert (ops["RotaryEmbedding"], ops["Transpose"]) == (1, 0)


@pytest.mark.parametrize(
    ("kind", "options", "operator"),
    [
        ("LSTM", {}, "LSTM"),
        ("GRU", {}, "GRU"),
        ("GRU", {"reset_after": False}, "GRU"),
        ("SimpleRNN", {}, "RNN"),
    ],
)
def test_recurrent_layers_take_any_batch_and_length(tmp_path, kind, options, operator):
    def layer(**more):
        return getattr(layers, kind)(6, bias_initializer="random_normal", **options, **more)

    model = keras.Sequential([layers.Bidirectional(layer(return_sequences=True)), layer()])
    ops = from_keras(tmp_path, model, floats(3, 20, 5), floats(1, 2, 5), shape=[None, None, 5])
    assert (ops[operator], ops["Loop"]) == (3, 0)
    # The kernels would end the process.
    run = onnx_runtime.session(tmp_path / "converted.onnx").run
    assert run(None, {"a": floats(0, 4, 5)})[0].shape == (0, 6)
    np.testing.assert_array_equal(run(None, {"a": floats(2, 0, 5)})[0], np.zeros((2, 6)))


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_recurrent_layers_keep_nan_from_its_step_on(tmp_path, kind):
    x = floats(3, 40, 5)
    x[1, 17, 2] = np.nan
    model = layers.Bidirectional(getattr(layers, kind)(6, return_sequences=True))
    assert from_keras(tmp_path, model, x, shape=[None, None, 5])["Loop"] == 0


def test_a_tiny_elu_keeps_its_digits(tmp_path):
    x = -np.logspace(-12, -6, 7, dtype="float32")
    from_keras(tmp_path, layers.ELU(), floats(7))
    (y,) = onnx_runtime.session(tmp_path / "converted.onnx").run(None, {"a": x})
    np.testing.assert_allclose(y, np.expm1(x), rtol=1e-5)


@pytest.mark.parametrize("layer", [layers.AvgPool2D, layers.MaxPool2D])
def test_an_image_smaller_than_the_window_pools_to_nothing(tmp_path, layer):
    from_keras(tmp_path, layer(3, 2), floats(1, 3, 8, 2), shape=[1, None, None, 2])
    run = onnx_runtime.session(tmp_path / "converted.onnx").run
    assert run(None, {"a": floats(1, 2, 8, 2)})[0].shape == (1, 0, 3, 2)


def test_a_small_sigmoid_keeps_its_digits_unless_it_is_a_gate(tmp_path):
    x = np.float32([-30, -20, -17, -15, -12, 0, 9])
    assert from_jax(tmp_path, lambda x: jnp.log(jax.nn.sigmoid(x)), x)["Sigmoid"] == 0
    assert from_jax(tmp_path, lambda x: jnp.log(jax.nn.sigmoid(x) + 1e-12), x)["Sigmoid"] == 0
    assert from_jax(tmp_path, lambda x, y: jax.nn.sigmoid(x) * y, floats(7), x)["Sigmoid"] == 1


def test_pools_keep_nan_wherever_it_stands(tmp_path):
    def pools(x):
        window = (1, 2, 2, 1), (1, 2, 2, 1), "SAME"
        return [
            jax.lax.reduce_window(x, -np.inf, jax.lax.max, *window),
            jax.lax.reduce_window(x, np.inf, jax.lax.min, *window),
            jax.lax.reduce_window(x, 0.0, jax.lax.add, *window),
        ]

    x = floats(1, 3, 3, 9)
    x[0][np.eye(9, dtype=bool).reshape(3, 3, 9)] = np.nan
    assert "MaxPool" in from_jax(tmp_path, pools, x)
