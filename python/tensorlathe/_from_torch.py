"""Saves PyTorch's modules and exported programs as .pt2 files."""

import inspect
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, TensorArgument
from torch.utils import _pytree as pytree

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._sources import Arguments, Shapes, Source


def plain(leaf: Any) -> Any:
    return leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf


def name_leaves(program: Any, args: Arguments) -> list[tuple[str, Any]]:
    """Arguments are nested as the examples were, or are one mapping by the inputs' names."""
    structure = program.call_spec.in_spec
    examples, keywords = structure.unflatten(range(structure.num_leaves))
    takes_mapping = len(examples) == 1 and isinstance(examples[0], Mapping)
    if len(args) == 1 and isinstance(args[0], Mapping) and not takes_mapping:
        return [(name, plain(leaf)) for name, leaf in args[0].items()]
    try:
        # A DataLoader gives the labels after the inputs.
        by_name = dict(zip(keywords, args[len(examples) :], strict=False))
        leaves = structure.flatten_up_to((args[: len(examples)], by_name))
    except ValueError as error:
        raise UsageError(f"the inputs are not nested as the model's arguments: {error}") from None
    specs = [one for one in program.graph_signature.input_specs if one.kind == InputKind.USER_INPUT]
    named = []
    for spec, leaf in zip(specs, leaves, strict=True):
        if isinstance(spec.arg, TensorArgument) or not hasattr(spec.arg, "value"):
            named.append((spec.arg.name, plain(leaf)))
        elif leaf != spec.arg.value:
            raise UsageError(f"the export has fixed {spec.arg.name!r} as {spec.arg.value!r}")
    return named


class Method(torch.nn.Module):
    """A method of a module, as the `forward` of another."""

    def __init__(self, method: Any) -> None:
        super().__init__()
        self.module, self.forward, self.training = method.__self__, method, method.__self__.training


def with_open_sizes(examples: dict[str, Any], shapes: Shapes) -> tuple[dict[str, Any], Any]:
    """The sizes that `shapes` leaves open become dynamic. PyTorch would fix one that is 1."""
    dynamic = torch.export.ShapesCollection()

    def opened(path: Any, x: Any) -> Any:
        keys = re.findall(r"\w+", pytree.keystr(path))
        shape = shapes.get("_".join(keys).lower()) or ()
        sizes = shape.split("x") if isinstance(shape, str) else shape
        axes = [axis for axis, size in enumerate(sizes) if size in (None, "?", -1)]
        if axes and isinstance(x, torch.Tensor) and len(sizes) == x.dim():
            x = x.repeat([1 + (axis in axes and size == 1) for axis, size in enumerate(x.shape)])
            dynamic[x] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        return x

    examples = pytree.tree_map_with_path(opened, examples)
    return examples, dynamic if len(dynamic) else None


def traced(module: Any, args: Arguments, shapes: Shapes) -> Any:
    """One mapping by the names of the parameters is taken as keywords."""
    parameters = inspect.signature(module.forward)
    names = args[0].keys() if len(args) == 1 and isinstance(args[0], Mapping) else ()
    has_keywords = bool(names) and all(name in parameters.parameters for name in names)
    try:
        bound = parameters.bind(**args[0]) if has_keywords else parameters.bind(*args)
    except TypeError as error:
        raise UsageError(f"args does not fit the module: {error}") from None
    # The export would take two arguments that are one tensor for one input.
    examples = pytree.tree_map_only(
        (np.ndarray, torch.Tensor), lambda x: torch.as_tensor(x).detach().clone(), bound.arguments
    )
    bound.arguments, dynamic = with_open_sizes(examples, shapes)
    return torch.export.export(module, bound.args, bound.kwargs, dynamic_shapes=dynamic)


def export(model: Any, args: Arguments | None, folder: Path, shapes: Shapes) -> Source:
    program = model = Method(model) if inspect.ismethod(model) else model
    if isinstance(model, torch.nn.Module):
        if args is None:
            raise UsageError("a module needs example arguments\nnote: give them as args=(x,)")
        # A traced graph, as PT2E gives it, has no mode but that of its ops.
        if model.training and not isinstance(model, torch.fx.GraphModule):
            raise Refusal("the module is in training mode\nnote: call its eval() first")
        program = traced(model, args, shapes)
    # Subclasses, such as torchao's weights, would be pickled. This takes them apart.
    if any(hasattr(x, "__tensor_flatten__") for x in program.state_dict.values()):
        program = program.run_decompositions({})
    torch.export.save(program, folder / "model.pt2")
    stored = [*program.state_dict.values(), *program.constants.values()]
    return Source(
        folder / "model.pt2",
        partial(name_leaves, program),
        is_from_examples=isinstance(model, torch.nn.Module),
        tensors=frozenset(x.untyped_storage().data_ptr() for x in stored if torch.is_tensor(x)),
    )
