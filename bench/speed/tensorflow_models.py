"""Models with random weights, saved as SavedModels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(0)
keras.utils.set_random_seed(0)


def _save(folder: Path, call: Callable[[Any], Any], variables: list[Any], x: Any) -> Any:
    root = tf.Module()
    root.weights = variables
    spec = tf.TensorSpec(x.shape, x.dtype, "x")
    serve = tf.function(lambda x: {"y": call(x)}, [spec], autograph=False)
    tf.saved_model.save(root, str(folder), serve)
    return x, serve(x)["y"].numpy()


def _save_keras(folder: Path, model: Any, x: Any) -> Any:
    """Initializers leave many vectors equal, which a converter could store once or drop."""
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign_add(RANDOM.uniform(-0.2, 0.2, weight.shape))
    return _save(folder, model, [weight.value for weight in model.weights], x)


def _application(create: Callable[..., Any]) -> Callable[[Path], Any]:
    image = RANDOM.standard_normal((1, 224, 224, 3), np.float32)
    return lambda folder: _save_keras(
        folder, create(weights=None, classifier_activation=None), image
    )


def bert_base(folder: Path) -> Any:
    """128 tokens in, and the pooled first token out."""
    layers, length, width = keras.layers, 128, 768
    tokens = keras.Input((length,), batch_size=1, dtype="int32")
    positions = RANDOM.normal(0, 0.03, (1, length, width)).astype(np.float32)
    x = layers.LayerNormalization()(layers.Embedding(30522, width)(tokens) + positions)
    for _ in range(12):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 64)(x, x))
        hidden = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(hidden))
    model = keras.Model(tokens, layers.Dense(width, activation="tanh")(x[:, 0]))
    return _save_keras(folder, model, RANDOM.integers(0, 30522, (1, length), np.int32))


def bilstm(folder: Path) -> Any:
    layers = keras.layers
    frames = keras.Input((100, 80), batch_size=1)
    x = layers.Bidirectional(layers.LSTM(128, return_sequences=True))(frames)
    model = keras.Model(frames, layers.Dense(32)(layers.GRU(128)(x)))
    return _save_keras(folder, model, RANDOM.standard_normal((1, 100, 80), np.float32))


def _noise(*shape: int) -> Any:
    """Uniform, with the variance that keeps the size of a vector that multiplies it."""
    values = RANDOM.random(shape, np.float32)
    values -= 0.5
    values *= (12 / shape[0]) ** 0.5
    return tf.Variable(values)


def many_matrices(folder: Path, size: int) -> Any:
    matrices = [_noise(2048, 2048) for _ in range(size // 2048**2 // 4)]

    def call(x: Any) -> Any:
        for matrix in matrices:
            x = x + 0.1 * tf.tanh(x @ matrix)
        return x

    return _save(folder, call, matrices, RANDOM.standard_normal((1, 2048), np.float32))


def one_table(folder: Path, size: int) -> Any:
    table = _noise(size // 2048 // 4, 2048)
    rows = np.linspace(0, table.shape[0] - 1, 16).astype(np.int32)
    return _save(folder, lambda x: tf.gather(table, x), [table], rows)


def one_matrix(folder: Path, size: int) -> Any:
    matrix = _noise(4096, size // 4096 // 4)
    return _save(folder, lambda x: x @ matrix, [matrix], RANDOM.random((1, 4096), np.float32))


#: Each saves its model to a path, and gives an input and the output for it.
MAKERS = {
    "mobilenet_v2": _application(keras.applications.MobileNetV2),
    "densenet121": _application(keras.applications.DenseNet121),
    "resnet50": _application(keras.applications.ResNet50),
    "bert_base": bert_base,
    "bilstm": bilstm,
}
#: The same for a size in bytes.
HEAVY_MAKERS = {"many matrices": many_matrices, "one table": one_table, "one matrix": one_matrix}
