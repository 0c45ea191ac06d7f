"""The three quantizers, each as a function that writes a .tflite file."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .subject import INPUT, Array, Arrays


@dataclass(frozen=True)
class Sources:
    lathe: Path
    saved_model: Path
    # TensorFlow's float conversion of it.
    float_file: Path
    samples_file: Path

    def samples(self) -> list[Arrays]:
        stacked: Array = np.load(self.samples_file)[INPUT]
        return [{INPUT: sample} for sample in stacked]


Writer = Callable[[Sources, Path], None]


def lathe(mode: str | None = None, calibrated: bool = False) -> Writer:
    def write(sources: Sources, file: Path) -> None:
        command: list[str | Path] = [sources.lathe, "convert", sources.saved_model, "-o", file]
        command += ["--quantize", mode] if mode else []
        command += ["--calibration", sources.samples_file] if calibrated else []
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return write


def tensorflow(mode: str | None = None) -> Writer:
    def write(sources: Sources, file: Path) -> None:
        import tensorflow as tf

        converter = tf.lite.TFLiteConverter.from_saved_model(str(sources.saved_model))
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if mode else []
        if mode == "int8":
            converter.representative_dataset = sources.samples
        file.write_bytes(converter.convert())

    return write


def with_embedding_lookups(file: Path) -> bytearray:
    """ai-edge-quantizer shrinks the table of an EMBEDDING_LOOKUP, and TensorFlow writes GATHER."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(str(file))
    for index, code in enumerate(model.operatorCodes):
        if code.builtinCode != schema.BuiltinOperator.GATHER:
            continue
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.EMBEDDING_LOOKUP
        for op in model.subgraphs[0].operators:
            if op.opcodeIndex == index:
                op.inputs = list(op.inputs)[::-1]
                op.builtinOptions, op.builtinOptionsType = None, schema.BuiltinOptions.NONE
    return bytearray(flatbuffer_utils.convert_object_to_bytearray(model))


def edge_quantizer(
    mode: str, algorithm: str = "MIN_MAX_UNIFORM_QUANT", only_in: str | None = None
) -> Writer:
    """With `only_in`, other layers than the dense ones of that scope get 8 bits and a rotation."""

    def write(sources: Sources, file: Path) -> None:
        from ai_edge_quantizer import calibrator, quantizer, recipe, recipe_manager

        make = {
            "weights8": recipe.weight_only_wi8_afp32,
            "dynamic": recipe.dynamic_wi8c_afp32,
            "weights4": recipe.dynamic_wi4b32_afp32,
            "int8": recipe.static_wi8_ai8,
        }[mode]
        key = recipe.AlgorithmName[algorithm]
        if only_in:
            dense = recipe.TFLOperationName.FULLY_CONNECTED
            steps = recipe.dynamic_wi8c_hr_afp32()
            steps += make(algorithm_key=key, regex=only_in, operation_name=dense)
        else:
            steps = make(algorithm_key=key)
        model = with_embedding_lookups(sources.float_file)
        ranges = None
        # Quantizer.calibrate would skip OSCAR, which needs samples too.
        if mode == "int8" or algorithm in ("GPTQ", "OSCAR"):
            manager = recipe_manager.RecipeManager()
            manager.load_quantization_recipe(steps)
            recorder = calibrator.Calibrator(bytes(model), num_threads=1)
            recorder.calibrate({"serving_default": sources.samples()}, manager)
            ranges = recorder.get_model_qsvs()
        result = quantizer.Quantizer(model, steps).quantize(
            ranges, enable_progress_bar=False, enable_progress_report=False
        )
        file.write_bytes(result.quantized_model)

    return write
