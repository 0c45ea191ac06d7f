"""Names the arrays that a caller gives, for running and for calibration."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlathe._sources import Source

# A signature's key, and for each array its name, type, shape and bytes.
PackedSample = tuple[str, list[tuple[str, str, tuple[int, ...], bytes]]]


def named_arrays(source: Source, inputs: Any) -> list[tuple[str, NDArray[Any]]]:
    """The names are empty where the arrays go by the order of the model's inputs."""
    arguments = inputs if isinstance(inputs, tuple | list) else (inputs,)
    if source.name_arguments is not None:
        pairs = source.name_arguments(tuple(arguments))
    elif len(arguments) == 1 and isinstance(arguments[0], Mapping):
        pairs = list(arguments[0].items())
    else:
        pairs = [("", value) for value in arguments]
    return [(name, np.asarray(value)) for name, value in pairs]


def packed_samples(source: Source, samples: Iterable[Any]) -> Iterator[PackedSample]:
    for sample in samples:
        key = ""
        if isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str):
            key, sample = sample
        arrays = []
        for name, array in named_arrays(source, sample):
            native = array.astype(array.dtype.newbyteorder("="), copy=False)
            arrays.append((name, native.dtype.name, native.shape, native.tobytes()))
        yield key, arrays
