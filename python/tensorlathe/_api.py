"""convert, run, inspect and compare."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from numpy.typing import NDArray

from tensorlathe import _language
from tensorlathe._arrays import (
    Packed,
    Runtime,
    packed_inputs,
    packed_runtime,
    packed_samples,
    unpack,
)
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._export import as_arguments, is_several, prepared
from tensorlathe._options import (
    CompareOptions,
    ConvertOptions,
    ModelOptions,
    PathLike,
    Progress,
    RunOptions,
    Settings,
    paths_in,
    settings_of,
    values_of,
)
from tensorlathe._sources import Source
from tensorlathe._verifying import Runtimes


@dataclass(frozen=True)
class Conversion:
    path: Path
    # What the command would print.
    summary: str
    # The JSON report.
    report: dict[str, Any]
    # What the target says of the file.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Difference:
    # What the command would print.
    summary: str
    # What it would print with --json.
    report: dict[str, Any]

    @property
    def agrees(self) -> bool:
        return bool(self.report["agrees"])

    def __str__(self) -> str:
        return self.summary


def warn_if_unused(args: Any, source: Source) -> None:
    if args is not None and not source.is_from_examples:
        warnings.warn("args is unused, as the model has shapes; shapes= fixes them", stacklevel=3)


def check_normalize(settings: Settings, inputs: Any) -> None:
    if "--normalize" in settings and not paths_in(inputs):
        raise UsageError("normalize scales PNG and JPEG files, and arrays are taken as they are")


def take_inputs(source: Source, inputs: Any, settings: Settings) -> Packed | None:
    """Paths go into `settings`."""
    if paths := paths_in(inputs):
        settings["--inputs"] = paths
        return None
    return packed_inputs(source, inputs)


def convert_source(
    source: Source,
    output: PathLike,
    settings: Settings,
    calibration: Any = None,
    verify_inputs: Any = None,
    runtime: Runtime | None = None,
    progress: Progress | None = None,
) -> Conversion:
    # tensorlathe.mesh works without the compiled module.
    from tensorlathe import _native

    samples = None
    if callable(calibration) and not isinstance(calibration, Iterable):
        raise UsageError("calibration takes an iterable\nnote: call the function that gives it")
    if isinstance(calibration, Iterator):
        # Path.glob gives such an iterator.
        first = list(islice(calibration, 1))
        calibration = [*first, *calibration] if paths_in(first) else chain(first, calibration)
    if paths := paths_in(calibration):
        settings["--calibration"] = paths
    elif calibration is not None:
        samples = packed_samples(
            source, [calibration] if isinstance(calibration, Mapping) else calibration
        )
    if verify_inputs is not None or runtime is not None:
        settings["--verify"] = [True]
    inputs = None if verify_inputs is None else take_inputs(source, verify_inputs, settings)
    load = None if runtime is None else packed_runtime(runtime)
    with Runtimes() as runtimes:
        summary, report, notes, warned = _native.convert(
            source, output, settings, samples, inputs, load, runtimes, progress
        )
    return Conversion(Path(output), summary, json.loads(report), notes, warned)


def convert_language(
    name: Any, output: Path, calibration: Any, options: ConvertOptions, **others: Any
) -> Conversion:
    if not isinstance(name, str | os.PathLike):
        raise UsageError("a bundle is made from the name or the folder of a model of transformers")
    bundles = output.suffix == _language.BUNDLE
    if bundles:
        _language.require("litert_lm_builder")
    if not output.parent.is_dir():
        raise Refusal(f"cannot write {str(output)!r}: there is no such folder")
    with TemporaryDirectory(prefix="lathe-") as temporary:
        folder = Path(temporary)
        model = _language.export(name, options.get("room"), calibration is not None, folder)
        if isinstance(calibration, str | os.PathLike):
            calibration = _language.samples_of(calibration, model)
        own: ConvertOptions = {"stream": {"tokens": 1}, "room": model.room}
        if not bundles:
            return convert(
                model.program, output, calibration=calibration, **others, **own | options
            )
        own |= {"prompt_steps": min(_language.PROMPT_STEPS, model.room), "litert_lm": True}
        inner = folder / "model.tflite"
        done = convert(model.program, inner, calibration=calibration, **others, **own | options)
        _language.bundle(model, inner, output)
    lines = [line for line in done.summary.splitlines(keepends=True) if " kv_cache_" not in line]
    return replace(done, path=output, summary="".join(lines).replace(str(inner), str(output)))


def convert(
    model: Any,
    output: PathLike,
    *,
    args: Any = None,
    calibration: PathLike | Iterable[Any] | None = None,
    verify_inputs: Any = None,
    runtime: Runtime | None = None,
    report: PathLike | Sequence[PathLike] | None = None,
    progress: Progress | None = None,
    **options: Unpack[ConvertOptions],
) -> Conversion:
    """Writes `model` to `output`, whose suffix chooses the format.

    `model` is a path, a Keras model, a tf.function or tf.Module, a JAX or Flax function, a
    jax.export.Exported, or a module or an ExportedProgram of PyTorch. `args` are examples of its
    arguments, as arrays or specs, where it does not declare them. A mapping of models gives a
    signature for each key, and `args` is then a mapping too. For an output .litertlm, `model` is
    the name or the folder of a language model, and `calibration` a text file.
    `calibration` is paths, as `run` takes them, or an iterable of what `run` takes as arrays.
    `report` is the path of the JSON report or of a .html page, or a list of both.
    `runtime(path, signature)` loads the written file into a real runtime, to verify it there.
    """
    if _language.is_language_model(model, output, "stream" in options):
        given = {"verify_inputs": verify_inputs, "runtime": runtime, "report": report}
        return convert_language(
            model, Path(output), calibration, options, progress=progress, **given
        )
    settings = settings_of(options, ConvertOptions)
    settings["--report"] = values_of("report", report) if report else []
    with prepared(model, args, options.get("shapes")) as source:
        warn_if_unused(args, source)
        return convert_source(
            source, output, settings, calibration, verify_inputs, runtime, progress
        )


def run(model: Any, inputs: Any = (), **options: Unpack[RunOptions]) -> dict[str, NDArray[Any]]:
    """Calls `model` in the interpreter, and returns its outputs by name.

    `inputs` is a mapping by the inputs' names, a tuple of the model's arguments, or its one
    argument. They serve as the examples for a function that declares none. It may also be the path
    of a file or a folder of arrays, images, sounds or tables; a list of paths; or a mapping of the
    inputs' names to paths. The outputs of several samples lie along the first axis.
    """
    from tensorlathe import _native

    settings = settings_of(options, RunOptions)
    if is_several(model):
        raise UsageError("run takes one model")
    check_normalize(settings, inputs)
    arguments = None if paths_in(inputs) else as_arguments(model, inputs)
    with prepared(model, arguments) as source:
        given = take_inputs(source, arguments or inputs, settings)
        return unpack(_native.run(source, settings, given))


def inspect(model: Any, *, args: Any = None, **options: Unpack[ModelOptions]) -> dict[str, Any]:
    """What `lathe inspect --json` says of `model`."""
    from tensorlathe import _native

    settings = settings_of(options, ModelOptions)
    with prepared(model, args, options.get("shapes")) as source:
        warn_if_unused(args, source)
        description: dict[str, Any] = json.loads(_native.inspect(source, settings))
        return description


def compare(
    a: Any, b: Any, inputs: Any = None, *, args: Any = None, **options: Unpack[CompareOptions]
) -> Difference:
    """Runs two models on the same inputs, and says how far apart their outputs are.

    Each model is what `convert` takes. `inputs` is what `run` takes, for either model; without it
    they are seeded. `args` are examples for a function that declares no shapes, and by default the
    inputs. A name in an option is for one model alone if it starts with "A/" or "B/".
    """
    from tensorlathe import _native

    settings = settings_of(options, CompareOptions)
    if is_several(a) or is_several(b):
        raise UsageError("compare takes two single models")
    check_normalize(settings, inputs)
    arguments = None if paths_in(inputs) else as_arguments(a, inputs)
    examples = arguments if args is None else args
    with prepared(a, examples) as first, prepared(b, examples) as second:
        given = None if inputs is None else take_inputs(first, arguments or inputs, settings)
        summary, report = _native.compare(first, second, settings, given)
    return Difference(summary, json.loads(report))
