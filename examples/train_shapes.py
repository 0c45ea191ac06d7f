"""Trains a small network to tell shapes apart, and saves it with pictures to try it on.

Usage: train_shapes.py FOLDER
It writes saved_model/, 64 PNG files in pictures/, 1000 labelled images in test.npz, and four with
the network's scores in samples.npz.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

SIZE = 16
LABELS = ["ring", "box", "cross", "diamond"]


def draw(label: int, random: np.random.Generator) -> NDArray[np.float32]:
    """A noisy outline, of any size and in any place."""
    radius = int(random.integers(4, 7))
    row, column = random.integers(radius, SIZE - radius, 2)
    y, x = np.abs(np.mgrid[-row : SIZE - row, -column : SIZE - column])
    outlines = [
        np.abs(np.hypot(x, y) - radius) < 0.5,
        np.maximum(x, y) == radius,
        (x * y == 0) & (x + y <= radius),
        x + y == radius,
    ]
    pixels = outlines[label] + random.normal(0, 0.1, (SIZE, SIZE))
    return np.asarray(np.clip(pixels, 0, 1), np.float32)[..., None]


def main(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    labels = np.arange(2400) % len(LABELS)
    images = np.stack([draw(int(label), random) for label in labels])

    model = keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 1), name="image"),
            keras.layers.Conv2D(8, 3, use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.Conv2D(16, 3, activation="relu"),
            keras.layers.GlobalMaxPooling2D(),
            keras.layers.Dense(len(LABELS), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["acc"])
    history = model.fit(images, labels, epochs=3, validation_split=0.1, verbose=0).history
    print(f"Trained: {history['val_acc'][-1]:.0%} of held-out images are right.")

    folder.mkdir(parents=True, exist_ok=True)
    model.export(str(folder / "saved_model"), verbose=False)
    samples = images[-len(LABELS) :]
    np.savez(folder / "samples.npz", images=samples, scores=model(samples), labels=LABELS)

    (folder / "pictures").mkdir(exist_ok=True)
    for place, pixels in enumerate(np.round(images[:64] * 255).astype("uint8")):
        (folder / f"pictures/{place}.png").write_bytes(tf.io.encode_png(pixels).numpy())
    unseen = np.stack([draw(int(label), random) for label in labels[:1000]])
    np.savez(folder / "test.npz", image=unseen, label=labels[:1000])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
