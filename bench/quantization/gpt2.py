"""A trained DistilGPT2, on Python's language reference and on licence texts."""

from collections.abc import Iterable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from .subject import Array, Arrays, Subject, mean_and_error, save_function

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, LENGTH = 6, 12, 768, 128
WINDOWS = 32
LICENCES = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "MPL-2.0", "Artistic")]
# The reference keeps this many of each position's likeliest tokens, and the rest as one.
KEPT_TOKENS = 256


def network(weights: Any, ids: Any) -> Any:
    import tensorflow as tf

    def dense(x: Any, name: str) -> Any:
        return tf.matmul(x, weights[f"{name}.weight"]) + weights[f"{name}.bias"]

    def norm(x: Any, name: str) -> Any:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        x *= tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(x: Any) -> Any:
        q, k, v = tf.split(tf.transpose(tf.reshape(x, (LENGTH, 3 * HEADS, -1)), (1, 0, 2)), 3)
        scores = tf.matmul(q, k, transpose_b=True) * (WIDTH // HEADS) ** -0.5
        mask = np.triu(np.full((LENGTH, LENGTH), -1e9, "float32"), 1)
        mixed = tf.matmul(tf.nn.softmax(scores + mask), v)
        return tf.reshape(tf.transpose(mixed, (1, 0, 2)), (LENGTH, WIDTH))

    x = tf.gather(weights["wte.weight"], ids) + weights["wpe.weight"]
    with tf.name_scope("blocks"):
        for at in (f"h.{layer}" for layer in range(LAYERS)):
            x += dense(
                attend(dense(norm(x, f"{at}.ln_1"), f"{at}.attn.c_attn")), f"{at}.attn.c_proj"
            )
            inner = tf.nn.gelu(dense(norm(x, f"{at}.ln_2"), f"{at}.mlp.c_fc"), approximate=True)
            x += dense(inner, f"{at}.mlp.c_proj")
    return tf.matmul(norm(x, "ln_f"), weights["wte.weight"], transpose_b=True)


def save(folder: Path) -> None:
    stored = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    weights = {name.removeprefix("transformer."): x for name, x in stored.items() if x.ndim <= 2}
    weights["wpe.weight"] = weights["wpe.weight"][:LENGTH]
    save_function(network, weights, np.zeros(LENGTH, "int32"), folder)


def windows(texts: Iterable[str], count: int) -> Array:
    """Runs of tokens, spread evenly over the texts, without their line breaks and indentation."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    ids = np.array(tokenizer.encode(" ".join(" ".join(texts).split())).ids, "int32")
    whole = ids[: len(ids) // LENGTH * LENGTH].reshape(-1, LENGTH)
    return whole[np.linspace(0, len(whole) - 1, count).astype(int)]


def log_probabilities(logits: Array) -> Array:
    """For each position but the last, whose next token is unknown."""
    shifted: Array = logits[:-1] - logits[:-1].max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def coarse(logs: Array, tokens: Array) -> Array:
    """The probabilities of `tokens`, and then that of all others."""
    kept = np.exp(np.take_along_axis(logs, tokens, -1).astype("float64"))
    return np.concatenate([kept, 1 - kept.sum(-1, keepdims=True)], -1).clip(1e-6)


def reference(outputs: Iterable[Array], tests: Array) -> Arrays:
    tokens, shares, losses = [], [], []
    for logs, ids in zip(map(log_probabilities, outputs), tests, strict=True):
        tokens.append(np.argpartition(logs, -KEPT_TOKENS)[:, -KEPT_TOKENS:].copy())
        shares.append(coarse(logs, tokens[-1]))
        losses.append(-logs[np.arange(LENGTH - 1), ids[1:]].mean())
    if (perplexity := np.exp(np.mean(losses))) > 150:
        raise RuntimeError(f"the float model has a perplexity of {perplexity:.0f}")
    return {"tokens": np.stack(tokens), "shares": np.stack(shares), "losses": np.stack(losses)}


def score(outputs: Iterable[Array], tests: Array, kept: Arrays) -> dict[str, str]:
    losses, divergences = [], []
    for logs, ids, tokens, want in zip(
        map(log_probabilities, outputs), tests, kept["tokens"], kept["shares"], strict=True
    ):
        losses.append(-logs[np.arange(LENGTH - 1), ids[1:]].mean())
        divergences.append(np.sum(want * np.log(want / coarse(logs, tokens)), -1).mean())
    return {
        "Perplexity": f"{np.exp(np.mean(losses)):.2f}",
        "Added loss, millinats": mean_and_error(1000 * (np.array(losses) - kept["losses"]), 1),
        "Divergence, millinats": mean_and_error(1000 * np.array(divergences), 2),
    }


GPT2 = Subject(
    "distilgpt2",
    save,
    lambda: windows(topics.values(), WINDOWS),
    lambda: windows((file.read_text() for file in LICENCES), WINDOWS),
    reference,
    score,
)
