"""A trained ResNet-18, on crops of the photographs inside scikit-image's package."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

from .subject import Array, Arrays, Subject, mean_and_error, save_function

SIDE = 224
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SAMPLE_PHOTOS = ["astronaut.png", "rocket.jpg", "ihc.png", "coins.png"]
TEST_PHOTOS = ["chelsea.png", "coffee.png", "motorcycle_left.png", "camera.png"]
TEST_PHOTOS += ["hubble_deep_field.jpg", "retina.jpg", "brick.png", "grass.png"]
SAMPLE_CROPS, TEST_CROPS = 8, 32
# ImageNet's classes for the first two test photographs: house cats, and cups or espresso.
EXPECTED_CLASSES = [range(281, 286), (967, 968)]


def network(weights: Any, x: Any) -> Any:
    import tensorflow as tf

    def padded(x: Any, width: int) -> Any:
        return tf.pad(x, [(0, 0), (width, width), (width, width), (0, 0)]) if width else x

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        kernel = weights[f"{conv}.weight"]
        if stride == 1:
            x = tf.nn.conv2d(x, kernel, 1, "SAME")
        else:
            x = tf.nn.conv2d(padded(x, kernel.shape[0] // 2), kernel, stride, "VALID")
        parts = ("running_mean", "running_var", "bias", "weight")
        return tf.nn.batch_normalization(x, *(weights[f"{norm}.{part}"] for part in parts), 1e-5)

    x = tf.nn.max_pool2d(padded(tf.nn.relu(layer(x, "conv1", "bn1", 2)), 1), 3, 2, "VALID")
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = tf.nn.relu(layer(x, f"{block}.conv1", f"{block}.bn1", stride))
        if stride == 2:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = tf.nn.relu(x + layer(y, f"{block}.conv2", f"{block}.bn2"))
    pooled = tf.reduce_mean(x, (1, 2))
    return tf.matmul(pooled, weights["fc.weight"], transpose_b=True) + weights["fc.bias"]


def save(folder: Path) -> None:
    stored = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = {
        name: value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
        for name, value in stored.items()
        if value.dtype == np.float32
    }
    save_function(network, weights, np.zeros((1, SIDE, SIDE, 3), "float32"), folder)


def crops(photos: list[str], count: int) -> Array:
    """Squares of a half to all of the shorter side, every other one mirrored."""
    random = np.random.default_rng(0)
    found = []
    for name in photos:
        photo = Image.open(str(files("skimage") / "data" / name)).convert("RGB")
        for index in range(count):
            side = min(photo.size) * random.uniform(0.5, 1)
            left, top = (random.uniform(0, size - side) for size in photo.size)
            box = left, top, left + side, top + side
            pixels = np.asarray(photo.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box))
            pixels = pixels[None, :, :: -1 if index % 2 else 1]
            found.append(((pixels / 255 - MEAN) / DEVIATION).astype("float32"))
    return np.stack(found)


def reference(outputs: Iterable[Array], tests: Array) -> Arrays:
    logits = np.concatenate(list(outputs))
    for labels, expected in zip(
        logits.argmax(-1).reshape(-1, TEST_CROPS), EXPECTED_CLASSES, strict=False
    ):
        if np.isin(labels, expected).mean() < 0.5:
            raise RuntimeError(f"the float model gives classes {labels}, and not {expected}")
    return {"logits": logits}


def score(outputs: Iterable[Array], tests: Array, kept: Arrays) -> dict[str, str]:
    got, want = np.concatenate(list(outputs)), kept["logits"]
    agrees = 100.0 * (got.argmax(-1) == want.argmax(-1))
    # Softmax ignores a shift of all logits, and this model's lie far below zero.
    got, want = (x - x.mean(-1, keepdims=True) for x in (got, want))
    with np.errstate(divide="ignore"):
        decibels = 10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2))
    return {"Top-1 agreement, %": mean_and_error(agrees, 1), "Logits, dB": f"{decibels:.1f}"}


RESNET = Subject(
    "resnet18",
    save,
    lambda: crops(SAMPLE_PHOTOS, SAMPLE_CROPS),
    lambda: crops(TEST_PHOTOS, TEST_CROPS),
    reference,
    score,
)
