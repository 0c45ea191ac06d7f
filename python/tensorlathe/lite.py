"""Stands in for `tf.lite`'s converter: `from tensorlathe import lite`."""

import enum
import importlib.util
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from tensorlathe._api import convert_source
from tensorlathe._errors import UsageError
from tensorlathe._export import is_keras_on_jax, is_tensorflow_object, prepare
from tensorlathe._options import ConvertOptions, Io, PathLike, settings_of
from tensorlathe._sources import Source, is_keras_layer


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


# These choose among the passes of TensorFlow's converter, or work around them. The file computes
# the same with any value. Here are TensorFlow's defaults.
WITHOUT_EFFECT = {
    "experimental_new_converter": True,
    "experimental_new_quantizer": True,
    "experimental_new_dynamic_range_quantizer": True,
    "experimental_enable_resource_variables": True,
    "exclude_conversion_metadata": False,
    "unfold_batchmatmul": False,
    "legalize_custom_tensor_list_ops": False,
    "_experimental_lower_tensor_list_ops": True,
    "_experimental_default_to_single_batch_in_tensor_list_ops": False,
    "_experimental_allow_all_select_tf_ops": False,
    "_experimental_disable_fuse_mul_and_fc": False,
    "_experimental_enable_dynamic_update_slice": False,
    "_experimental_unfold_large_splat_constant": False,
    "_experimental_use_buffer_offset": False,
    "_experimental_variable_quantization": False,
}


@dataclass
class RepresentativeDataset:
    input_gen: Callable[[], Iterable[Any]]


class Settings:
    """An attribute that is not known cannot be set, since it would silently do nothing."""

    def __setattr__(self, name: str, value: object) -> None:
        if name not in type(self).__annotations__ and name not in WITHOUT_EFFECT:
            known = ", ".join(key for key in type(self).__annotations__ if key[0] != "_")
            raise AttributeError(f"{type(self).__name__} has no option {name!r}; it has {known}")
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in WITHOUT_EFFECT:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        return WITHOUT_EFFECT[name]


@dataclass
class TargetSpec(Settings):
    supported_ops: Iterable[Any] = (OpsSet.TFLITE_BUILTINS,)
    supported_types: Iterable[Any] = ()
    # It permits Flex ops, as SELECT_TF_OPS does.
    experimental_select_user_tf_ops: Iterable[str] = ()

    def __post_init__(self) -> None:
        self.supported_ops = set(self.supported_ops or [OpsSet.TFLITE_BUILTINS])
        self.supported_types = list(self.supported_types or ())
        self.experimental_select_user_tf_ops = set(self.experimental_select_user_tf_ops or ())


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


def _export_keras(model: Any, folder: Path) -> tuple[Source, ConvertOptions]:
    if not (is_keras_layer(model) and not is_keras_on_jax(model) and is_tensorflow_object(model)):
        return prepare(model, None, folder), {"tensorflow_order": True}
    from tensorlathe._from_tensorflow import export_keras_as_converter

    return export_keras_as_converter(model, folder), {"tensorflow_order": True}


@dataclass
class TFLiteConverter(Settings):
    # Gives the model, and the options that choose and order its signatures and their ports.
    _export: Callable[[Path], tuple[Source, ConvertOptions]]
    optimizations: Iterable[Any] = field(default_factory=set)
    representative_dataset: Any = None
    target_spec: TargetSpec = field(default_factory=TargetSpec)
    inference_input_type: Any = np.float32
    inference_output_type: Any = np.float32
    allow_custom_ops: bool = False
    experimental_lower_to_saved_model: bool = True
    _experimental_disable_per_channel: bool = False
    _experimental_disable_per_channel_quantization_for_dense_layers: bool = False
    # TensorFlow's converter lacks these two. They are the flags of the same names.
    max_error: float | None = None
    allow_narrowing: bool = False

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: PathLike,
        signature_keys: Sequence[str] | None = None,
        tags: Iterable[str] | None = None,
    ) -> Self:
        tags = [tags] if isinstance(tags, str) else sorted(tags or ())
        selection: ConvertOptions = {
            "signature": list(signature_keys or ()),
            "tags": tags,
            "all_signatures": True,
            "tensorflow_order": True,
        }
        return cls(lambda _: (Source(Path(saved_model_dir)), selection))

    @classmethod
    def from_keras_model(cls, model: Any) -> Self:
        return cls(lambda folder: _export_keras(model, folder))

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> Self:
        """One function is the default signature, and several have their own names."""
        from tensorlathe._from_tensorflow import DEFAULT_KEY, export_functions, order_of_arguments

        keys = [DEFAULT_KEY] if len(funcs) == 1 else [function.graph.name for function in funcs]
        if len(set(keys)) != len(keys) or not keys:
            raise UsageError(f"there must be functions, each with a name of its own, not {keys}")
        functions = dict(zip(keys, funcs, strict=True))

        def export(folder: Path) -> tuple[Source, ConvertOptions]:
            owner = trackable_obj if converter.experimental_lower_to_saved_model else None
            order = order_of_arguments(funcs[0], owner, folder) if len(funcs) == 1 else {}
            source = export_functions(functions, trackable_obj, folder, as_saved=not order)
            return source, {"signature": keys, "tensorflow_order": True, **order}

        converter = cls(export)
        return converter

    @classmethod
    def experimental_from_jax(
        cls,
        serving_funcs: Sequence[Callable[..., Any]],
        inputs: Sequence[Sequence[tuple[str, Any]]],
    ) -> Self:
        from tensorlathe._from_jax import export_named

        if len(serving_funcs) != 1 or len(inputs) != 1:
            raise UsageError("experimental_from_jax takes one function")
        return cls(lambda folder: (export_named(serving_funcs[0], dict(inputs[0]), folder), {}))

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
        scales: ConvertOptions = {}
        if self._experimental_disable_per_channel_quantization_for_dense_layers:
            scales["per_tensor"] = "dense"
        if self._experimental_disable_per_channel:
            scales["per_tensor"] = "all"
        if not (wants_integers or has_samples or sides != ("float", "float")):
            return {"quantize": "dynamic", "int8_if_trained": True, **scales}
        allows_float = "int8" not in types and ops & {OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS}
        return {
            "quantize": "int16" if is_wide else "int8",
            "input_io": sides[0],
            "output_io": sides[1],
            "all_integer": wants_integers and not allows_float,
            **scales,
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
        options = self._quantization()
        samples = self._samples(options)
        if self.max_error is not None:
            options["max_error"] = self.max_error
        options["allow_narrowing"] = self.allow_narrowing
        options["allow_custom_ops"] = self.allow_custom_ops
        with TemporaryDirectory(prefix="lathe-") as name:
            folder = Path(name)
            source, selection = self._export(folder)
            if selection.get("tensorflow_order"):
                # A list of arrays is in the order of the written file's inputs, as in TensorFlow.
                source = replace(source, name_arguments=None)
            settings = settings_of({**selection, **options}, ConvertOptions)
            done = convert_source(source, folder / "m.tflite", settings, samples)
            for warning in done.warnings:
                warnings.warn(warning, stacklevel=2)
            return done.path.read_bytes()
