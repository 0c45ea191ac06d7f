"""What the benchmark needs to know of a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays = dict[str, Array]
# A model's outputs for each test.
Outputs = Iterable[Arrays]
# A model with weights, and a function from it and the named inputs to the named outputs.
Network = tuple[Any, Callable[..., dict[str, Any]]]


@dataclass(frozen=True)
class Subject:
    name: str
    # Each array has an axis of samples before the input's own.
    samples: Callable[[], Arrays]
    tests: Callable[[], Arrays]
    # What to keep of the float model's outputs for the tests. It raises if they make no sense.
    reference: Callable[[Outputs, Arrays], Arrays]
    # The table's cells, from a model's outputs, the tests and the reference.
    score: Callable[[Outputs, Arrays, Arrays], dict[str, str]]
    # Where a model has both, lathe reads PyTorch's.
    tensorflow: Callable[[], Network] | None = None
    pytorch: Callable[[], Network] | None = None


def variables(weights: Arrays) -> Any:
    import tensorflow as tf

    return {name: tf.Variable(value) for name, value in weights.items()}


def one_by_one(stacked: Arrays) -> list[Arrays]:
    return [dict(zip(stacked, row, strict=True)) for row in zip(*stacked.values(), strict=True)]


def store(file: Path, arrays: dict[str, Any]) -> None:
    np.savez(file, **arrays)


def load(file: Path) -> Arrays:
    return dict(np.load(file))


def joined(outputs: Outputs) -> Arrays:
    """The outputs of all tests, along their batch axis."""
    rows = list(outputs)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def mean_and_error(values: Array, digits: int) -> str:
    """The mean of independent values, and its standard error."""
    error = values.std(ddof=1) / np.sqrt(len(values))
    return f"{values.mean():.{digits}f} ± {error:.{digits}f}"
