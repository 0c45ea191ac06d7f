"""Stands in for `tf.lite`'s converter: `from tensorlathe import lite`."""

import enum
import importlib.util
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from tensorlathe._api import convert_source
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._options import ConvertOptions, Io, PathLike, flags
from tensorlathe._sources import Source, prepare


def __getattr__(name: str) -> Any:
    """Scripts go on to try the result with `lite.Interpreter`."""
    if name != "Interpreter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("ai_edge_litert"):
        return importlib.import_module("ai_edge_litert.interpreter").Interpreter
    return importlib.import_module("tensorflow").lite.Interpreter


class Optimize(enum.Enum):
    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"


class OpsSet(enum.Enum):
    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )
    # It permits Flex ops, and does not ask for any. None is ever written.
    SELECT_TF_OPS = "SELECT_TF_OPS"


@dataclass
class RepresentativeDataset:
    input_gen: Callable[[], Iterable[Any]]


class Settings:
    """An attribute that is not declared cannot be set, since it would silently do nothing."""

    def __setattr__(self, name: str, value: object) -> None:
        if name not in type(self).__annotations__:
            known = ", ".join(key for key in type(self).__annotations__ if key[0] != "_")
            raise AttributeError(f"{type(self).__name__} has no option {name!r}; it has {known}")
        super().__setattr__(name, value)


@dataclass
class TargetSpec(Settings):
    supported_ops: Iterable[Any] = (OpsSet.TFLITE_BUILTINS,)
    supported_types: Iterable[Any] = ()

    def __post_init__(self) -> None:
        self.supported_ops = set(self.supported_ops or [OpsSet.TFLITE_BUILTINS])
        self.supported_types = list(self.supported_types or ())


def _members(kind: type[enum.Enum], values: Iterable[Any]) -> set[Any]:
    """TensorFlow's own enumerators do as well as ours."""
    names = {getattr(value, "name", value) for value in values}
    if unknown := names - set(kind.__members__):
        raise UsageError(f"{kind.__name__}.{unknown.pop()} is not supported")
    return {kind[name] for name in names}


def _type_name(dtype: Any) -> str:
    return str(np.dtype(getattr(dtype, "as_numpy_dtype", dtype)).name)


def _io(dtype: Any) -> Io:
    types: dict[str, Io] = {"float32": "float", "int8": "int8", "uint8": "uint8", "int16": "int16"}
    if (name := _type_name(dtype)) not in types:
        raise UsageError(f"inputs and outputs can be {', '.join(types)}, and not {name}")
    return types[name]


def _all_signatures(path: PathLike) -> list[str]:
    """The default one first, since scripts reach the first by index."""
    from tensorlathe import _native

    keys = _native.signatures(os.fsencode(path))
    # Keras exports one function under both names, and a lone signature needs no name.
    if len(keys) == 1 or set(keys) == {"serve", "serving_default"}:
        return []
    return sorted(keys, key=lambda key: key != "serving_default")


def _has_fake_quantization(source: Source) -> bool:
    """By the names of the ops anywhere in the graph, as TensorFlow's converter decides it."""
    file = source.path / "saved_model.pb"
    graph = file.read_bytes() if file.is_file() else b""
    return b"FakeQuantWithMinMax" in graph or b"QuantizeAndDequantizeV" in graph


@dataclass
class TFLiteConverter(Settings):
    _export: Callable[[Path], Source]
    _selection: ConvertOptions = field(default_factory=ConvertOptions)
    optimizations: Iterable[Any] = field(default_factory=set)
    representative_dataset: Any = None
    target_spec: TargetSpec = field(default_factory=TargetSpec)
    inference_input_type: Any = np.float32
    inference_output_type: Any = np.float32
    allow_custom_ops: bool = False
    # These always hold, and many scripts say so.
    experimental_new_converter: bool = True
    experimental_new_quantizer: bool = True
    experimental_enable_resource_variables: bool = True

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: PathLike,
        signature_keys: Sequence[str] | None = None,
        tags: Iterable[str] | None = None,
    ) -> Self:
        tags = [tags] if isinstance(tags, str) else sorted(tags or ())
        if not signature_keys and tags in ([], ["serve"]):
            signature_keys = _all_signatures(saved_model_dir)
        selection: ConvertOptions = {"signature": list(signature_keys or ()), "tags": tags}
        return cls(lambda _: Source(Path(saved_model_dir)), selection)

    @classmethod
    def from_keras_model(cls, model: Any) -> Self:
        return cls(lambda folder: prepare(model, None, folder))

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> Self:
        """One function is the default signature, and several have their own names."""
        from tensorlathe._from_tensorflow import DEFAULT_KEY, export_functions

        keys = [DEFAULT_KEY] if len(funcs) == 1 else [function.graph.name for function in funcs]
        if len(set(keys)) != len(keys) or not keys:
            raise UsageError(f"there must be functions, each with a name of its own, not {keys}")
        functions = dict(zip(keys, funcs, strict=True))
        return cls(
            lambda folder: export_functions(functions, trackable_obj, folder), {"signature": keys}
        )

    @classmethod
    def experimental_from_jax(
        cls,
        serving_funcs: Sequence[Callable[..., Any]],
        inputs: Sequence[Sequence[tuple[str, Any]]],
    ) -> Self:
        from tensorlathe._from_jax import export_named

        if len(serving_funcs) != 1 or len(inputs) != 1:
            raise UsageError("experimental_from_jax takes one function")
        return cls(lambda folder: export_named(serving_funcs[0], dict(inputs[0]), folder))

    def _quantization(self) -> ConvertOptions:
        """The mode that TensorFlow's converter takes these settings to mean."""
        ops = _members(OpsSet, self.target_spec.supported_ops)
        types = {_type_name(dtype) for dtype in self.target_spec.supported_types}
        if unknown := types - {"float32", "float16", "int8"}:
            raise UsageError(f"the target type {unknown.pop()} is not supported")
        optimizes = bool(_members(Optimize, self.optimizations))
        is_wide = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 in ops
        wants_integers = is_wide or OpsSet.TFLITE_BUILTINS_INT8 in ops or "int8" in types
        sides = _io(self.inference_input_type), _io(self.inference_output_type)
        has_samples = self.representative_dataset is not None
        if sides != ("float", "float") and (not optimizes or "float16" in types):
            raise UsageError("integer inputs and outputs need Optimize.DEFAULT, and no float16")
        if wants_integers and (not optimizes or "float16" in types):
            raise UsageError("integer ops need Optimize.DEFAULT, and no float16")
        if not optimizes:
            return {}
        if "float16" in types:
            return {"quantize": "float16"}
        if not (wants_integers or has_samples or sides != ("float", "float")):
            return {"quantize": "dynamic"}
        allows_float = "int8" not in types and ops & {OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS}
        return {
            "quantize": "int16" if is_wide else "int8",
            "input_io": sides[0],
            "output_io": sides[1],
            "all_integer": wants_integers and not allows_float,
        }

    def _samples(self, quantization: ConvertOptions) -> Iterable[Any] | None:
        if self.representative_dataset is None:
            return None
        if "all_integer" not in quantization:
            reason = "with float16" if quantization else "without Optimize.DEFAULT"
            warnings.warn(f"representative_dataset is unused {reason}", stacklevel=3)
            return None
        generate = getattr(self.representative_dataset, "input_gen", self.representative_dataset)
        if not callable(generate):
            raise UsageError("representative_dataset takes a function that gives the samples")
        samples: Iterable[Any] = generate()
        return samples

    def convert(self) -> bytes:
        for name, value in vars(self).items():
            if name.startswith("experimental_") and not value:
                raise UsageError(f"{name} cannot be switched off")
        quantization = self._quantization()
        samples = self._samples(quantization)
        with TemporaryDirectory(prefix="lathe-") as name:
            folder = Path(name)
            source = self._export(folder)

            def content(mode: ConvertOptions) -> bytes:
                options = {**self._selection, **mode, "allow_custom_ops": self.allow_custom_ops}
                words, output = flags(options, ConvertOptions), folder / "m.tflite"
                return convert_source(source, output, folder, words, samples).path.read_bytes()

            if quantization == {"quantize": "dynamic"} and _has_fake_quantization(source):
                # It is refused if training has quantized only the weights.
                with suppress(Refusal):
                    return content({"quantize": "int8"})
            return content(quantization)
