"""Files from TensorFlow's own converter."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import litert, targets
from harness.lite_files import assert_near
from harness.values import floats

layers = tf_keras.layers


def network():
    tf_keras.utils.set_random_seed(0)
    image = layers.Input((8, 8, 3), name="image")
    x = layers.Conv2D(16, 3, padding="same", activation="relu6")(image)
    x = x + layers.DepthwiseConv2D(3, padding="same", bias_initializer="uniform")(x)
    x = layers.Concatenate()([layers.MaxPool2D()(x), layers.Conv2D(16, 3, 2, "same")(x)])
    x = layers.Conv2DTranspose(8, 3, 2, "same", activation="sigmoid")(x)
    x = layers.Flatten()(layers.AveragePooling2D()(x))
    return tf_keras.Model(image, layers.Dense(10, name="scores")(x))


def recurrent():
    tf_keras.utils.set_random_seed(0)
    image = layers.Input((8, 8, 3), batch_size=1, name="image")
    x = layers.LSTM(6, return_sequences=True)(layers.Reshape((8, 24))(image))
    return tf_keras.Model(image, x)


def looping():
    tf_keras.utils.set_random_seed(0)
    image = layers.Input((8, 8, 3), batch_size=1, name="image")
    return tf_keras.Model(image, layers.GRU(6)(layers.Reshape((8, 24))(image)))


def convert(model, scheme):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if scheme != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if scheme == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if scheme == "int8":
        converter.representative_dataset = lambda: ([floats(1, 8, 8, 3, seed=s)] for s in range(4))
    return converter.convert()


@pytest.mark.parametrize(
    ("build", "scheme", "batch"),
    [
        (network, "float16", 3),
        (network, "dynamic", 3),
        (network, "int8", 3),
        (recurrent, "int8", 1),
        (looping, "float", 1),
    ],
)
def test_converted_model_matches_and_does_not_grow(tmp_path, build, scheme, batch):
    file, inputs = tmp_path / "model.tflite", {"image": floats(batch, 8, 8, 3)}
    file.write_bytes(convert(build(), scheme))
    want = litert.load(file)(inputs)
    for target in ("run", "tflite"):
        got = targets.load(file, target, tmp_path)(inputs)
        if scheme.startswith("float"):
            assert_near(got, want, label=target)
            continue
        # Kernels round to 8 bits as they go: allow 4 of the 256 steps across the result's range.
        for name, value in want.items():
            np.testing.assert_allclose(got[name], value, atol=np.ptp(value) * 4 / 256)
    assert (tmp_path / "converted.tflite").stat().st_size <= file.stat().st_size
