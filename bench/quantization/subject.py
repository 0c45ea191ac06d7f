"""What the benchmark needs to know of a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays = dict[str, Array]
INPUT = "x"


@dataclass(frozen=True)
class Subject:
    name: str
    # Writes the float SavedModel.
    save: Callable[[Path], None]
    # Both have an axis of samples before the input's own.
    samples: Callable[[], Array]
    tests: Callable[[], Array]
    # What to keep of the float model's outputs for the tests. It raises if they make no sense.
    reference: Callable[[Iterable[Array], Array], Arrays]
    # The table's cells, from a model's outputs, the tests and the reference.
    score: Callable[[Iterable[Array], Array, Arrays], dict[str, str]]


def save_function(
    function: Callable[[Any, Any], Any], weights: Arrays, example: Array, folder: Path
) -> None:
    """Saves `function(weights, x)`, with the weights as variables."""
    import tensorflow as tf

    root = tf.Module()
    root.weights = {name: tf.Variable(value) for name, value in weights.items()}
    spec = tf.TensorSpec(example.shape, example.dtype, INPUT)
    serve = tf.function(lambda x: {"logits": function(root.weights, x)}, [spec], autograph=False)
    tf.saved_model.save(root, str(folder), serve)


def mean_and_error(values: Array, digits: int) -> str:
    """The mean of independent values, and its standard error."""
    error = values.std(ddof=1) / np.sqrt(len(values))
    return f"{values.mean():.{digits}f} ± {error:.{digits}f}"
