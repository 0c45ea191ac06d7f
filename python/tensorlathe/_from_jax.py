"""Exports JAX functions, and Keras models that run on JAX, as StableHLO."""

import inspect
import keyword
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax

from tensorlathe import _signatures
from tensorlathe._errors import UsageError
from tensorlathe._sources import Arguments, Source, is_instance


def plain(leaf: Any) -> Any:
    """A random key is an input of its bits."""
    is_key = isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(leaf) if is_key else leaf


def leaves_in_order(structure: Any, args: Arguments) -> list[tuple[str, Any]]:
    """Arguments nested as the examples were go by order, and other mappings by name."""
    leaves, found = jax.tree.flatten((args, {}))
    if found != structure and len(args) == 1 and isinstance(args[0], Mapping):
        return [(name, plain(leaf)) for name, leaf in args[0].items()]
    return [("", plain(leaf)) for leaf in leaves]


def with_symbols(args: Arguments) -> Arguments:
    """JAX takes no None for a size. The arguments share their batch."""
    leaves, structure = jax.tree.flatten(args)
    scope = jax.export.SymbolicScope()
    for number, leaf in enumerate(leaves):
        if any(size is None for size in getattr(leaf, "shape", ())):
            sizes = [
                str(size) if size is not None else f"size{number}_{axis}" if axis else "batch"
                for axis, size in enumerate(leaf.shape)
            ]
            shape = jax.export.symbolic_shape(",".join(sizes), scope=scope)
            leaves[number] = jax.ShapeDtypeStruct(shape, leaf.dtype)
    return tuple(structure.unflatten(leaves))


def export_function(
    function: Any, signature: inspect.Signature, args: Arguments, folder: Path
) -> Source:
    # jit names the inputs by a signature, and wants what a module need not have: a hash.
    def call(*args: Any) -> Any:
        return function(*args)

    call.__signature__ = signature  # type: ignore[attr-defined]
    exporter = jax.export.export(jax.jit(call, keep_unused=True), platforms=["cpu"])
    exported = exporter(*with_symbols(args))
    # The module alone, because JAX cannot serialize a pytree of the caller's own classes.
    (folder / "model.mlirbc").write_bytes(exported.mlir_module_serialized)
    naming = partial(leaves_in_order, exported.in_tree)
    return Source(folder / "model.mlirbc", naming, is_from_examples=True)


def serialize(exported: Any) -> bytes:
    """JAX cannot serialize a pytree of the caller's own classes, so that is flattened."""
    try:
        return bytes(exported.serialize())
    except ValueError:
        in_tree = jax.tree.structure((tuple(range(len(exported.in_avals))), {}))
        out_tree = jax.tree.structure(tuple(range(len(exported.out_avals))))
        return bytes(replace(exported, in_tree=in_tree, out_tree=out_tree).serialize())


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    if isinstance(model, jax.export.Exported):
        (folder / "model.jax").write_bytes(serialize(model))
        return Source(folder / "model.jax", partial(leaves_in_order, model.in_tree))
    if is_instance(model, "flax.linen", "Module") and model.scope is None:
        raise UsageError("the Linen module has no weights\nnote: give module.bind(variables)")
    if args is None:
        raise UsageError(
            "a JAX function needs example arguments\n"
            "note: give them as args=(x,); or if it is TensorFlow's, wrap it in tf.function"
        )
    return export_function(model, inspect.signature(model), args, folder)


def as_parameter(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else re.sub(r"\W|^(?=\d)", "_", name)


def export_named(
    function: Any, examples: Mapping[str, Any], folder: Path, traced: Arguments = ()
) -> Source:
    """The keys of `examples` name the function's arguments, as far as Python allows."""
    names = [as_parameter(name) for name in examples]
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names
    ]
    signature = inspect.Signature(parameters)
    source = export_function(function, signature, tuple(examples.values()), folder)
    return replace(source, name_arguments=partial(_signatures.name_in_order, names, traced))


def export_keras(model: Any, args: Arguments | None, folder: Path) -> Source:
    argument = _signatures.keras_argument(model, args)
    names = _signatures.input_names(model, argument)
    leaves, structure = jax.tree.flatten(argument)
    specs = [
        jax.ShapeDtypeStruct(dtype=_signatures.keras_dtype(model, leaf), shape=leaf.shape)
        for leaf in leaves
    ]

    def call(*xs: Any) -> dict[str, Any]:
        return _signatures.name_outputs(model(structure.unflatten(xs), training=False))

    return export_named(call, dict(zip(names, specs, strict=True)), folder, (argument,))
