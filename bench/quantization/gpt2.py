"""A trained DistilGPT2, on Python's language reference and on licence texts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from .subject import Array, Arrays, Network, Outputs, Subject, mean_and_error, variables
from .texts import coarse, divergence, likeliest, log_softmax, sample_text, spread, test_text

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, LENGTH = 6, 12, 768, 128
WINDOWS = 32


def network(weights: Any, ids: Any) -> dict[str, Any]:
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
    return {"logits": tf.matmul(norm(x, "ln_f"), weights["wte.weight"], transpose_b=True)}


def tensorflow() -> Network:
    stored = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    weights = {name.removeprefix("transformer."): x for name, x in stored.items() if x.ndim <= 2}
    weights["wpe.weight"] = weights["wpe.weight"][:LENGTH]
    return variables(weights), network


def windows(text: str) -> Arrays:
    """Runs of tokens, spread evenly over the text."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    ids = np.array(tokenizer.encode(text).ids, "int32")
    return {"ids": spread(ids[: len(ids) // LENGTH * LENGTH].reshape(-1, LENGTH), WINDOWS)}


def predictions(outputs: Outputs, tests: Arrays) -> Iterator[tuple[Array, float]]:
    """Log-probabilities and their loss, without the last position, whose next token is unknown."""
    for output, ids in zip(outputs, tests["ids"], strict=True):
        logs = log_softmax(output["logits"][:-1])
        yield logs, -logs[np.arange(LENGTH - 1), ids[1:]].mean()


def reference(outputs: Outputs, tests: Arrays) -> Arrays:
    tokens, shares, losses = [], [], []
    for logs, loss in predictions(outputs, tests):
        tokens.append(likeliest(logs))
        shares.append(coarse(logs, tokens[-1]))
        losses.append(loss)
    if (perplexity := np.exp(np.mean(losses))) > 150:
        raise RuntimeError(f"the float model has a perplexity of {perplexity:.0f}")
    return {"tokens": np.stack(tokens), "shares": np.stack(shares), "losses": np.array(losses)}


def score(outputs: Outputs, tests: Arrays, kept: Arrays) -> dict[str, str]:
    losses, divergences = [], []
    for index, (logs, loss) in enumerate(predictions(outputs, tests)):
        losses.append(loss)
        divergences.append(divergence(logs, kept["tokens"][index], kept["shares"][index]).mean())
    return {
        "Perplexity": f"{np.exp(np.mean(losses)):.2f}",
        "Added loss, millinats": mean_and_error(1000 * (np.array(losses) - kept["losses"]), 1),
        "Divergence, millinats": mean_and_error(1000 * np.array(divergences), 2),
    }


GPT2 = Subject(
    "distilgpt2",
    lambda: windows(sample_text()),
    lambda: windows(test_text()),
    reference,
    score,
    tensorflow,
)
