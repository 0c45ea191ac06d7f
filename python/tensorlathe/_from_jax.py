"""Exports JAX functions, and Keras models that run on JAX, as StableHLO."""

import inspect
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax

from tensorlathe import _signatures
from tensorlathe._errors import UsageError
from tensorlathe._sources import Arguments, Source


def leaves_in_order(structure: Any, args: Arguments) -> list[tuple[str, Any]]:
    """Arguments nested as the examples were go by order, and other mappings by name."""
    leaves, found = jax.tree.flatten((args, {}))
    if found != structure and len(args) == 1 and isinstance(args[0], Mapping):
        return list(args[0].items())
    return [("", leaf) for leaf in leaves]


def export_function(
    function: Any, signature: inspect.Signature, args: Arguments, folder: Path
) -> Source:
    # jit names the inputs by a signature, and wants what a module need not have: a hash.
    def call(*args: Any) -> Any:
        return function(*args)

    call.__signature__ = signature  # type: ignore[attr-defined]
    exported = jax.export.export(jax.jit(call, keep_unused=True), platforms=["cpu"])(*args)
    # The module alone, because JAX cannot serialize a pytree of the caller's own classes.
    (folder / "model.mlirbc").write_bytes(exported.mlir_module_serialized)
    return Source(folder / "model.mlirbc", partial(leaves_in_order, exported.in_tree))


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    if isinstance(model, jax.export.Exported):
        (folder / "model.jax").write_bytes(model.serialize())
        return Source(folder / "model.jax", partial(leaves_in_order, model.in_tree))
    if args is None:
        raise UsageError("a JAX function needs example arguments\nnote: give them as args=(x,)")
    return export_function(model, inspect.signature(model), args, folder)


def export_named(function: Any, examples: Mapping[str, Any], folder: Path) -> Source:
    """The keys of `examples` name the function's arguments, as far as Python allows."""
    names = [re.sub(r"\W|^(?=\d)", "_", name) for name in examples]
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names
    ]
    signature = inspect.Signature(parameters)
    path = export_function(function, signature, tuple(examples.values()), folder).path
    return Source(path, partial(_signatures.name_in_order, names))


def export_keras(model: Any, args: Arguments | None, folder: Path) -> Source:
    argument = _signatures.as_argument(args) if args else _signatures.require_inputs(model)
    names = _signatures.input_names(model, argument)
    leaves, structure = jax.tree.flatten(argument)
    scope = jax.export.SymbolicScope()
    specs = []
    for number, leaf in enumerate(leaves):
        # The inputs share their batch.
        sizes = [
            str(size) if size is not None else f"size{number}_{axis}" if axis else "batch"
            for axis, size in enumerate(leaf.shape)
        ]
        shape = jax.export.symbolic_shape(",".join(sizes), scope=scope)
        specs.append(jax.ShapeDtypeStruct(shape, leaf.dtype))

    def call(*xs: Any) -> dict[str, Any]:
        return _signatures.name_outputs(model(structure.unflatten(xs), training=False))

    return export_named(call, dict(zip(names, specs, strict=True)), folder)
