"""Each spelling of a high-level op becomes that op, and a lookalike keeps its values."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from harness import jax_models
from harness.command import lathe
from harness.values import floats
from jax import lax

X = 3 * floats(4, 4, 4)
GAIN = floats(4, seed=1)


def layer(module):
    weights = jax.tree.map(lambda w: w + GAIN, module.init(jax.random.key(0), X))
    return lambda x: module.apply(weights, x)


def distributed_norm(x):
    mean = x.mean(-1, keepdims=True)
    scale = lax.rsqrt(jnp.square(x - mean).mean(-1, keepdims=True) + 1e-3) * GAIN
    return x * scale + (2 * GAIN - mean * scale)


def computed(folder, function, shapes=None):
    """The names of the optimized program's ops, less those that only shape things."""
    jax_models.check(folder, function, X, on=["run"], shapes=shapes)
    lathe("convert", folder / "model.jax", "--to", "mlir", "-o", folder / "m.mlir")
    text = (folder / "m.mlir").read_text()
    names = re.findall(r'= lathe\.(?:unary |binary )?"?(\w+)', text)
    return [name for name in names if name not in ("constant", "reshape")]


RAISED = {
    "softmax": (lambda x: jax.nn.softmax(x, 1), ["softmax"]),
    "log_softmax": (jax.nn.log_softmax, ["softmax"]),
    "mean": (lambda x: x.mean((0, 2)), ["reduce"]),
    "average_pool": (lambda x: nn.avg_pool(x, (2,), (2,)), ["pool"]),
    "flax_layer_norm": (layer(nn.LayerNorm()), ["norm", "mul", "add"]),
    "flax_rms_norm": (layer(nn.RMSNorm()), ["norm", "mul"]),
    "rms_norm_of_one_row": (
        lambda x: (
            x.reshape(1, -1)
            * lax.rsqrt(jnp.square(x.reshape(1, -1)).mean(-1, keepdims=True) + 1e-6)
        ),
        ["norm"],
    ),
    "norm_by_var": (
        lambda x: (x - x.mean(1, keepdims=True)) / jnp.sqrt(x.var(1, keepdims=True) + 1e-5),
        ["norm"],
    ),
    "distributed_norm": (distributed_norm, ["norm", "mul", "add"]),
    "gelu_tanh": (jax.nn.gelu, ["geluTanh"]),
    "gelu_erfc": (lambda x: jax.nn.gelu(x, approximate=False), ["gelu"]),
    "gelu_erf": (lambda x: x / 2 * (1 + lax.erf(x / np.float32(np.sqrt(2)))), ["gelu"]),
    "swish_of_a_product": (lambda x: jax.nn.silu(x * GAIN), ["mul", "swish"]),
    "hard_swish": (jax.nn.hard_swish, ["hardSwish"]),
    "sigmoid": (jax.nn.sigmoid, ["sigmoid"]),
    "softplus": (jax.nn.softplus, ["softplus"]),
    "leaky_relu": (jax.nn.leaky_relu, ["prelu"]),
    "prelu": (lambda x: jax.nn.relu(x) - GAIN * jax.nn.relu(-x), ["prelu"]),
    "prelu_by_min": (lambda x: jax.nn.relu(x) + GAIN * jnp.minimum(x, 0), ["prelu"]),
    "prelu_by_abs": (lambda x: jax.nn.relu(x) + GAIN * (x - abs(x)) * 0.5, ["prelu"]),
    "elu": (jax.nn.elu, ["elu"]),
    "relu6": (jax.nn.relu6, ["clamp"]),
}


@pytest.mark.parametrize("name", RAISED)
def test_is_raised(tmp_path, name):
    function, wanted = RAISED[name]
    assert computed(tmp_path, function) == wanted


@pytest.mark.parametrize("name", ["softmax", "flax_layer_norm", "gelu_tanh", "mean"])
def test_is_raised_with_symbolic_sizes(tmp_path, name):
    function, wanted = RAISED[name]
    assert computed(tmp_path, function, ("b, t, _",)) == wanted


def softmax_of_other_rows(x):
    powers = jnp.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1)


LOOKALIKES = {
    "softmax": softmax_of_other_rows,
    "norm": lambda x: x * lax.rsqrt(jnp.square(x).mean(-1) + 1e-5),
    "swish": lambda x: x * jax.nn.sigmoid(1.702 * x),
    "geluTanh": lambda x: x * (1 + jnp.tanh(0.79 * (x + 0.044715 * x**3))),
    "clamp": lambda x: jnp.where(jnp.log(x) > 0, jnp.log(x), 0),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_lookalike_is_left(tmp_path, name):
    assert name not in computed(tmp_path, LOOKALIKES[name])
