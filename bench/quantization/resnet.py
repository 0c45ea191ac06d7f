"""A trained ResNet-18, on crops of photographs."""

from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from .photos import SAMPLE_PHOTOS, TEST_PHOTOS, class_reference, class_score, crops
from .subject import Network, Subject, variables


def network(weights: Any, x: Any) -> dict[str, Any]:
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
    logits = tf.matmul(pooled, weights["fc.weight"], transpose_b=True) + weights["fc.bias"]
    return {"logits": logits}


def tensorflow() -> Network:
    stored = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = {
        name: value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
        for name, value in stored.items()
        if value.dtype == np.float32
    }
    return variables(weights), network


RESNET = Subject(
    "resnet18",
    lambda: {"x": crops(SAMPLE_PHOTOS, 8)},
    lambda: {"x": crops(TEST_PHOTOS, 32)},
    class_reference,
    class_score,
    tensorflow,
)
