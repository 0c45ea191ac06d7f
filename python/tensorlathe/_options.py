"""The keyword arguments of the package's functions, and the flags that they stand for."""

import os
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tensorlathe._errors import UsageError

PathLike = str | os.PathLike[str]
Shape = Sequence[int | None] | str
Io = Literal["float", "int8", "uint8", "int16"]


class ModelOptions(TypedDict, total=False):
    """Which part of a model is read. docs/command-line.md describes each flag."""

    shapes: Mapping[str, Shape | None]
    outputs: str | Sequence[str]
    signature: str | Sequence[str]
    tags: str | Collection[str]
    constants: Mapping[str, ArrayLike]
    state: Mapping[str, str]
    allow_custom_ops: bool
    mesh: Mapping[str, int] | str
    shard: Mapping[str, str] | Literal["auto"]
    memory: int | str
    weights: PathLike


class ConvertOptions(ModelOptions, total=False):
    to: Literal["tflite", "ncnn", "stablehlo", "hlo", "mlir"]
    quantize: Literal["float16", "dynamic", "weights8", "weights4", "int8", "int16"]
    io: Io
    input_io: Io
    output_io: Io
    all_integer: bool
    int8_if_trained: bool
    per_tensor: Literal["dense", "all"]
    max_error: float
    allow_narrowing: bool
    all_signatures: bool
    tensorflow_order: bool
    no_optimize: bool
    passes: str
    random: Literal["builtin", "custom"]
    verify: bool
    tolerance: float


# The flags that may be repeated have singular names.
FLAGS = {"shapes": "input", "outputs": "output", "tags": "tag", "constants": "constant"}


def pair_text(option: str, name: str, value: Any) -> str:
    if value is None:
        return name
    if option == "shapes" and not isinstance(value, str):
        value = "x".join("?" if size is None else str(size) for size in value)
    if option == "constants":
        value = ",".join(str(element).lower() for element in np.ravel(value).tolist())
    return f"{name}={value}"


def flags(options: Mapping[str, Any], known: type) -> list[str]:
    words = []
    for option, value in options.items():
        if option not in known.__annotations__:
            raise UsageError(f"there is no option {option!r}")
        flag = "--" + FLAGS.get(option, option).replace("_", "-")
        if value is None or value is False:
            continue
        if known.__annotations__[option] is bool:
            words += [flag] if value else []
            continue
        if isinstance(value, Set):
            value = sorted(value)
        if isinstance(value, Mapping):
            value = [pair_text(option, *pair) for pair in value.items()]
            value = ",".join(value) if option == "mesh" else value
        for item in value if isinstance(value, list | tuple) else [value]:
            words.append(f"{flag}={os.fspath(item) if isinstance(item, os.PathLike) else item}")
    return words
