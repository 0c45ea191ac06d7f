"""Programs of very many small ops, in each format that lathe reads.

Each step is |x + c|. It forgets nothing of x, and is exact on every runtime."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import saved_model_pb2

INPUT = np.arange(8, dtype=np.float32)[None] - 3
TYPE = "tensor<1x8xf32>"


class Op(NamedTuple):
    """Value 0 is the function's argument, and value n the result of its op n."""

    kind: str
    operands: tuple[int, ...] = ()
    #: A constant's row, or a call's function.
    number: int = 0


@dataclass
class Program:
    """The first function is the entry. Each returns its last value."""

    functions: list[list[Op]] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    result: Any = field(default_factory=INPUT.copy)

    def add(self, kind: str, *operands: int, number: int = 0) -> int:
        self.functions[-1].append(Op(kind, operands, number))
        return len(self.functions[-1])

    def step(self, x: int, constant: Any) -> int:
        self.constants.append(constant)
        shift = self.add("constant", number=len(self.constants) - 1)
        return self.add("abs", self.add("add", x, shift))


def constants(count: int) -> Any:
    return np.random.default_rng(0).integers(-9, 9, (count, *INPUT.shape)).astype(np.float32)


def chain(ops: int) -> Program:
    program, x = Program([[]]), 0
    for constant in constants(ops // 3):
        x = program.step(x, constant)
        program.result = abs(program.result + constant)
    return program


def fan_out(ops: int) -> Program:
    """Every step reads the input, and a tree of additions joins them."""
    program, shifts = Program([[]]), constants(ops // 4)
    values = [program.step(0, constant) for constant in shifts]
    for left in range(0, 2 * len(shifts) - 2, 2):
        values.append(program.add("add", values[left], values[left + 1]))
    program.result = abs(INPUT + shifts).sum(0)
    return program


def nested_calls(ops: int) -> Program:
    """Every function takes a step and calls the next, so calls nest ops / 4 deep."""
    program = Program()
    for constant in constants(ops // 4):
        if program.functions:
            program.add("call", len(program.functions[-1]), number=len(program.functions))
        program.functions.append([])
        program.step(0, constant)
        program.result = abs(program.result + constant)
    return program


def _mlir(program: Program, spellings: dict[str, str]) -> str:
    lines = []
    for number, ops in enumerate(program.functions):
        name = f"private @f{number}" if number else "@main"
        lines.append(f"func.func {name}(%v0: {TYPE}) -> {TYPE} {{")
        for value, op in enumerate(ops, 1):
            detail = program.constants[op.number].tolist() if op.kind == "constant" else op.number
            text = spellings[op.kind].format(", ".join(f"%v{x}" for x in op.operands), detail, TYPE)
            lines.append(
                f"  %v{value} = {text} : ({', '.join([TYPE] * len(op.operands))}) -> {TYPE}"
            )
        lines.append(f"  return %v{len(ops)} : {TYPE}\n}}")
    return "\n".join(lines)


def stablehlo_text(program: Program, folder: Path) -> Path:
    spellings = {
        "constant": '"stablehlo.constant"() {{value = dense<{1}> : {2}}}',
        "add": '"stablehlo.add"({0})',
        "abs": '"stablehlo.abs"({0})',
        "call": "func.call @f{1}({0})",
    }
    (folder / "stablehlo.mlir").write_text(_mlir(program, spellings))
    return folder / "stablehlo.mlir"


def tf_text(program: Program, folder: Path) -> Path:
    spellings = {
        "constant": '"tf.Const"() {{value = dense<{1}> : {2}}}',
        "add": '"tf.AddV2"({0})',
        "abs": '"tf.Abs"({0})',
        "call": '"tf.PartitionedCall"({0}) {{f = @f{1}}}',
    }
    (folder / "tf.mlir").write_text(_mlir(program, spellings))
    return folder / "tf.mlir"


FLOAT = tf.float32.as_datatype_enum
SHAPE = tf.TensorShape(INPUT.shape).as_proto()
#: The op and the name of its result.
NODES = {"add": ("AddV2", "z"), "abs": ("Abs", "y"), "call": ("PartitionedCall", "output")}
#: Adds a constant's node, given a list of nodes, a name and a row. Gives the name of its result.
AddConstant = Callable[[Any, str, int], str]


def _node(nodes: Any, name: str, op: str, *inputs: str) -> Any:
    node = nodes.add(name=name, op=op, input=inputs)
    node.attr["T" if op in ("AddV2", "Abs") else "dtype"].type = FLOAT
    return node


def _graph(program: Program, add_constant: AddConstant) -> Any:
    graph = graph_pb2.GraphDef()
    _node(graph.node, "x", "Placeholder").attr["shape"].shape.CopyFrom(SHAPE)
    for number, ops in enumerate(program.functions):
        function = graph.library.function.add() if number else None
        nodes, values = function.node_def if function else graph.node, ["x"]
        for op in ops:
            name = "y" if len(values) == len(ops) else f"n{len(values)}"
            if op.kind == "constant":
                result = add_constant(nodes, name, op.number)
            else:
                kind, result = NODES[op.kind]
                node = _node(nodes, name, kind, *(values[x] for x in op.operands))
            if op.kind == "call":
                node.attr["f"].func.name = f"f{op.number}"
                node.attr["Tin"].list.type.append(FLOAT)
                node.attr["Tout"].list.type.append(FLOAT)
            values.append(f"{name}:{result}:0" if function else name)
        if function:
            function.signature.name = f"f{number}"
            function.signature.input_arg.add(name="x", type=FLOAT)
            function.signature.output_arg.add(name="result", type=FLOAT)
            function.ret["result"] = values[-1]
    return graph


def graph_def(program: Program, folder: Path) -> Path:
    def add_constant(nodes: Any, name: str, row: int) -> str:
        tensor = _node(nodes, name, "Const").attr["value"].tensor
        tensor.dtype, tensor.tensor_content = FLOAT, program.constants[row].tobytes()
        tensor.tensor_shape.CopyFrom(SHAPE)
        return "output"

    (folder / "graph.pb").write_bytes(_graph(program, add_constant).SerializeToString())
    return folder / "graph.pb"


def saved_model(program: Program, folder: Path) -> Path:
    """Every constant is a variable of the checkpoint."""
    keys = [f"c{row}" for row in range(len(program.constants))]

    def add_handle(nodes: Any, name: str, row: int) -> None:
        handle = _node(nodes, name, "VarHandleOp")
        handle.attr["shared_name"].s = keys[row].encode()
        handle.attr["shape"].shape.CopyFrom(SHAPE)

    def add_constant(nodes: Any, name: str, row: int) -> str:
        add_handle(nodes, f"{name}/handle", row)
        is_top = len(program.functions) == 1 or row == 0
        _node(nodes, name, "ReadVariableOp", f"{name}/handle" + ("" if is_top else ":resource:0"))
        return "value"

    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add(graph_def=_graph(program, add_constant))
    nodes = meta.graph_def.node
    for name, texts in {"prefix": "", "keys": keys, "slices": [""] * len(keys)}.items():
        nodes.add(name=name, op="Const").attr["value"].tensor.CopyFrom(tf.make_tensor_proto(texts))
    stored = nodes.add(name="stored", op="RestoreV2", input=["prefix", "keys", "slices"])
    stored.attr["dtypes"].list.type.extend([FLOAT] * len(keys))
    for row, key in enumerate(keys):
        add_handle(nodes, key, row)
        _node(nodes, f"{key}/assign", "AssignVariableOp", key, f"stored:{row}")
    nodes.add(name="restore", op="NoOp", input=[f"^{key}/assign" for key in keys])
    meta.saver_def.restore_op_name = "restore"
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].name, signature.outputs["y"].name = "x:0", "y:0"

    path = folder / "saved_model"
    (path / "variables").mkdir(parents=True, exist_ok=True)
    (path / "saved_model.pb").write_bytes(model.SerializeToString())
    tf.raw_ops.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=keys,
        shape_and_slices=[""] * len(keys),
        tensors=program.constants,
    )
    return path


SHAPES = {"chain": chain, "fan-out": fan_out, "nested calls": nested_calls}
SOURCES = {
    "SavedModel": saved_model,
    "GraphDef": graph_def,
    "tf MLIR": tf_text,
    "StableHLO text": stablehlo_text,
}
#: The suffix of each format that lathe writes. It reads them all too.
WRITTEN = {
    "TFLite": ".tflite",
    "ncnn": ".param",
    "StableHLO text": ".mlir",
    "StableHLO bytecode": ".mlirbc",
    "HLO proto": ".hlo.pb",
}
