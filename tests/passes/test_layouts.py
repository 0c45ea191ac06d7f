"""Networks that are written with their channels first reach LiteRT with one transpose."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, litert
from jax import lax, nn


def weights(*shape):
    values = np.random.default_rng(shape).normal(size=shape) / np.sqrt(np.prod(shape[1:]))
    return values.astype("float32")


def conv(x, channels, size=3, stride=1, groups=1, padding="SAME"):
    filters = weights(channels, x.shape[1] // groups, size, size)
    return lax.conv_general_dilated(x, filters, [stride] * 2, padding, feature_group_count=groups)


def affine(x):
    scale = weights(x.shape[1])[:, None, None]
    return x * scale + scale / 2


def norm(x, axes):
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-6)


def resnet(x):
    x = nn.relu(affine(conv(x, 16, 7, 2)))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")
    for channels, stride in ((16, 1), (32, 2), (32, 1)):
        y = affine(conv(nn.relu(affine(conv(x, channels, 3, stride))), channels))
        x = nn.relu(y + (x if stride == 1 else affine(conv(x, channels, 1, stride))))
    return x.mean((2, 3)) @ weights(32, 10)


def mobilenet_v3(x):
    gates = [
        lambda y: affine(conv(nn.relu(conv(y.mean((2, 3), keepdims=True), 8, 1)), 48, 1)),
        lambda y: (nn.relu(y.mean((2, 3)) @ weights(48, 8)) @ weights(8, 48))[:, :, None, None],
    ]
    x = nn.hard_swish(affine(conv(x, 16, 3, 2)))
    for gate in gates:
        y = jnp.pad(nn.hard_swish(affine(conv(x, 48, 1))), ((0, 0), (0, 0), (1, 1), (1, 1)))
        y = nn.hard_swish(affine(conv(y, 48, groups=48, padding="VALID")))
        x += affine(conv(y * nn.hard_sigmoid(gate(y)), 16, 1))
    return nn.hard_swish(conv(x.mean((2, 3), keepdims=True), 32, 1))[:, :, 0, 0] @ weights(32, 10)


def convnext(x):
    layers = [
        lambda y, n: (y.transpose(0, 2, 3, 1) @ weights(y.shape[1], n)).transpose(0, 3, 1, 2),
        lambda y, n: jnp.einsum("nchw,dc->ndhw", y, weights(n, y.shape[1])),
        lambda y, n: jnp.einsum("dc,nchw->ndhw", weights(n, y.shape[1]), y),
        lambda y, n: conv(y, n, 1),
    ]
    x = affine(norm(conv(x, 16, 4, 4), 1))
    for layer in layers:
        y = affine(norm(conv(x, 16, 7, groups=16), 1))
        x += affine(layer(nn.gelu(layer(y, 64)), 16))
    return norm(conv(norm(x, 1), 16, 2, 2).mean((2, 3)), -1) @ weights(16, 10)


def flattening(x):
    return nn.relu(conv(nn.relu(conv(x, 8)), 8, 3, 4)).reshape(-1, 512) @ weights(512, 10)


def unet(x):
    x = conv(x, 16)
    x = nn.silu(affine(norm(x.reshape(-1, 4, 4, 32, 32), (2, 3, 4)).reshape(x.shape)))
    below = jnp.repeat(jnp.repeat(conv(x, 16, 3, 2), 2, 2), 2, 3)
    return conv(jnp.concatenate([x, below], 1), 4).mean((2, 3))


@pytest.mark.parametrize(("batch", "shapes"), [(1, None), (2, ["b, ..."])])
@pytest.mark.parametrize("network", [resnet, mobilenet_v3, convnext, flattening, unet])
def test_only_the_input_is_transposed(tmp_path, network, batch, shapes):
    image = jax.random.normal(jax.random.key(0), (batch, 3, 32, 32))
    jax_models.check(tmp_path, network, image, on=["tflite"], shapes=shapes)
    operators = litert.operators(tmp_path / "converted.tflite")
    assert operators.count("TRANSPOSE") == 1
    assert operators.index("TRANSPOSE") < operators.index("CONV_2D")
