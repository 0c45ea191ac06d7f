"""Brings whatever a caller passes as a model to a path that the compiler reads."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorlathe._errors import Refusal, UsageError

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
# Older versions run the code in an HDF5 file, whatever safe_mode says.
LEAST_SAFE_KERAS = (3, 11, 3)

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Source:
    path: Path
    # Takes the arguments of a call of the model to its inputs' names and values.
    name_arguments: Callable[[Arguments], list[tuple[str, Any]]] | None = None


def is_instance(value: object, module: str, *names: str) -> bool:
    """No object can be a framework's unless that is loaded, so this never imports one."""
    owner: Any = sys.modules.get(module)
    return owner is not None and isinstance(value, tuple(getattr(owner, name) for name in names))


def is_keras_file(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in KERAS_SUFFIXES and Path(path).is_file()


def prepare(model: Any, args: Arguments | None, folder: Path) -> Source:
    """Exports an object into `folder`. `args` are examples of the arguments of a call."""
    if isinstance(model, str | os.PathLike):
        if not is_keras_file(model):
            return Source(Path(model))
        model = load_keras(Path(model), folder)
    if is_instance(model, "keras", "Layer") and sys.modules["keras"].backend.backend() == "jax":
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


def load_keras(path: Path, folder: Path) -> Any:
    try:
        import keras
    except ImportError as error:
        raise Refusal(
            f"{str(path)!r} is a Keras file, and Keras does not load: {error}\n"
            "note: install keras, with tensorflow or jax"
        ) from error
    if tuple(int(part) for part in keras.__version__.split(".")[:3] if part.isdigit()) < (
        LEAST_SAFE_KERAS
    ):
        least = ".".join(map(str, LEAST_SAFE_KERAS))
        raise Refusal(f"Keras {keras.__version__} may run code from a file\nnote: install {least}")
    # Keras tells the format by a suffix in lower case.
    link = folder / f"given{path.suffix.lower()}"
    link.symlink_to(path.resolve())
    try:
        return keras.saving.load_model(link, compile=False, safe_mode=True)
    except Exception as error:
        cause = str(error).replace(str(link), str(path))
        raise Refusal(f"Keras cannot load {str(path)!r} in safe mode: {cause}") from error
