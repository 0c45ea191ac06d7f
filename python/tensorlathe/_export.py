"""Brings whatever a caller passes as a model to a path that the compiler reads."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._keras_files import cause_of, is_keras_file, load_keras
from tensorlathe._sources import Arguments, Shapes, Source, is_instance


def is_keras_on_jax(model: object) -> bool:
    return is_instance(model, "keras", "Layer") and sys.modules["keras"].backend.backend() == "jax"


@contextmanager
def prepared(model: Any, args: Any, shapes: Shapes | None = None) -> Iterator[Source]:
    """`prepare`, with a temporary folder if the model needs one. `args` is as callers give it."""
    if isinstance(model, str | os.PathLike) and not is_keras_file(Path(model)):
        yield Source(Path(model))
        return
    with TemporaryDirectory(prefix="lathe-") as folder:
        if is_several(model):
            yield prepare_several(model, args, Path(folder), shapes or {})
        else:
            yield prepare(model, as_arguments(model, args), Path(folder), shapes)


def is_several(model: object) -> bool:
    """TensorFlow's containers and some modules are mappings too."""
    return isinstance(model, Mapping) and not callable(model)


def as_arguments(model: Any, args: Any) -> Arguments | None:
    """A mapping is the one argument, unless its keys are the names of the model's parameters."""
    if isinstance(args, Mapping):
        with suppress(TypeError, ValueError):
            bound = signature(model).bind(**args)
            if not bound.kwargs:
                return bound.args
    return None if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)


def prepare_several(models: Mapping[str, Any], args: Any, folder: Path, shapes: Shapes) -> Source:
    args = {} if args is None else args
    if not models or not all(isinstance(key, str) for key in models):
        raise UsageError("a mapping of models needs the keys of their signatures, as strings")
    if not isinstance(args, Mapping) or args.keys() - models.keys():
        raise UsageError("with several models, args is a mapping with the same keys")
    parts = {}
    for at, (key, model) in enumerate(models.items()):
        own = folder / str(at)
        own.mkdir()
        named = {name.removeprefix(f"{key}/"): shape for name, shape in shapes.items()}
        parts[key] = prepare(model, as_arguments(model, args.get(key)), own, named)
    uses = Counter(tensor for part in parts.values() for tensor in part.tensors)
    shared = {tensor for tensor, count in uses.items() if count > 1}
    parts = {key: replace(part, tensors=part.tensors & shared) for key, part in parts.items()}
    return Source(folder, is_from_examples=True, parts=parts)


def prepare(
    model: Any, args: Arguments | None, folder: Path, shapes: Shapes | None = None
) -> Source:
    """Exports an object into `folder`. `args` are examples of the arguments of a call."""
    if not isinstance(model, str | os.PathLike):
        return export(model, args, folder, shapes)
    path = Path(model)
    if not is_keras_file(path):
        return Source(path)
    loaded = load_keras(path, folder)
    try:
        return replace(export(loaded, args, folder), original=path)
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"Keras cannot export {str(path)!r}: {cause_of(error)}") from None


def export(
    model: Any, args: Arguments | None, folder: Path, shapes: Shapes | None = None
) -> Source:
    if is_keras_on_jax(model):
        from tensorlathe import _from_jax

        return _from_jax.export_keras(model, args, folder)
    if is_tensorflow_object(model):
        from tensorlathe import _from_tensorflow

        # A function may reach any variable.
        return replace(_from_tensorflow.export(model, args, folder), tensors=frozenset(["tf"]))
    if is_instance(getattr(model, "__self__", model), "torch.nn", "Module") or is_instance(
        model, "torch.export", "ExportedProgram"
    ):
        from tensorlathe import _from_torch

        return _from_torch.export(model, args, folder, shapes or {})
    if is_instance(model, "jax.export", "Exported") or (callable(model) and "jax" in sys.modules):
        from tensorlathe import _from_jax

        return _from_jax.export(model, args, folder)
    raise UsageError(
        f"a {type(model).__name__} is not a model\n"
        "note: give a path, a Keras model, a tf.function or tf.Module, a JAX function, "
        "a jax.export.Exported, or a module or an ExportedProgram of PyTorch"
    )


def is_tensorflow_object(model: object) -> bool:
    if is_instance(model, "keras", "Layer"):
        backend = sys.modules["keras"].backend.backend()
        if backend != "tensorflow":
            raise Refusal(f"Keras runs on {backend}\nnote: set KERAS_BACKEND to tensorflow or jax")
        return True
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(
        model, (tf.types.experimental.Callable, tf.__internal__.tracking.Trackable)
    )
