"""The names of what Keras models and TensorFlow functions take and give."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlathe._errors import UsageError
from tensorlathe._sources import Arguments, is_instance


def declared_inputs(model: Any) -> Any:
    """The symbolic tensors of a model's one argument, nested as it takes them, or None."""
    inner = getattr(model, "_functional", None) or model
    inputs = getattr(inner, "input", None) if getattr(inner, "inputs", None) else None
    return inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs


def called_inputs(model: Any) -> Any:
    """What a subclassed model was first called with, for any batch, or None."""
    if hasattr(model, "save_spec"):
        specs = model.save_spec(dynamic_batch=True)
        return specs[0][0] if specs and len(specs[0]) == 1 else None
    shapes = list((getattr(model, "_build_shapes_dict", None) or {}).values())
    if len(shapes) != 1:
        return None
    keras = sys.modules["keras"]
    return keras.tree.map_shape_structure(
        lambda shape: keras.KerasTensor((None, *shape[1:])[: len(shape)], model.input_dtype),
        shapes[0],
    )


def keras_argument(model: Any, args: Arguments | None) -> Any:
    """An example of the one argument of a Keras model. Several arrays stand for a list of them."""
    declared = declared_inputs(model)
    by_name = args and isinstance(args[0], Mapping) and not isinstance(declared, Mapping)
    if args and not (by_name and declared is not None):
        return args[0] if len(args) == 1 else list(args)
    inputs = called_inputs(model) if declared is None else declared
    if inputs is None:
        raise UsageError(
            f"the Keras model {model.name!r} does not say what it takes\n"
            "note: start it with keras.Input, call it once, or give example arguments as args=(x,)"
        )
    return inputs


def keras_dtype(model: Any, example: Any) -> Any:
    """NumPy makes float64 unless told otherwise, and Keras narrows it at the first layer."""
    if not hasattr(example, "dtype"):
        raise UsageError(f"a Keras model takes arrays, and not a {type(example).__name__}")
    is_wide = isinstance(example, np.ndarray) and example.dtype == np.float64
    return np.float32 if is_wide and model.dtype != "float64" else example.dtype


def flatten(nested: Any) -> list[Any]:
    """In the order of tf.nest and jax.tree."""
    if isinstance(nested, Mapping):
        return [leaf for key in sorted(nested) for leaf in flatten(nested[key])]
    if isinstance(nested, list | tuple):
        return [leaf for part in nested for leaf in flatten(part)]
    return [] if nested is None else [nested]


def is_flat_mapping(nested: Any) -> bool:
    return isinstance(nested, Mapping) and all(
        isinstance(key, str) and len(flatten(part)) == 1 for key, part in nested.items()
    )


def input_names(model: Any, argument: Any) -> list[str]:
    """A name for each array of `argument`."""
    count, declared = len(flatten(argument)), declared_inputs(model)
    if is_flat_mapping(argument):
        return sorted(argument)
    if declared is not None and len(flatten(declared)) == count:
        return [tensor.name for tensor in flatten(declared)]
    return [f"input_{index}" for index in range(count)]


def converter_input_names(model: Any, argument: Any) -> list[str]:
    """Those that TensorFlow's converter gives, on which its order of the inputs depends."""
    count, declared = len(flatten(argument)), declared_inputs(model)
    if declared is not None:
        return [tensor.name for tensor in flatten(declared)]
    if is_flat_mapping(argument):
        return sorted(argument)
    if is_instance(model, "keras", "Layer"):
        return [f"args_0_{index}" if index else "args_0" for index in range(count)]
    return [f"input_{index + 1}" for index in range(count)]


def name_converter_outputs(model: Any, outputs: Any) -> dict[str, Any]:
    """The same for outputs. Keras 2 names them after their layers."""
    names, arrays = getattr(model, "output_names", None), flatten(outputs)
    if is_instance(model, "keras", "Layer") or (not names and is_flat_mapping(outputs)):
        return name_outputs(outputs)
    names = names or [f"output_{index + 1}" for index in range(len(arrays))]
    return dict(zip(names, arrays, strict=True))


def name_in_order(names: list[str], traced: Arguments, args: Arguments) -> list[tuple[str, Any]]:
    """Arrays take `names` in turn. A mapping gives names, unless the model was `traced` on one."""
    if len(args) == 1 and isinstance(args[0], Mapping):
        is_argument = len(traced) == 1 and isinstance(traced[0], Mapping)
        if not is_argument or set(traced[0]) != set(args[0]):
            return list(args[0].items())
    arrays = flatten(args)
    if len(arrays) != len(names):
        raise UsageError(
            f"the model takes the arrays {names}, and is given {len(arrays)}\n"
            "note: leave labels out, and make a nested list of numbers into an array"
        )
    return list(zip(names, arrays, strict=True))


def name_outputs(outputs: Any) -> dict[str, Any]:
    """As in a SavedModel's signature."""
    if is_flat_mapping(outputs):
        return dict(zip(sorted(outputs), flatten(outputs), strict=True))
    return {f"output_{index}": array for index, array in enumerate(flatten(outputs))}
