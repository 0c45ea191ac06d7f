"""Models with random weights, saved as StableHLO artifacts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import linen as nn

RANDOM = np.random.default_rng(0)


def _blocks(x: Any, count: int, mask: Any = None) -> Any:
    width = x.shape[-1]
    for _ in range(count):
        x += nn.MultiHeadAttention(width // 64)(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(4 * width)(nn.LayerNorm()(x)))
        x += nn.Dense(width)(hidden)
    return nn.LayerNorm()(x)


class VisionTransformer(nn.Module):
    """ViT-Tiny, which classifies by its class token."""

    @nn.compact
    def __call__(self, image: Any) -> Any:
        patches = nn.Conv(192, (16, 16), 16)(image).reshape(1, -1, 192)
        token = self.param("token", nn.initializers.zeros, (1, 1, 192))
        positions = self.param("positions", nn.initializers.zeros, (1, 197, 192))
        return nn.Dense(1000)(_blocks(jax.numpy.hstack([token, patches]) + positions, 12)[:, 0])


class Decoder(nn.Module):
    """A small GPT-2, which scores the token after the last."""

    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        embed = nn.Embed(8000, 384)
        x = embed(tokens) + self.param("positions", nn.initializers.zeros, (1, 128, 384))
        return embed.attend(_blocks(x, 4, nn.make_causal_mask(tokens))[:, -1])


class Narrow(nn.Module):
    depth: int

    @nn.compact
    def __call__(self, x: Any) -> Any:
        return _blocks(x, self.depth)


class Unrolled(nn.Module):
    """A recurrent layer whose steps are written out."""

    @nn.compact
    def __call__(self, xs: Any) -> Any:
        cell, h = nn.Dense(16), jax.numpy.zeros((1, 16))
        for step in range(xs.shape[1]):
            h = nn.tanh(cell(jax.numpy.hstack([xs[:, step], h])))
        return h


def _maker(model: Any, x: Any) -> Callable[[Path], Any]:
    def noise(like: Any) -> Any:
        deviation = 0.5 if like.ndim == 1 else 0.04
        return RANDOM.normal(0, deviation, like.shape).astype(np.float32)

    def make(path: Path) -> Any:
        weights = jax.tree.map(noise, jax.eval_shape(model.init, jax.random.key(0), x))
        exported = jax.export.export(jax.jit(lambda x: model.apply(weights, x)))(x)
        path.write_bytes(exported.mlir_module_serialized)
        return x, np.asarray(jax.jit(model.apply)(weights, x))

    return make


def narrow_transformer(depth: int) -> Callable[[Path], Any]:
    return _maker(Narrow(depth), RANDOM.standard_normal((1, 32, 64), np.float32))


def unrolled_rnn(steps: int) -> Callable[[Path], Any]:
    return _maker(Unrolled(), RANDOM.standard_normal((1, steps, 8), np.float32))


#: Each saves its model to a path, and gives an input and the output for it.
MAKERS = {
    "vit_tiny": _maker(VisionTransformer(), RANDOM.standard_normal((1, 224, 224, 3), np.float32)),
    "decoder": _maker(Decoder(), RANDOM.integers(0, 8000, (1, 128), np.int32)),
}
