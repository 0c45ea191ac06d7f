"""A trained DETR, which finds objects in crops of photographs."""

from typing import Any

import numpy as np

from .photos import OBJECT_PHOTOS, SAMPLE_PHOTOS, channels_first, crops
from .subject import Array, Arrays, Network, Outputs, Subject, joined, mean_and_error
from .texts import log_softmax

SIDE, TEST_CROPS = 256, 8
CONFIDENT = 0.7
# COCO's class for the first test photograph.
CAT = 17


def detect(model: Any, x: Any) -> dict[str, Any]:
    found = model(pixel_values=x)
    return {"logits": found.logits, "boxes": found.pred_boxes}


def pytorch() -> Network:
    from transformers import DetrForObjectDetection

    return DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"), detect


def overlap(first: Array, second: Array) -> Array:
    """Intersection over union, of boxes that are a centre and a size."""
    centres, sizes = np.split(np.stack([first, second]), 2, -1)
    sides = (centres + sizes / 2).min(0) - (centres - sizes / 2).max(0)
    shared = sides.clip(0).prod(-1)
    return np.asarray(shared / (sizes.prod(-1).sum(0) - shared))


def reference(outputs: Outputs, tests: Arrays) -> Arrays:
    kept = joined(outputs)
    # The last class means that the query found nothing.
    confident = np.exp(log_softmax(kept["logits"]))[..., :-1].max(-1) > CONFIDENT
    classes = kept["logits"].argmax(-1)
    if (confident & (classes == CAT))[:TEST_CROPS].any(-1).mean() < 0.5:
        raise RuntimeError("the float model does not find the cat")
    return {"confident": confident, "classes": classes, "boxes": kept["boxes"]}


def score(outputs: Outputs, tests: Arrays, kept: Arrays) -> dict[str, str]:
    got, confident = joined(outputs), kept["confident"]
    agrees = got["logits"].argmax(-1) == kept["classes"]
    return {
        "IoU, %": mean_and_error(100 * overlap(got["boxes"], kept["boxes"])[confident], 1),
        "Class agreement, %": mean_and_error(100.0 * agrees[confident], 1),
    }


DETR = Subject(
    "detr",
    lambda: {"x": channels_first(crops(SAMPLE_PHOTOS, 2, SIDE))},
    lambda: {"x": channels_first(crops(OBJECT_PHOTOS, TEST_CROPS, SIDE))},
    reference,
    score,
    pytorch=pytorch,
)
