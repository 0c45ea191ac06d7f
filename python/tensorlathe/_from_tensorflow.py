"""Saves TensorFlow's functions and modules, and Keras models that run on it, as SavedModels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tensorlathe import _signatures
from tensorlathe._errors import UsageError
from tensorlathe._sources import Arguments, Source, is_instance

DEFAULT_KEY = "serving_default"


def spec_of(example: Any, name: str | None = None) -> Any:
    if not hasattr(example, "dtype"):
        example = np.asarray(example, np.float32 if isinstance(example, float) else None)
    return tf.TensorSpec(example.shape, example.dtype, name or getattr(example, "_name", None))


def flat_signature(call: Callable[[list[Any]], Any], specs: Sequence[Any]) -> Any:
    """A concrete function of plain tensors, with named outputs."""
    function = tf.function(lambda *xs: _signatures.name_outputs(call(list(xs))), autograph=False)
    return function.get_concrete_function(*specs)


def trace_keras(model: Any, args: Arguments | None) -> Any:
    argument = _signatures.as_argument(args) if args else _signatures.require_inputs(model)
    specs = map(spec_of, _signatures.flatten(argument), _signatures.input_names(model, argument))
    # AutoGraph gives Python's control flow in a custom layer its meaning.
    call = tf.function(lambda x: model(x, training=False))
    return flat_signature(lambda xs: call(tf.nest.pack_sequence_as(argument, xs)), list(specs))


def flatten_concrete(function: Any) -> Any:
    """The inputs keep the names of their placeholders, which are the arguments' or the specs'."""
    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    specs = [tf.TensorSpec(x.shape, x.dtype, x.op.name) for x in placeholders]

    def call(xs: list[Any]) -> Any:
        if function.structured_input_signature is None:
            return function(*xs)
        tensors = iter(xs)
        args, keywords = tf.nest.map_structure(
            lambda part: next(tensors) if isinstance(part, tf.TensorSpec) else part,
            function.structured_input_signature,
        )
        return function(*args, **keywords)

    return flat_signature(call, specs)


def trace(model: Any, args: Arguments | None) -> Any:
    if is_instance(model, "keras", "Layer") or is_instance(model, "tf_keras", "Model"):
        return trace_keras(model, args)
    if isinstance(model, tf.types.experimental.ConcreteFunction):
        return flatten_concrete(model)
    function = model
    if not isinstance(function, tf.types.experimental.Callable):
        if not callable(model):
            raise UsageError(
                f"the {type(model).__name__} has no signatures, and cannot be called\n"
                "note: give one of its tf.functions"
            )
        function = model.__call__
    if not hasattr(function, "get_concrete_function"):
        function = tf.function(function)
    if args is None and function.input_signature is None:
        raise UsageError(
            "the function has no input_signature\nnote: give example arguments as args=(x,)"
        )
    specs = tf.nest.map_structure(spec_of, args or ())
    return flatten_concrete(function.get_concrete_function(*specs))


def save(signatures: Mapping[str, Any], owner: object, folder: Path) -> Path:
    """Only what the functions capture is saved, which spares tracing each layer of a model."""
    root = tf.Module()
    root.captured = [
        variable for function in signatures.values() for variable in function.variables
    ]
    resources = {
        id(tensor)
        for function in signatures.values()
        for tensor in function.captured_inputs
        if tensor.dtype == tf.resource
    }
    if resources - {id(variable.handle) for variable in root.captured}:
        root.owner = owner
    tf.saved_model.save(root, folder / "saved_model", dict(signatures))
    return folder / "saved_model"


def export_functions(functions: Mapping[str, Any], owner: object, folder: Path) -> Source:
    """`functions` are concrete, by their signatures' keys."""
    if len(functions) > 1:
        flat = {key: flatten_concrete(function) for key, function in functions.items()}
        return Source(save(flat, owner, folder))
    [(key, function)] = functions.items()
    return export_signature(key, flatten_concrete(function), owner, folder)


def export_signature(key: str, signature: Any, owner: object, folder: Path) -> Source:
    names = [spec.name for spec in signature.structured_input_signature[0]]
    return Source(save({key: signature}, owner, folder), partial(_signatures.name_in_order, names))


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    if signatures := getattr(model, "signatures", None):
        return export_functions(signatures, model, folder)
    return export_signature(DEFAULT_KEY, trace(model, args), model, folder)
