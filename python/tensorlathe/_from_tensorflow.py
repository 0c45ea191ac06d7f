"""Saves TensorFlow's functions and modules, and Keras models that run on it, as SavedModels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from tensorlathe import _signatures
from tensorlathe._errors import UsageError
from tensorlathe._options import ConvertOptions
from tensorlathe._sources import Arguments, Source, is_keras_layer

DEFAULT_KEY = "serving_default"


def spec_of(example: Any) -> Any:
    if not hasattr(example, "dtype"):
        example = tf.constant(example)
    return tf.TensorSpec(example.shape, example.dtype, getattr(example, "_name", None))


def flat_signature(call: Callable[[list[Any]], Any], specs: Sequence[Any]) -> Any:
    """A concrete function of plain tensors, with named outputs."""
    function = tf.function(lambda *xs: _signatures.name_outputs(call(list(xs))), autograph=False)
    return function.get_concrete_function(*specs)


def trace_keras(
    model: Any, argument: Any, names: Sequence[str], rename: Callable[[Any], Any] = lambda ys: ys
) -> Any:
    examples = _signatures.flatten(argument)
    specs = [
        tf.TensorSpec(dtype=_signatures.keras_dtype(model, example), shape=example.shape, name=name)
        for example, name in zip(examples, names, strict=True)
    ]
    # AutoGraph gives Python's control flow in a custom layer its meaning.
    call = tf.function(lambda x: model(x, training=False))
    return flat_signature(lambda xs: rename(call(tf.nest.pack_sequence_as(argument, xs))), specs)


def flatten_concrete(function: Any, as_saved: bool = False) -> Any:
    """The inputs keep the names of their placeholders, which are the arguments' or the specs'.

    A saved signature numbers the parts of a dict by their sorted keys, and placeholders do not.
    """
    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    names = (as_saved and function._arg_keywords) or [x.op.name for x in placeholders]
    specs = [
        tf.TensorSpec(x.shape, x.dtype, name) for x, name in zip(placeholders, names, strict=True)
    ]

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


def as_function(model: Any) -> Any:
    if isinstance(model, tf.types.experimental.Callable):
        return model
    if not callable(model):
        raise UsageError(
            f"the {type(model).__name__} has no signatures, and cannot be called\n"
            "note: give one of its tf.functions"
        )
    call = model.__call__
    return call if hasattr(call, "get_concrete_function") else tf.function(call)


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


def require_concrete(functions: Iterable[Any]) -> None:
    if not all(isinstance(f, tf.types.experimental.ConcreteFunction) for f in functions):
        raise UsageError("a function is not concrete\nnote: give its get_concrete_function(...)")


def export_functions(
    functions: Mapping[str, Any], owner: object, folder: Path, as_saved: bool = False
) -> Source:
    """`functions` are concrete, by their signatures' keys."""
    require_concrete(functions.values())
    if len(functions) > 1:
        flat = {key: flatten_concrete(function, as_saved) for key, function in functions.items()}
        return Source(save(flat, owner, folder))
    [(key, function)] = functions.items()
    traced = (function.structured_input_signature or [()])[0]
    return export_signature(key, flatten_concrete(function, as_saved), traced, owner, folder)


def export_signature(
    key: str, signature: Any, traced: Arguments, owner: object, folder: Path
) -> Source:
    names = [spec.name for spec in signature.structured_input_signature[0]]
    path = save({key: signature}, owner, folder)
    return Source(path, partial(_signatures.name_in_order, names, traced))


def export_keras_as_converter(model: Any, folder: Path) -> Source:
    """With the names that TensorFlow's converter gives."""
    argument = _signatures.keras_argument(model, None)
    names = _signatures.converter_input_names(model, argument)
    rename = partial(_signatures.name_converter_outputs, model)
    return Source(save({DEFAULT_KEY: trace_keras(model, argument, names, rename)}, model, folder))


def order_of_arguments(function: Any, owner: object, folder: Path) -> ConvertOptions:
    """TensorFlow's converter keeps a function's own order if it cannot save it with its owner."""
    require_concrete([function])
    flat = flatten_concrete(function)
    inputs = [spec.name for spec in flat.structured_input_signature[0]]
    outputs = _signatures.name_outputs(function.structured_outputs)
    if max(len(inputs), len(outputs)) < 2:
        return {}
    if owner and not isinstance(owner, tf.types.experimental.Callable):
        # Whatever goes wrong only decides the order: `export_functions` saves the model.
        with suppress(Exception):
            tf.saved_model.save(owner, folder / "trial", {DEFAULT_KEY: function})
            return {}
    return {"shapes": dict.fromkeys(inputs), "outputs": list(outputs)}


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    if signatures := getattr(model, "signatures", None):
        return export_functions(signatures, model, folder)
    if is_keras_layer(model):
        argument = _signatures.keras_argument(model, args)
        signature = trace_keras(model, argument, _signatures.input_names(model, argument))
        source = export_signature(DEFAULT_KEY, signature, (argument,), model, folder)
        return replace(source, is_from_examples=True)
    if isinstance(model, tf.types.experimental.ConcreteFunction):
        return export_functions({DEFAULT_KEY: model}, model, folder)
    function = as_function(model)
    if function.input_signature is not None:
        return export_functions({DEFAULT_KEY: function.get_concrete_function()}, model, folder)
    if args is None:
        raise UsageError(
            "the function has no input_signature\nnote: give example arguments as args=(x,)"
        )
    concrete = function.get_concrete_function(*tf.nest.map_structure(spec_of, args))
    return replace(export_functions({DEFAULT_KEY: concrete}, model, folder), is_from_examples=True)
