"""Ops that are written in another form than the plain one, since ncnn runs that faster."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, ncnn, targets
from harness.tf_models import check_ncnn as check
from harness.values import floats, weight


def jax_layers(folder, function, *arrays):
    jax_models.check(folder, function, *arrays, on=["ncnn"])
    return ncnn.layers(targets.paths("ncnn", folder)[0])


def convolve(x, filters, strides, padding, dilations=None, groups=1):
    axes = "DHW"[5 - x.ndim :]
    order = f"N{axes}C", f"{axes}IO", f"N{axes}C"
    return jax.lax.conv_general_dilated(
        x, filters, strides, padding, None, dilations, order, feature_group_count=groups
    )


@pytest.mark.parametrize("length", [21, None])
def test_a_line_is_convolved_as_an_image(tmp_path, length):
    def model(x):
        x = tf.nn.relu(tf.nn.conv1d(x, weight(5, 8, 16), 2, "SAME") + floats(16))
        x = tf.nn.conv1d(x, weight(3, 16, 8), 1, "VALID", dilations=2)
        return tf.nn.conv1d_transpose(x, weight(4, 4, 8), [1, tf.shape(x)[1] * 3, 4], 3)

    written = ncnn.layers(check(tmp_path, model, floats(1, 21, 8), shapes={"a": [1, length, 8]}))
    assert [name for name in written if name != "Reshape"] == [
        *["Convolution"] * 2,
        "Deconvolution",
    ]


@pytest.mark.parametrize(
    ("extent", "strides", "padding", "dilations", "groups"),
    [
        ((3, 3, 3), (1, 1, 1), "SAME", None, 1),
        ((1, 3, 2), (1, 2, 2), [(0, 0), (2, 0), (0, 1)], None, 1),
        ((3, 1, 1), (2, 3, 1), [(1, 1), (0, 0), (0, 0)], None, 4),
        ((2, 3, 1), (2, 2, 3), [(0, 3), (1, 5), (0, 0)], (3, 2, 1), 2),
        ((2, 3, 3), (2, 3, 3), "VALID", None, 1),
    ],
)
def test_a_volume_is_convolved_as_images(tmp_path, extent, strides, padding, dilations, groups):
    def model(x):
        filters = weight(*extent, 4 // groups, 8)
        return convolve(x, filters, strides, padding, dilations, groups) + floats(8)

    written = jax_layers(tmp_path, model, floats(1, 5, 7, 6, 4))
    assert sum(name.startswith("Convolution") and "3D" not in name for name in written) == extent[0]
    assert "Tile" not in written


@pytest.mark.parametrize(
    ("inputs", "outputs", "groups", "written"),
    [(4, 4, 6, 3), (3, 3, 16, 2), (1, 2, 8, 1), (4, 4, 3, 3)],
)
def test_narrow_groups_are_joined(tmp_path, inputs, outputs, groups, written):
    def model(x):
        return convolve(x, weight(3, 3, inputs, outputs * groups), (1, 1), "SAME", None, groups)

    jax_layers(tmp_path, model, floats(1, 6, 5, inputs * groups))
    text = targets.paths("ncnn", tmp_path)[0].read_text()
    assert f" 7={written} " in text if written > 1 else "DepthWise" not in text


@pytest.mark.parametrize(
    ("shape", "groups"), [((3, 2, 8, 4), 1), ((3, 3, 1, 8), 8), ((3, 4, 6), 2)]
)
def test_a_computed_filter_is_one_layer(tmp_path, shape, groups):
    def model(x, filters):
        y = convolve(x, jnp.tanh(filters), (2,) * (x.ndim - 2), "SAME", None, groups)
        return jax.nn.relu(y + floats(shape[-1]))

    x = floats(1, *(9, 7)[: len(shape) - 2], 8)
    written = jax_layers(tmp_path, model, x, floats(*shape))
    assert sum(name.startswith("Convolution") for name in written) == 1


def test_a_small_image_is_hinted_and_a_large_one_is_not(tmp_path):
    def model(x):
        x = tf.nn.max_pool(tf.nn.conv2d(x, weight(3, 3, 16, 16), 1, "SAME"), 4, 4, "VALID")
        return tf.nn.conv2d(x, weight(3, 3, 16, 24), 1, "SAME")

    text = check(tmp_path, model, floats(1, 20, 16, 16)).read_text()
    assert [word for word in text.split() if "-23330" in word] == ["-23330=4,3,4,5,24"]


@pytest.mark.parametrize("groups", [1, 4])
def test_a_group_norm_is_one_layer(tmp_path, groups):
    def model(x):
        y = convolve(x, weight(1, 1, 3, 8), (1, 1), "SAME").reshape(1, 5, 6, groups, -1)
        y = y - y.mean((1, 2, 4), keepdims=True)
        y = y * jax.lax.rsqrt(jnp.square(y).mean((1, 2, 4), keepdims=True) + 1e-3)
        return y.reshape(1, 5, 6, 8)

    assert jax_layers(tmp_path, model, floats(1, 5, 6, 3)) == ["Convolution", "GroupNorm"]


@pytest.mark.parametrize("is_crossed", [False, True])
def test_attention_with_its_projections_is_one_layer(tmp_path, is_crossed):
    def heads(x, seed):
        y = x @ weight(x.shape[-1], 48, seed=seed) + floats(48, seed=seed)
        return y.reshape(1, -1, 3, 16).transpose(0, 2, 1, 3)

    def model(x, memory=None):
        other = memory if is_crossed else x
        shares = jax.nn.softmax(heads(x, 1) @ heads(other, 2).mT / 3)
        return (shares @ heads(other, 3)).transpose(0, 2, 1, 3).reshape(x.shape) @ weight(48, 48)

    written = jax_layers(tmp_path, model, floats(1, 200, 48), *[floats(1, 33, 20)] * is_crossed)
    assert written == ["MultiHeadAttention"]


CAUSAL = np.tri(40, dtype=bool)
MASKS = {
    "kept": (lambda s: jnp.where(CAUSAL, s, -jnp.inf), True),
    "hidden": (lambda s: jnp.where(~CAUSAL, -1e9, s), True),
    "added": (lambda s: s + np.where(CAUSAL, 0, np.finfo("float32").min).astype("float32"), True),
    "bias for each head": (lambda s: s + floats(3, 40, 40), True),
    "query without keys": (lambda s: jnp.where(np.tri(40, k=-1, dtype=bool), s, -1e9), False),
    "fill that counts": (lambda s: jnp.where(CAUSAL, s, -1.0), False),
    "bias for each key": (lambda s: s + floats(40), False),
}


@pytest.mark.parametrize("name", MASKS)
def test_attention_takes_a_constant_mask(tmp_path, name):
    mask, is_one_layer = MASKS[name]

    def model(ids):
        x = jnp.asarray(floats(50, 48)).at[ids].get(mode="clip")
        q, k, v = (
            (x @ weight(48, 48, seed=seed)).reshape(1, 40, 3, 16).transpose(0, 2, 1, 3)
            for seed in range(3)
        )
        mixed = jax.nn.softmax(mask(q @ k.mT / 4)) @ v
        return mixed.transpose(0, 2, 1, 3).reshape(x.shape) @ weight(48, 48, seed=3)

    written = jax_layers(tmp_path, model, np.arange(40, dtype="int32")[None])
    assert ("MultiHeadAttention" in written) == is_one_layer == ("Softmax" not in written)


@pytest.mark.parametrize("activation", [tf.nn.gelu, tf.nn.relu])
@pytest.mark.parametrize("height", [5, None])
def test_an_activation_between_products_stays_on_their_rows(tmp_path, activation, height):
    def model(x):
        return activation(x @ weight(8, 32)) @ weight(32, 8)

    file = check(tmp_path, model, floats(1, 5, 6, 8), shapes={"a": [1, height, 6, 8]})
    assert ncnn.layers(file).count("Reshape") == ncnn.layers(file).count("Gemm") == 2


def test_attention_whose_heads_are_interleaved_is_not_that_layer(tmp_path):
    def model(x):
        q, k, v = ((x @ weight(8, 8, seed=s)).reshape(6, 4, 2).transpose(2, 0, 1) for s in range(3))
        return (jax.nn.softmax(q @ k.mT) @ v).transpose(1, 0, 2).reshape(6, 8) @ weight(8, 8)

    assert "MultiHeadAttention" not in jax_layers(tmp_path, model, floats(6, 8))


def test_mish_needs_no_logarithm(tmp_path):
    x = floats(4, 64) * 30
    file = check(tmp_path, lambda x: x * tf.tanh(tf.nn.softplus(x)), x, tolerance=1e-5)
    assert "Log" not in ncnn.layers(file)
