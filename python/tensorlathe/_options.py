"""The keyword arguments of the package's functions, and the flags that they stand for."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tensorlathe._errors import UsageError

PathLike = str | os.PathLike[str]
Shape = Sequence[int | None] | str
Io = Literal["float", "int8", "uint8", "int16"]
# Takes the name of a task, the steps that are done, and their total.
Progress = Callable[[str, int, int], object]
# The values of each option, by its flag.
Settings = dict[str, list[Any]]


class PartOptions(TypedDict, total=False):
    """Which part of a model is read. docs/reference/command-line.md describes each flag."""

    shapes: Mapping[str, Shape | None]
    outputs: str | Sequence[str]
    signature: str | Sequence[str]
    tags: str | Collection[str]
    constants: Mapping[str, ArrayLike]
    state: Mapping[str, str]


class ModelOptions(PartOptions, total=False):
    allow_custom_ops: bool
    mesh: Mapping[str, int] | str
    shard: Mapping[str, str] | Literal["auto"]
    memory: int | str
    weights: PathLike


class SampleOptions(TypedDict, total=False):
    """How images and sounds are read."""

    normalize: tuple[ArrayLike, ArrayLike] | str
    sample_rate: int


class RunOptions(ModelOptions, SampleOptions):
    pass


class ConvertOptions(RunOptions, total=False):
    to: Literal["tflite", "ncnn", "onnx", "stablehlo", "hlo", "mlir"]
    device: Literal["cpu", "gpu", "micro", "ethos-u"]
    labels: PathLike
    opset: int
    max_file_size: int | str
    quantize: Literal["float16", "dynamic", "weights8", "weights4", "int8", "int16"]
    io: Io
    input_io: Io
    output_io: Io
    all_integer: bool
    int8_if_trained: bool
    per_tensor: Literal["dense", "all"]
    max_error: float
    extra_bytes: int | str
    allow_narrowing: bool
    channels_last: bool
    all_signatures: bool
    tensorflow_order: bool
    stream: Mapping[str, int]
    steps: int | Sequence[int]
    prompt_steps: int | Sequence[int]
    room: int
    litert_lm: bool
    no_optimize: bool
    passes: str
    random: Literal["builtin", "custom"]
    verify: bool
    tolerance: float


class CompareOptions(PartOptions, SampleOptions, total=False):
    """docs/reference/compare.md describes each flag."""

    seed: int
    pairs: Mapping[str, str]
    tolerance: float
    max_error: float


# The flags that may be repeated have singular names.
FLAGS = {
    "shapes": "input",
    "outputs": "output",
    "tags": "tag",
    "constants": "constant",
    "pairs": "pair",
}


def flag_of(option: str) -> str:
    return "--" + FLAGS.get(option, option).replace("_", "-")


def values_of(option: str, value: Any) -> list[Any]:
    """The library takes a mesh, a layout and a constant as text."""
    if option == "normalize" and not isinstance(value, str):
        halves = np.broadcast_arrays(*value) if isinstance(value, Sequence) else value
        return [",".join(map(str, np.ravel(halves).tolist()))]
    if option in ("steps", "prompt_steps", "room"):
        return [",".join(map(str, np.ravel(value)))]
    if option == "stream" and isinstance(value, Mapping):
        return [f"{name}:{axis}" for name, axis in value.items()]
    if isinstance(value, Set):
        return sorted(value)
    if not isinstance(value, Mapping):
        return list(value) if isinstance(value, list | tuple) else [value]
    if option == "constants":
        value = {
            name: ",".join(map(str, np.ravel(x).tolist())).lower() for name, x in value.items()
        }
    if option not in ("mesh", "shard", "constants", "pairs"):
        return list(value.items())
    texts = [f"{name}={text}" for name, text in value.items()]
    return [",".join(texts)] if option == "mesh" else texts


def paths_in(samples: Any) -> list[str] | None:
    """The words for --inputs or --calibration, if `samples` names files and holds no arrays."""
    if isinstance(samples, str | os.PathLike):
        return [os.fsdecode(samples)]
    if isinstance(samples, Mapping):
        groups = [(f"{name}=", paths_in(value)) for name, value in samples.items()]
    elif isinstance(samples, list | tuple):
        groups = [("", paths_in(x) if isinstance(x, str | os.PathLike) else None) for x in samples]
    else:
        return None
    if not groups or not all(paths for _, paths in groups):
        return None
    return [prefix + path for prefix, paths in groups for path in paths or ()]


def settings_of(options: Mapping[str, Any], known: type) -> Settings:
    for option in options.keys() - known.__annotations__:
        raise UsageError(f"there is no option {option!r}")
    return {
        flag_of(option): values_of(option, value)
        for option, value in options.items()
        if value is not None and value is not False
    }
