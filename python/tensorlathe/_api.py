"""convert, run and inspect."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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

    status, data = _native.call(
        [os.fsencode(word) for word in (command, *words, "--", source.path)],
        None if samples is None else lambda: next(samples, None),
    )
    text = os.fsdecode(data)
    if status != 0:
        raise (UsageError if status == 2 else Refusal)(text.removeprefix("error: ").rstrip())
    return text


def as_arguments(args: Any) -> Arguments | None:
    return None if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)


def save_inputs(source: Source, inputs: Any, folder: Path) -> Path:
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
    if isinstance(calibration, str | os.PathLike):
        words += ["--calibration", calibration]
    elif calibration is not None:
        samples = packed_samples(
            source, [calibration] if isinstance(calibration, Mapping) else calibration
        )
    summary = call("convert", source, words, samples)
    is_page = report.suffix.lower() in (".html", ".htm")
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
    is_path = isinstance(model, str | os.PathLike)
    if is_path and Path(model).resolve() in [
        Path(path).resolve() for path in (output, report or output)
    ]:
        raise UsageError(f"writing {os.fspath(model)!r} would replace the model")
    with TemporaryDirectory(prefix="lathe-") as name:
        folder = Path(name)
        source = prepare(model, as_arguments(args), folder)
        if verify_inputs is not None:
            words += ["--verify", "--inputs", save_inputs(source, verify_inputs, folder)]
        return convert_source(source, output, folder, words, calibration, report)


def run(model: Any, inputs: Any = (), **options: Unpack[ModelOptions]) -> dict[str, NDArray[Any]]:
    """Calls `model` once in the interpreter, and returns its outputs by name.

    `inputs` is a mapping by the inputs' names, a tuple of the model's arguments, or its one
    argument. They serve as the examples for a function that declares none.
    """
    words = flags(options, ModelOptions)
    with TemporaryDirectory(prefix="lathe-") as name:
        folder = Path(name)
        source = prepare(model, as_arguments(inputs), folder)
        given, results = save_inputs(source, inputs, folder), folder / "outputs.npz"
        call("run", source, [*words, "--inputs", given, "-o", results])
        with np.load(results) as arrays:
            return dict(arrays)


def inspect(model: Any, *, args: Any = None, **options: Unpack[ModelOptions]) -> dict[str, Any]:
    """What `lathe inspect --json` says of `model`."""
    words = flags(options, ModelOptions)
    with TemporaryDirectory(prefix="lathe-") as name:
        source = prepare(model, as_arguments(args), Path(name))
        description: dict[str, Any] = json.loads(call("inspect", source, [*words, "--json"]))
        return description
