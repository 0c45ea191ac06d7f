"""convert, run and inspect."""

import json
import os
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._options import ConvertOptions, ModelOptions, PathLike, flags
from tensorlathe._samples import PackedSample, named_arrays, packed_samples
from tensorlathe._sources import Arguments, Source, prepare


@dataclass(frozen=True)
class Conversion:
    path: Path
    # What the command would print.
    summary: str
    # The JSON report. It is empty where an HTML page was asked for in its place.
    report: dict[str, Any]

    def __str__(self) -> str:
        return self.summary


def call(
    command: str,
    source: Source,
    words: Sequence[PathLike],
    samples: Iterator[PackedSample] | None = None,
) -> str:
    # tensorlathe.mesh works without the compiled module.
    from tensorlathe import _native

    given = source.original or source.path
    status, printed, errors = _native.call(
        [os.fsencode(word) for word in ("lathe", command, *words, "--", given)],
        False,
        lambda _: os.fsencode(source.path),
        None if samples is None else lambda: next(samples, None),
    )
    if status != 0:
        message = errors.decode().removeprefix("error: ").rstrip()
        raise (UsageError if status == 2 else Refusal)(message)
    return printed.decode(errors="replace")


def as_arguments(model: Any, args: Any) -> Arguments:
    """A mapping is the one argument, unless its keys are the names of the model's parameters."""
    if isinstance(args, Mapping):
        with suppress(TypeError, ValueError):
            bound = signature(model).bind(**args)
            if not bound.kwargs:
                return bound.args
    return tuple(args) if isinstance(args, tuple | list) else (args,)


def prepare_with(model: Any, args: Any, folder: Path) -> Source:
    source = prepare(model, None if args is None else as_arguments(model, args), folder)
    if args is not None and not source.is_from_examples:
        warnings.warn("args is unused, as the model has shapes; shapes= fixes them", stacklevel=3)
    return source


def inputs_file(source: Source, inputs: Any, folder: Path) -> Path:
    if isinstance(inputs, str | os.PathLike):
        return Path(inputs)
    # numpy.savez takes names as keywords, and so cannot save an input named "file".
    with zipfile.ZipFile(folder / "inputs.npz", "w") as archive:
        for index, (name, array) in enumerate(named_arrays(source, inputs)):
            stored = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
            with archive.open(f"{name or f'arr_{index}'}.npy", "w", force_zip64=True) as entry:
                np.save(entry, stored, allow_pickle=False)
    return folder / "inputs.npz"


def convert_source(
    source: Source,
    output: PathLike,
    folder: Path,
    words: Sequence[PathLike],
    calibration: PathLike | Iterable[Any] | None = None,
    report: PathLike | None = None,
) -> Conversion:
    report = Path(report or folder / "report.json")
    words, samples = [*words, "-o", output, "--report", report], None
    if callable(calibration) and not isinstance(calibration, Iterable):
        raise UsageError("calibration takes an iterable\nnote: call the function that gives it")
    if isinstance(calibration, str | os.PathLike):
        words += ["--calibration", calibration]
    elif calibration is not None:
        samples = packed_samples(
            source, [calibration] if isinstance(calibration, Mapping) else calibration
        )
    summary = call("convert", source, words, samples)
    is_page = report.name.lower().endswith(".html")
    return Conversion(Path(output), summary, {} if is_page else json.loads(report.read_bytes()))


def convert(
    model: Any,
    output: PathLike,
    *,
    args: Any = None,
    calibration: PathLike | Iterable[Any] | None = None,
    verify_inputs: Any = None,
    report: PathLike | None = None,
    **options: Unpack[ConvertOptions],
) -> Conversion:
    """Writes `model` to `output`, whose suffix chooses the format.

    `model` is a path, a Keras model, a tf.function or tf.Module, a JAX or Flax function, or a
    jax.export.Exported. `args` are examples of its arguments, as arrays or specs, where it does not
    declare them. `calibration` is a path, or an iterable of what `run` takes as inputs.
    """
    words: list[PathLike] = [*flags(options, ConvertOptions)]
    with TemporaryDirectory(prefix="lathe-") as name:
        folder = Path(name)
        source = prepare_with(model, args, folder)
        if verify_inputs is not None:
            words += ["--verify", "--inputs", inputs_file(source, verify_inputs, folder)]
        return convert_source(source, output, folder, words, calibration, report)


def run(model: Any, inputs: Any = (), **options: Unpack[ModelOptions]) -> dict[str, NDArray[Any]]:
    """Calls `model` once in the interpreter, and returns its outputs by name.

    `inputs` is a mapping by the inputs' names, a tuple of the model's arguments, or its one
    argument. They serve as the examples for a function that declares none. It may also be the path
    of a .npz file.
    """
    words = flags(options, ModelOptions)
    with TemporaryDirectory(prefix="lathe-") as name:
        folder = Path(name)
        arguments = None if isinstance(inputs, str | os.PathLike) else as_arguments(model, inputs)
        source = prepare(model, arguments, folder)
        given, results = inputs_file(source, arguments or inputs, folder), folder / "outputs.npz"
        call("run", source, [*words, "--inputs", given, "-o", results])
        with np.load(results) as arrays:
            return dict(arrays)


def inspect(model: Any, *, args: Any = None, **options: Unpack[ModelOptions]) -> dict[str, Any]:
    """What `lathe inspect --json` says of `model`."""
    words = flags(options, ModelOptions)
    with TemporaryDirectory(prefix="lathe-") as name:
        source = prepare_with(model, args, Path(name))
        description: dict[str, Any] = json.loads(call("inspect", source, [*words, "--json"]))
        return description
