"""A trained MiniLM, which embeds sentences."""

from typing import Any

import numpy as np

from .subject import Arrays, Network, Outputs, Subject, joined, mean_and_error
from .texts import sample_text, sentences, test_text

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LENGTH = 64


def embed(model: Any, ids: Any, mask: Any) -> dict[str, Any]:
    """The mean over the tokens, as products with the float mask, which both frameworks can run."""
    states = model(input_ids=ids, attention_mask=mask).last_hidden_state
    weights = mask[:, None]
    return {"embedding": (weights @ states / (weights @ mask[..., None]))[:, 0]}


def tensorflow() -> Network:
    from transformers import TFBertModel

    return TFBertModel.from_pretrained(REPOSITORY), embed


def pytorch() -> Network:
    from transformers import BertModel

    return BertModel.from_pretrained(REPOSITORY, add_pooling_layer=False), embed


def tokens(text: str, count: int) -> Arrays:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    rows = tokenizer(
        sentences(text, count), padding="max_length", truncation=True, max_length=LENGTH
    )
    return {
        "ids": np.array(rows["input_ids"], "int32")[:, None],
        "mask": np.array(rows["attention_mask"], "float32")[:, None],
    }


def score(outputs: Outputs, tests: Arrays, kept: Arrays) -> dict[str, str]:
    got, want = (x["embedding"].astype("float64") for x in (joined(outputs), kept))
    cosines = np.sum(got * want, -1) / np.sqrt(np.sum(got**2, -1) * np.sum(want**2, -1))
    return {
        "1 − cosine, thousandths": mean_and_error(1000 * (1 - cosines), 2),
        "Least cosine": f"{cosines.min():.4f}",
    }


MINILM = Subject(
    "minilm",
    lambda: tokens(sample_text(), 16),
    lambda: tokens(test_text(), 64),
    lambda outputs, tests: joined(outputs),
    score,
    tensorflow,
    pytorch,
)
