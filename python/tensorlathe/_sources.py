"""Brings whatever a caller passes as a model to a path that the compiler reads."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._keras_files import cause_of, is_keras_file, load_keras

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Source:
    path: Path
    # Takes the arguments of a call of the model to its inputs' names and values.
    name_arguments: Callable[[Arguments], list[tuple[str, Any]]] | None = None
    # Whether example arguments gave the inputs their shapes.
    is_from_examples: bool = False
    # The file that `path` was exported from, which no output may replace.
    original: Path | None = None


def is_instance(value: object, module: str, name: str) -> bool:
    """No object can be a framework's unless that is loaded, so this never imports one."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_keras_layer(model: object) -> bool:
    return any(is_instance(model, f"{keras}.layers", "Layer") for keras in ("keras", "tf_keras"))


def is_keras_on_jax(model: object) -> bool:
    return is_instance(model, "keras", "Layer") and sys.modules["keras"].backend.backend() == "jax"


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
    if is_instance(model, "jax.export", "Exported") or (callable(model) and "jax" in sys.modules):
        from tensorlathe import _from_jax

        return _from_jax.export(model, args, folder)
    raise UsageError(
        f"a {type(model).__name__} is not a model\n"
        "note: give a path, a Keras model, a tf.function or tf.Module, a JAX function, "
        "or a jax.export.Exported"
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
