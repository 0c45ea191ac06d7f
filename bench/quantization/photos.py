"""Crops of the photographs inside scikit-image's package, and scores for their classes."""

from importlib.metadata import distribution

import numpy as np
from PIL import Image

from .subject import Array, Arrays, Outputs, joined, mean_and_error

SAMPLE_PHOTOS = ["astronaut.png", "rocket.jpg", "ihc.png", "coins.png"]
OBJECT_PHOTOS = ["chelsea.png", "coffee.png", "motorcycle_left.png", "camera.png"]
TEST_PHOTOS = [*OBJECT_PHOTOS, "hubble_deep_field.jpg", "retina.jpg", "brick.png", "grass.png"]
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# ImageNet's classes for the first two test photographs: house cats, and cups or espresso.
EXPECTED_CLASSES = [range(281, 286), (967, 968)]


def crops(
    photos: list[str], count: int, size: int = 224, mean: Array = MEAN, deviation: Array = DEVIATION
) -> Array:
    """Squares of a half to all of the shorter side, every other one mirrored. Channels are last."""
    # PyTorch's environment has the package's files, but cannot import it.
    package = distribution("scikit-image")
    random = np.random.default_rng(0)
    found = []
    for name in photos:
        photo = Image.open(str(package.locate_file(f"skimage/data/{name}"))).convert("RGB")
        for index in range(count):
            side = min(photo.size) * random.uniform(0.5, 1)
            left, top = (random.uniform(0, length - side) for length in photo.size)
            box = left, top, left + side, top + side
            pixels = np.asarray(photo.resize((size, size), Image.Resampling.BICUBIC, box))
            pixels = pixels[None, :, :: -1 if index % 2 else 1]
            found.append(((pixels / 255 - mean) / deviation).astype("float32"))
    return np.stack(found)


def channels_first(images: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(images, -1, -3))


def class_reference(outputs: Outputs, tests: Arrays) -> Arrays:
    kept = joined(outputs)
    by_photo = kept["logits"].argmax(-1).reshape(len(TEST_PHOTOS), -1)
    for labels, expected in zip(by_photo, EXPECTED_CLASSES, strict=False):
        if np.isin(labels, expected).mean() < 0.5:
            raise RuntimeError(f"the float model gives classes {labels}, and not {expected}")
    return kept


def class_score(outputs: Outputs, tests: Arrays, kept: Arrays) -> dict[str, str]:
    got, want = joined(outputs)["logits"], kept["logits"]
    agrees = 100.0 * (got.argmax(-1) == want.argmax(-1))
    # Softmax ignores a shift of all logits, and ResNet's lie far below zero.
    got, want = (x - x.mean(-1, keepdims=True) for x in (got, want))
    with np.errstate(divide="ignore"):
        decibels = 10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2))
    return {"Top-1 agreement, %": mean_and_error(agrees, 1), "Logits, dB": f"{decibels:.1f}"}
