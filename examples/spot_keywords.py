"""Trains a keyword model on whole clips, and runs it frame by frame on TFLite Micro.

Usage: python spot_keywords.py FOLDER
The keywords are made up: a whistle that rises, and one that falls."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorlathe
from tflite_micro.python.tflite_micro import runtime

FRAMES, BANDS = 32, 16
WORDS = ["silence", "rising", "falling"]


def clips_of(labels: Any, chance: np.random.Generator) -> Any:
    """Spectrograms [clips, frames, bands]."""
    time = np.arange(FRAMES)[:, None] - chance.integers(8, FRAMES - 8, (len(labels), 1, 1))
    slope = np.array([0, 1, -1])[labels, None, None]
    whistle = np.exp(-((np.arange(BANDS) - BANDS / 2 - slope * time) ** 2)) * abs(slope)
    return (whistle + chance.normal(0, 0.1, whistle.shape)).astype("float32")


def train(chance: np.random.Generator) -> Any:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((FRAMES, BANDS), batch_size=None, name="frames"),
            keras.layers.Conv1D(16, 3, activation="relu"),
            keras.layers.Conv1D(16, 3, activation="relu"),
            keras.layers.GlobalMaxPooling1D(),
            keras.layers.Dense(len(WORDS), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    labels = chance.integers(len(WORDS), size=4096)
    model.fit(clips_of(labels, chance), labels, verbose=0)
    return model


def listen(folder: Path, spoken: list[int]) -> list[str]:
    """What the model hears at the end of each of these words, in one unbroken stream."""
    chance, file = np.random.default_rng(0), folder / "keywords.tflite"
    samples = clips_of(np.arange(60) % len(WORDS), chance)[:, None]
    options: Any = {"device": "micro", "quantize": "int8", "stream": {"frames": 1}}
    print(tensorlathe.convert(train(chance), file, calibration=list(samples), **options))
    chip, heard = runtime.Interpreter.from_file(str(file)), []
    for clip in clips_of(np.array(spoken), chance):
        for frame in clip:
            chip.set_input(frame[None, None], 0)
            chip.invoke()
        heard.append(WORDS[chip.get_output(0).argmax()])
    return heard


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    print(*listen(Path(sys.argv[1]), [1, 0, 2, 2, 0, 1]))
