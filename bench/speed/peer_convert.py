"""Converts a model with one of the official converters. It runs in their environment.

Usage: peer_convert.py PEER MODEL SIGNATURE.json [SAMPLES.npy] OUTPUT
With samples, TensorFlow quantizes to int8."""

import json
import sys
from pathlib import Path
from typing import Any


def with_tensorflow(model: Path, signature: Any, output: Path, samples: str = "") -> None:
    import numpy as np
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.python import xla

    def call_stablehlo(x: Any) -> Any:
        """This is what jax2tf builds."""
        result = {"Tout": [tf.float32], "Sout": [signature["result"]]}
        return xla.call_module(
            [x], version=9, module=model.read_bytes(), platforms=["CPU"], **result
        )

    if model.is_dir():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(model))
    else:
        traced = tf.function(call_stablehlo, autograph=False)
        spec = tf.TensorSpec(signature["shape"], signature["dtype"])
        concrete = traced.get_concrete_function(spec)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    if samples:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x] for x in np.load(samples))
    output.write_bytes(converter.convert())


def with_litert_converter(model: Path, signature: Any, output: Path) -> None:
    from litert_converter import converter_api_ext as api
    from litert_converter.mlir import ir, passmanager
    from litert_converter.mlir.dialects import stablehlo

    with ir.Context() as context, ir.Location.unknown():
        api.prepare_mlir_context(context)
        module = stablehlo.deserialize_portable_artifact(context, model.read_bytes())
        api.set_signature(module.operation, "serving_default", ["x"], ["y"])
        api.run_convert_to_tfl_passes(module, passmanager.PassManager(), api.ConvertToTFLConfig())
        api.export_flatbuffer_to_file(module.operation, str(output))


if __name__ == "__main__":
    peer, model, signature, *samples, output = sys.argv[1:]
    convert: Any = with_tensorflow if peer == "tensorflow-cpu" else with_litert_converter
    convert(Path(model), json.loads(Path(signature).read_text()), Path(output), *samples)
