"""Python's language reference and some licences, and measures of predicted tokens."""

import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from .subject import Array

LICENCES = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "MPL-2.0", "Artistic")]
# A reference keeps this many of each position's likeliest tokens, and the rest as one.
KEPT_TOKENS = 256


def sample_text() -> str:
    return " ".join(" ".join(topics.values()).split())


def test_text() -> str:
    return " ".join(" ".join(file.read_text() for file in LICENCES).split())


def spread(rows: Array, count: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]


def sentences(text: str, count: int) -> list[str]:
    """Different sentences of plain words, spread evenly over the text."""
    found = dict.fromkeys(re.findall(r"(?<=\. )[A-Z][a-z]*(?:,? [A-Za-z]+){5,}\.", text))
    if len(found) < count:
        raise RuntimeError(f"the text has {len(found)} plain sentences, and not {count}")
    return list(map(str, spread(np.array(list(found)), count)))


def log_softmax(logits: Array) -> Array:
    shifted: Array = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def likeliest(logs: Array) -> Array:
    return np.argpartition(logs, -KEPT_TOKENS)[:, -KEPT_TOKENS:].copy()


def coarse(logs: Array, tokens: Array) -> Array:
    """The probabilities of `tokens`, and then that of all others."""
    kept = np.exp(np.take_along_axis(logs, tokens, -1).astype("float64"))
    return np.concatenate([kept, 1 - kept.sum(-1, keepdims=True)], -1).clip(1e-6)


def divergence(logs: Array, tokens: Array, shares: Array) -> Array:
    """Kullback and Leibler's at each position, from the `shares` that `coarse` gave `tokens`."""
    return np.asarray(np.sum(shares * np.log(shares / coarse(logs, tokens)), -1))
