"""Arrays on their way to the compiler, and back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorlathe._sources import Source

# For each array its name, type, shape and bytes.
Packed = list[tuple[str, str, tuple[int, ...], bytes]]
# Loads a signature of a file. The result takes the inputs as keywords, and gives the outputs.
Runtime = Callable[[str, str], Callable[..., Mapping[str, ArrayLike]]]
PackedRuntime = Callable[[str, str], Callable[[Packed], Packed]]


def pack(pairs: Iterable[tuple[str, Any]]) -> Packed:
    packed = []
    for name, value in pairs:
        array = np.asarray(value)
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        packed.append((name, native.dtype.name, native.shape, native.tobytes()))
    return packed


def unpack(packed: Packed) -> dict[str, NDArray[Any]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    arrays = {}
    for name, dtype, shape, content in packed:
        if dtype == "bfloat16":
            flat = (np.frombuffer(content, np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            flat = np.frombuffer(content, dtype)
        arrays[name] = flat.reshape(shape)
    return arrays


def packed_inputs(source: Source, inputs: Any) -> Packed:
    """The names are empty where the arrays go by the order of the model's inputs."""
    arguments = inputs if isinstance(inputs, tuple | list) else (inputs,)
    if source.name_arguments is not None:
        return pack(source.name_arguments(tuple(arguments)))
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        return pack(arguments[0].items())
    return pack(("", value) for value in arguments)


def packed_samples(source: Source, samples: Iterable[Any]) -> Iterator[tuple[str, Packed]]:
    """Each has a signature's key, which may be empty."""
    for sample in samples:
        key = ""
        if isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str):
            key, sample = sample
        yield key, packed_inputs(source.parts.get(key, source), sample)


def packed_runtime(runtime: Runtime) -> PackedRuntime:
    def load(path: str, signature: str) -> Callable[[Packed], Packed]:
        call = runtime(path, signature)
        return lambda inputs: pack(call(**unpack(inputs)).items())

    return load
