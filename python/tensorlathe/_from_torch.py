"""Saves PyTorch's modules and exported programs as .pt2 files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, TensorArgument
from torch.utils import _pytree as pytree

from tensorlathe._errors import Refusal, UsageError
from tensorlathe._sources import Arguments, Source


def plain(leaf: Any) -> Any:
    return leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf


def name_leaves(program: Any, args: Arguments) -> list[tuple[str, Any]]:
    """Arguments are nested as the examples were, or are one mapping by the inputs' names."""
    structure = program.call_spec.in_spec
    examples, _ = structure.unflatten(range(structure.num_leaves))
    takes_mapping = len(examples) == 1 and isinstance(examples[0], Mapping)
    if len(args) == 1 and isinstance(args[0], Mapping) and not takes_mapping:
        return [(name, plain(leaf)) for name, leaf in args[0].items()]
    try:
        # A DataLoader gives the labels after the inputs.
        leaves = structure.flatten_up_to((args[: len(examples)], {}))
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


def export(model: Any, args: Arguments | None, folder: Path) -> Source:
    program = model
    if isinstance(model, torch.nn.Module):
        if args is None:
            raise UsageError("a module needs example arguments\nnote: give them as args=(x,)")
        if model.training:
            raise Refusal("the module is in training mode\nnote: call its eval() first")
        program = torch.export.export(model, pytree.tree_map_only(np.ndarray, torch.tensor, args))
    torch.export.save(program, folder / "model.pt2")
    naming = partial(name_leaves, program)
    return Source(folder / "model.pt2", naming, is_from_examples=program is not model)
