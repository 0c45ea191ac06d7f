"""The names of what Keras models and TensorFlow functions take and give."""

from collections.abc import Mapping
from typing import Any

from tensorlathe._errors import UsageError
from tensorlathe._sources import Arguments


def declared_inputs(model: Any) -> Any:
    """The symbolic tensors of a model's one argument, nested as it takes them, or None."""
    inner = getattr(model, "_functional", None) or model
    inputs = getattr(inner, "input", None) if getattr(inner, "inputs", None) else None
    return inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs


def require_inputs(model: Any) -> Any:
    inputs = declared_inputs(model)
    if inputs is None:
        raise UsageError(
            f"the Keras model {model.name!r} does not say what it takes\n"
            "note: start it with keras.Input, or give example arguments as args=(x,)"
        )
    return inputs


def as_argument(args: Arguments) -> Any:
    """A Keras model takes one argument. Several arrays stand for a list of them."""
    return args[0] if len(args) == 1 else list(args)


def flatten(nested: Any) -> list[Any]:
    """In the order of tf.nest and jax.tree."""
    if isinstance(nested, Mapping):
        return [leaf for key in sorted(nested) for leaf in flatten(nested[key])]
    if isinstance(nested, list | tuple):
        return [leaf for part in nested for leaf in flatten(part)]
    return [nested]


def input_names(model: Any, argument: Any) -> list[str]:
    """A name for each array of `argument`."""
    count, declared = len(flatten(argument)), declared_inputs(model)
    if isinstance(argument, Mapping) and len(argument) == count:
        return sorted(argument)
    if declared is not None and len(flatten(declared)) == count:
        return [tensor.name for tensor in flatten(declared)]
    return [f"input_{index}" for index in range(count)]


def name_in_order(names: list[str], args: Arguments) -> list[tuple[str, Any]]:
    """A mapping of the inputs' names stands as it is. Other arrays take `names` in turn."""
    if len(args) == 1 and isinstance(args[0], Mapping) and set(args[0]) & set(names):
        return list(args[0].items())
    arrays = flatten(args)
    if len(arrays) != len(names):
        raise UsageError(f"the model takes {len(names)} arrays, {names}, not {len(arrays)}")
    return list(zip(names, arrays, strict=True))


def name_outputs(outputs: Any) -> dict[str, Any]:
    """As in a SavedModel's signature."""
    arrays = flatten(outputs)
    if isinstance(outputs, Mapping) and len(outputs) == len(arrays):
        return dict(zip(sorted(outputs), arrays, strict=True))
    return {f"output_{index}": array for index, array in enumerate(arrays)}
