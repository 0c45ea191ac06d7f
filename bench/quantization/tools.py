"""The four quantizers, each as a function that writes a file."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .subject import Arrays, Subject, load, one_by_one

TORCH_PYTHON = ".venv/torch/bin/python"
# In later opsets attention is one op, which ONNX Runtime's quantizer does not know.
OPSET = "20"


@dataclass(frozen=True)
class Sources:
    """The float forms of a model. Each is made when it is first asked for, and kept."""

    subject: Subject
    lathe: Path
    folder: Path

    def export(self, python: str, framework: str, environment: dict[str, str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [python, "-m", f"{__package__}.export", self.subject.name, framework]
        subprocess.run([*command, self.folder], check=True, env=os.environ | environment)

    def is_missing(self, path: Path) -> bool:
        return not (path.exists() and (self.folder / "reference.npz").exists())

    def saved_model(self) -> Path:
        if self.is_missing(path := self.folder / "model"):
            libraries = (
                {"PYTHONPATH": f"{sys.prefix}/transformers4"} if self.subject.pytorch else {}
            )
            self.export(sys.executable, "tensorflow", libraries)
        return path

    def model(self) -> Path:
        """What lathe reads."""
        if not self.subject.pytorch:
            return self.saved_model()
        if self.is_missing(path := self.folder / "model.pt2"):
            self.export(TORCH_PYTHON, "pytorch", {})
        return path

    def float_file(self, suffix: str) -> Path:
        """What ai-edge-quantizer and ONNX Runtime read."""
        if not (path := self.folder / f"float{suffix}").exists():
            by_tensorflow = suffix == ".tflite" and not self.subject.pytorch
            (tensorflow() if by_tensorflow else lathe())(self, path)
        return path

    def samples(self) -> list[Arrays]:
        return one_by_one(load(self.folder / "samples.npz"))


Writer = Callable[[Sources, Path], None]


def lathe(mode: str | None = None, calibrated: bool = False) -> Writer:
    def write(sources: Sources, file: Path) -> None:
        command: list[str | Path] = [sources.lathe, "convert", sources.model(), "-o", file]
        command += ["--opset", OPSET] if file.suffix == ".onnx" else []
        command += ["--quantize", mode] if mode else []
        command += ["--calibration", sources.folder / "samples.npz"] if calibrated else []
        summary = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        file.with_suffix(".txt").write_bytes(summary)

    return write


def tensorflow(mode: str | None = None) -> Writer:
    def write(sources: Sources, file: Path) -> None:
        import tensorflow as tf

        converter = tf.lite.TFLiteConverter.from_saved_model(str(sources.saved_model()))
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if mode else []
        if mode == "int8":
            converter.representative_dataset = sources.samples
        file.write_bytes(converter.convert())

    return write


def products_with_stacks(file: Path) -> list[str]:
    """ONNX Runtime cannot run its own scales by channel for a stack of constant matrices."""
    import onnx

    graph = onnx.load(file).graph
    stacks = {constant.name for constant in graph.initializer if len(constant.dims) > 2}
    return [op.name for op in graph.node if op.op_type == "MatMul" and op.input[1] in stacks]


def onnx_runtime(mode: str, only_layers: bool = False, weights: str = "QUInt8") -> Writer:
    """Its kernels for int8 weights are faster, but may saturate on x86 without VNNI."""

    def write(sources: Sources, file: Path) -> None:
        from onnxruntime import quantization

        prepared = sources.folder / "prepared.onnx"
        if not prepared.exists():
            quantization.quant_pre_process(
                sources.float_file(".onnx"), prepared, skip_symbolic_shape=True
            )
        options = {
            "per_channel": True,
            "nodes_to_exclude": products_with_stacks(prepared),
            "weight_type": quantization.QuantType[weights],
            "extra_options": {"WeightSymmetric": True},
        }
        if mode == "dynamic":
            quantization.quantize_dynamic(prepared, file, **options)
            return
        samples = iter(sources.samples())
        quantization.quantize_static(
            prepared,
            file,
            SimpleNamespace(get_next=lambda: next(samples, None)),
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Gather", "Gemm", "MatMul"] if only_layers else None,
            **options,
        )

    return write


def with_embedding_lookups(file: Path) -> bytearray:
    """Except in int8, ai-edge-quantizer shrinks a table only for EMBEDDING_LOOKUP, not GATHER."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(str(file))
    graph, codes, builtin = model.subgraphs[0], model.operatorCodes, schema.BuiltinOperator

    def make(code: int, inputs: list[int], output: int, **options: Any) -> Any:
        codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        return schema.OperatorT(len(codes) - 1, inputs, [output], **options)

    def reshape(source: int, result: int) -> Any:
        options = schema.ReshapeOptionsT(graph.tensors[result].shape)
        kind = schema.BuiltinOptions.ReshapeOptions
        return make(
            builtin.RESHAPE, [source], result, builtinOptionsType=kind, builtinOptions=options
        )

    def without_batch(index: int) -> int:
        old = graph.tensors[index]
        graph.tensors.append(schema.TensorT(old.shape[1:], old.type, name=old.name + b"/flat"))
        return len(graph.tensors) - 1

    def rewritten(op: Any) -> list[Any]:
        if codes[op.opcodeIndex].builtinCode != builtin.GATHER:
            return [op]
        (table, ids), (rows,) = op.inputs, op.outputs
        if op.builtinOptions.axis or graph.tensors[ids].type != schema.TensorType.INT32:
            return [op]
        if len(graph.tensors[ids].shape) == 1:
            return [make(builtin.EMBEDDING_LOOKUP, [ids, table], rows)]
        flat_ids, flat_rows = without_batch(ids), without_batch(rows)
        lookup = make(builtin.EMBEDDING_LOOKUP, [flat_ids, table], flat_rows)
        return [reshape(ids, flat_ids), lookup, reshape(flat_rows, rows)]

    graph.operators = [new for op in graph.operators for new in rewritten(op)]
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
        if mode == "dynamic" and sources.subject.pytorch:
            # It would round DETR's constant queries, a left operand, and LiteRT refuses that.
            steps += [{"regex": ".*", "operation": "BATCH_MATMUL", "algorithm_key": "no_quantize"}]
        source = sources.float_file(".tflite")
        model = bytearray(source.read_bytes()) if mode == "int8" else with_embedding_lookups(source)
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
