"""A model as the compiler reads it, and tests of what a caller has passed as one."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Arguments = tuple[Any, ...]
# The `shapes` option.
Shapes = Mapping[str, Any]


@dataclass(frozen=True)
class Source:
    path: Path
    # Takes the arguments of a call of the model to its inputs' names and values.
    name_arguments: Callable[[Arguments], list[tuple[str, Any]]] | None = None
    # Whether example arguments gave the inputs their shapes.
    is_from_examples: bool = False
    # The file that `path` was exported from, which no output may replace.
    original: Path | None = None
    # Several models, by their signatures' keys.
    parts: dict[str, "Source"] = field(default_factory=dict)
    # What identifies the tensors that it may share with another model. A part has only those that
    # it does share.
    tensors: frozenset[object] = frozenset()


def is_instance(value: object, module: str, name: str) -> bool:
    """No object can be a framework's unless that is loaded, so this never imports one."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_keras_layer(model: object) -> bool:
    return any(is_instance(model, f"{keras}.layers", "Layer") for keras in ("keras", "tf_keras"))
