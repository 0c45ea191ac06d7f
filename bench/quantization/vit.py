"""A trained ViT-B/16, on crops of photographs."""

from typing import Any

import numpy as np

from .photos import SAMPLE_PHOTOS, TEST_PHOTOS, channels_first, class_reference, class_score, crops
from .subject import Arrays, Network, Subject

REPOSITORY = "google/vit-base-patch16-224"
HALF = np.full(3, 0.5)


def classify(model: Any, x: Any) -> dict[str, Any]:
    return {"logits": model(pixel_values=x).logits}


def tensorflow() -> Network:
    from transformers import TFViTForImageClassification

    return TFViTForImageClassification.from_pretrained(REPOSITORY), classify


def pytorch() -> Network:
    from transformers import ViTForImageClassification

    return ViTForImageClassification.from_pretrained(REPOSITORY), classify


def images(photos: list[str], count: int) -> Arrays:
    return {"x": channels_first(crops(photos, count, mean=HALF, deviation=HALF))}


VIT = Subject(
    "vit",
    lambda: images(SAMPLE_PHOTOS, 2),
    lambda: images(TEST_PHOTOS, 4),
    class_reference,
    class_score,
    tensorflow,
    pytorch,
)
