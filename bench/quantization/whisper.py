"""A trained Whisper, which hears eSpeak NG and predicts each token from the true ones before it."""

import io
import subprocess
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np

from .subject import Array, Arrays, Network, Outputs, Subject, mean_and_error
from .texts import coarse, divergence, likeliest, log_softmax, sample_text, sentences, test_text

REPOSITORY = "openai/whisper-tiny"
# The encoder is cut from 30 seconds to these, and has 50 positions in each.
SECONDS, RATE = 8, 16000
POSITIONS = 50 * SECONDS
WORDS, LENGTH = 14, 32
# The tokens that start a transcript, and the one that ends and pads it.
PROMPT, END = 4, 50257


def transcribe(model: Any, features: Any, ids: Any) -> dict[str, Any]:
    return {"logits": model(input_features=features, decoder_input_ids=ids, use_cache=False).logits}


def tensorflow() -> Network:
    from transformers import TFWhisperForConditionalGeneration

    model = TFWhisperForConditionalGeneration.from_pretrained(REPOSITORY)
    model.model.encoder.max_source_positions = POSITIONS
    return model, transcribe


def pytorch() -> Network:
    from torch import nn
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(REPOSITORY)
    encoder = model.model.encoder
    encoder.config.max_source_positions = POSITIONS
    table = encoder.embed_positions.weight[:POSITIONS].clone()
    encoder.embed_positions = nn.Embedding.from_pretrained(table)
    return model, transcribe


def speak(sentence: str) -> Array:
    command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", sentence]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), "int16") / 2**15
        ratio = RATE / file.getframerate()
    return ratio * np.fft.irfft(np.fft.rfft(sound), int(ratio * len(sound)))


def utterances(text: str, count: int) -> Arrays:
    from transformers import WhisperProcessor

    processor = WhisperProcessor.from_pretrained(REPOSITORY, language="en", task="transcribe")
    lines = [" " + " ".join(line.split()[:WORDS]) for line in sentences(text, count)]
    heard = processor.feature_extractor(
        [speak(line) for line in lines], sampling_rate=RATE, max_length=SECONDS * RATE
    )
    ids = processor.tokenizer(lines, padding="max_length", max_length=LENGTH)["input_ids"]
    return {
        "features": np.array(heard["input_features"], "float32")[:, None],
        "ids": np.array(ids, "int32")[:, None],
    }


def predictions(outputs: Outputs, tests: Arrays) -> Iterator[tuple[Array, Array]]:
    """The log-probabilities for each token of a sentence, and the true tokens."""
    for output, (ids,) in zip(outputs, tests["ids"], strict=True):
        end = list(ids).index(END)
        yield log_softmax(output["logits"][0, PROMPT - 1 : end - 1]), ids[PROMPT:end]


def reference(outputs: Outputs, tests: Arrays) -> Arrays:
    logs, ids = map(np.concatenate, zip(*predictions(outputs, tests), strict=True))
    if (right := np.mean(logs.argmax(-1) == ids)) < 0.5:
        raise RuntimeError(f"the float model predicts only {right:.0%} of the tokens")
    tokens = likeliest(logs)
    return {"best": logs.argmax(-1), "tokens": tokens, "shares": coarse(logs, tokens)}


def score(outputs: Outputs, tests: Arrays, kept: Arrays) -> dict[str, str]:
    logs, ids = map(np.concatenate, zip(*predictions(outputs, tests), strict=True))
    best, divergences = logs.argmax(-1), divergence(logs, kept["tokens"], kept["shares"])
    return {
        "Right tokens, %": f"{100 * np.mean(best == ids):.1f}",
        "Token agreement, %": mean_and_error(100.0 * (best == kept["best"]), 1),
        "Divergence, millinats": mean_and_error(1000 * divergences, 2),
    }


WHISPER = Subject(
    "whisper",
    lambda: utterances(sample_text(), 8),
    lambda: utterances(test_text(), 32),
    reference,
    score,
    tensorflow,
    pytorch,
)
