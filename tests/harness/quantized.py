"""Small float models, and what becomes of them on LiteRT when they are quantized."""

import jax
import jax.numpy as jnp
import numpy as np

from harness import jax_models, litert
from harness.command import lathe

INPUT = "xs[0]"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def weights(*shape, seed=0):
    return normal(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[:-1])))


def conv(x, kernel, stride=1, padding="SAME", groups=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=layout, feature_group_count=groups
    )


def cnn(x):
    x = jax.nn.relu(conv(x, weights(3, 3, 3, 16), 2, [(2, 1), (2, 1)]) + 0.1 * normal(16))
    y = jnp.clip(conv(x, weights(3, 3, 1, 16), groups=16), 0, 6)
    x = jnp.concatenate([x + conv(y, weights(3, 3, 16, 16)), y], -1)
    x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.mean((1, 2)) @ weights(32, 40) + normal(40)


def attention(x):
    q, k, v = (x @ weights(64, 64, seed=i) for i in range(3))
    mask = np.triu(np.full((8, 8), -1e9, "float32"), 1)
    return jax.nn.softmax(q @ k.mT / 8 + mask) @ v


def transformer(x):
    x = x + attention(x)
    x = x - x.mean(-1, keepdims=True)
    x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)
    return x + jax.nn.gelu(x @ weights(64, 96)) @ weights(96, 64)


def recurrent(xs):
    def step(h, x):
        h = jnp.tanh(x @ weights(64, 64) + h @ weights(64, 64, seed=1) / 2)
        return h, h

    return jax.lax.scan(step, jnp.zeros((1, 64)), xs)[1]


MODELS = {
    "cnn": (cnn, (1, 12, 12, 3)),
    "transformer": (transformer, (1, 8, 64)),
    "recurrent": (recurrent, (50, 1, 64), normal, 2),
}


class Model:
    """A function of one input, saved with samples, and an input that is not among them."""

    def __init__(self, folder, function, shape, draw=normal, count=16):
        self.folder, self.file = folder, folder / "m.tflite"
        self.samples = folder / "samples.npz"
        np.savez(self.samples, **{INPUT: draw(count, *shape)})
        self.x = draw(*shape, seed=1)
        jitted = jax_models.jit(function)
        self.want = np.asarray(jitted(self.x)["y0"])
        self.source = jax_models.save(jitted, [self.x], folder)

    def command(self, mode, *flags, samples=None):
        samples = ("--calibration", samples or self.samples) if samples is not False else ()
        return ("convert", self.source, "-o", self.file, "--quantize", mode, *samples, *flags)

    def quantize(self, mode, *flags, samples=None):
        return lathe(*self.command(mode, *flags, samples=samples))

    def run(self, xnnpack=True):
        return litert.load(self.file, xnnpack=xnnpack)({INPUT: self.x})["y0"]

    def error(self, xnnpack=True):
        return relative_error(self.run(xnnpack), self.want)


def relative_error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)
