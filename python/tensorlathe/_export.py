"""Brings whatever a caller passes as a model to a path that the compiler reads."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._keras_files import cause_of, is_keras_file, load_keras
from tensorlathe._sources import Arguments, Source, is_instance


def is_keras_on_jax(model: object) -> bool:
    return is_instance(model, "keras", "Layer") and sys.modules["keras"].backend.backend() == "jax"


@contextmanager
def prepared(model: Any, args: Arguments | None) -> Iterator[Source]:
    """`prepare`, with a temporary folder if the model needs one."""
    if isinstance(model, str | os.PathLike) and not is_keras_file(Path(model)):
        yield Source(Path(model))
        return
    with TemporaryDirectory(prefix="lathe-") as folder:
        yield prepare(model, args, Path(folder))


def prepare(model: Any, args: Arguments | None, folder: Path) -> Source:
    """Exports an object into `folder`. `args` are examples of the arguments of a call."""
    if not isinstance(model, str | os.PathLike):
        return export(model, args, folder)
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


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    if is_keras_on_jax(model):
        from tensorlathe import _from_jax

        return _from_jax.export_keras(model, args, folder)
    if is_tensorflow_object(model):
        from tensorlathe import _from_tensorflow

        return _from_tensorflow.export(model, args, folder)
    if is_instance(model, "torch.nn", "Module") or is_instance(
        model, "torch.export", "ExportedProgram"
    ):
        from tensorlathe import _from_torch

        return _from_torch.export(model, args, folder)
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
