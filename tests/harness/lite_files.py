"""Builds TFLite files directly, and compares what lathe makes of them with LiteRT."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from harness import litert, targets
from harness.compare import TOLERANCE, assert_close
from harness.values import floats


def table(kind, /, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), f"{kind} has no {name}"
        setattr(made, name, value)
    return made


def type_code(dtype):
    return getattr(schema.TensorType, str(dtype).upper())


def quantization(scale, zero=0, axis=0):
    scales = np.atleast_1d(scale).astype("float32")
    zeros = np.broadcast_to(zero, scales.shape).astype("int64")
    return table("QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis)


@dataclass
class Tensor:
    """A tensor to be added to a graph. `fields` are those of the schema's Tensor."""

    role: str
    array: np.ndarray
    fields: dict = field(default_factory=dict)


def tensor(role, values, dtype=None, scale=None, zero=0, axis=0, **fields):
    array = np.asarray(values, dtype)
    if dtype is None and not isinstance(values, np.ndarray | np.generic):
        array = array.astype({"i": "int32", "f": "float32", "b": "bool"}[array.dtype.kind])
    if scale is not None:
        fields["quantization"] = quantization(scale, zero, axis)
    return Tensor(role, array, fields)


def fed(values, *args, **fields):
    return tensor("input", values, *args, **fields)


def const(values, *args, **fields):
    return tensor("constant", values, *args, **fields)


def state(shape, dtype="float32", *args, **fields):
    return tensor("state", np.zeros(shape, dtype), dtype, *args, isVariable=True, **fields)


def result(dtype="float32", *args, shape=(), **fields):
    """LiteRT infers most shapes itself."""
    return tensor("result", np.zeros(shape, dtype), dtype, *args, **fields)


HANDLE = result(type=schema.TensorType.RESOURCE)


class Graph:
    def __init__(self, model):
        self.model, self.index, self.feeds = model, len(model.root.subgraphs), {}
        self.root = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.root.subgraphs.append(self.root)

    def add(self, item):
        """The index of a tensor. An array is an input, a list a constant, and an int an index."""
        if item is None or isinstance(item, int):
            return -1 if item is None else item
        if not isinstance(item, Tensor):
            item = const(item) if isinstance(item, list) else fed(item)
        index, array = len(self.root.tensors), item.array
        fields = {"name": f"t{index}", "shape": list(array.shape), "type": type_code(array.dtype)}
        made = table("Tensor", hasRank=True, **(fields | item.fields))
        self.root.tensors.append(made)
        if item.role == "constant":
            made.buffer = len(self.model.root.buffers)
            data = np.frombuffer(array.tobytes(), "uint8")
            self.model.root.buffers.append(table("Buffer", data=data))
        elif item.role == "input":
            self.root.inputs.append(index)
            self.feeds[made.name] = array
        return index

    def op(self, kind, *operands, to=None, options=None, **fields):
        """Adds an operator. `to` describes its results; by default there is one, of float32."""
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        entry = table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        entry.version = 2 if kind == "BROADCAST_TO" else 1
        made = table("Operator", opcodeIndex=len(self.model.root.operatorCodes), **fields)
        self.model.root.operatorCodes.append(entry)
        made.inputs = [self.add(operand) for operand in operands]
        results = to if isinstance(to, list) else [to or "float32"]
        made.outputs = [self.add(result(r) if isinstance(r, str) else r) for r in results]
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode = kind
            raw = options if isinstance(options, bytes) else flexbuffers.Dumps(options or {})
            made.customOptions = list(raw)
        elif options is not None:
            name = type(options).__name__.removesuffix("T")
            union = "" if hasattr(schema.BuiltinOptions, name) else "2"
            setattr(made, f"builtinOptions{union}", options)
            member = getattr(getattr(schema, f"BuiltinOptions{union}"), name)
            setattr(made, f"builtinOptions{union}Type", member)
        self.root.operators.append(made)
        return made.outputs if isinstance(to, list) else made.outputs[0]

    def returns(self, *outputs):
        self.root.outputs = list(outputs)
        return self

    def sign(self, key, inputs, outputs):
        def ports(named):
            return [table("TensorMap", name=name, tensorIndex=i) for name, i in named.items()]

        signature = table("SignatureDef", signatureKey=key, subgraphIndex=self.index)
        signature.inputs, signature.outputs = ports(inputs), ports(outputs)
        self.model.root.signatureDefs.append(signature)


class Model:
    def __init__(self):
        self.root = table("Model", version=3, buffers=[table("Buffer")], signatureDefs=[])
        self.root.subgraphs, self.root.operatorCodes = [], []
        self.main = Graph(self)

    def add_metadata(self, name, data):
        entry = table("Metadata", name=name, buffer=len(self.root.buffers))
        self.root.metadata = [*(self.root.metadata or []), entry]
        self.root.buffers.append(table("Buffer", data=np.frombuffer(data, "uint8")))

    def pack(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        (folder / "model.tflite").write_bytes(self.pack())
        return folder / "model.tflite"


def options(kind, /, **fields):
    return table(f"{kind}Options", **fields)


def one_op(kind, *operands, **details):
    model = Model()
    outputs = model.main.op(kind, *operands, **details)
    model.main.returns(*np.atleast_1d(outputs).tolist())
    return model


def packed(values, bits, **fields):
    places = (values.reshape(-1, 8 // bits) & (2**bits - 1)) << np.arange(0, 8, bits)
    code = {2: schema.TensorType.INT2, 4: schema.TensorType.INT4}[bits]
    return const(places.sum(1), "uint8", shape=list(values.shape), type=code, **fields)


def sparse(values, block, **fields):
    """Compressed along the last axis, in blocks of that length."""
    blocks = values.reshape(-1, values.shape[-1] // block, block)
    is_stored = blocks.any(-1)
    ends = [0, *is_stored.sum(1).cumsum()]
    levels = [table("DimensionMetadata", denseSize=size) for size in values.shape[:-1]]
    levels.append(sparse_level(ends, list(is_stored.nonzero()[1])))
    layout = table("SparsityParameters", dimMetadata=levels, blockMap=[])
    if block > 1:
        levels.append(table("DimensionMetadata", denseSize=block))
        layout.blockMap = [values.ndim - 1]
    layout.traversalOrder = list(range(len(levels)))
    return const(blocks[is_stored], shape=list(values.shape), sparsity=layout, **fields)


def sparse_level(segments, indices):
    def vector(values):
        return table("Uint8Vector", values=values)

    arrays = {"arraySegments": vector(segments), "arrayIndices": vector(indices)}
    return table("DimensionMetadata", format=1, arraySegmentsType=3, arrayIndicesType=3, **arrays)


def sparse_model(segments=(0, 2, 3), indices=(0, 2, 1), order=(0, 1, 2, 3)):
    """Three blocks of 2 by 2 in a float16 matrix of 4 by 6."""
    levels = [table("DimensionMetadata", denseSize=2) for _ in range(4)]
    levels[1] = sparse_level(list(segments), list(indices))
    layout = table(
        "SparsityParameters", traversalOrder=list(order), blockMap=[0, 1], dimMetadata=levels
    )
    model = Model()
    main = model.main
    weights = main.op(
        "DENSIFY", const(floats(12, dtype="float16"), shape=[4, 6], sparsity=layout), to="float16"
    )
    main.returns(
        main.op("ADD", floats(4, 6), main.op("DEQUANTIZE", weights), options=options("Add"))
    )
    return model


def kinds(file):
    """The builtin operators of all subgraphs."""
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    root = litert.tables(file)
    operators = [op for graph in root.subgraphs for op in graph.operators or []]
    return [names[root.operatorCodes[op.opcodeIndex].builtinCode] for op in operators]


def builtin_kernels(file):
    """LiteRT without XNNPACK, as a function of the first subgraph's tensors by name."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_path=str(file), experimental_op_resolver_type=resolver)

    def run(inputs):
        for port in interpreter.get_input_details():
            interpreter.resize_tensor_input(port["index"], inputs[port["name"]].shape)
        interpreter.allocate_tensors()
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
        return {
            p["name"]: interpreter.get_tensor(p["index"]) for p in interpreter.get_output_details()
        }

    return run


def assert_near(got, want, tolerance=TOLERANCE, steps=0, label=""):
    """Integers may be `steps` apart, since integer kernels round as they go."""
    assert sorted(got) == sorted(want)
    for name, value in want.items():
        if steps and value.dtype.kind in "iu":
            assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape)
            assert np.abs(got[name].astype("int64") - value).max() <= steps, f"{label} {name}"
        else:
            assert_close(got[name], value, tolerance, f"{label} {name}")


def check(model, folder, calls=1, feeds=None, **leeway):
    """Compares LiteRT's results with the interpreter's, and with those of the file written anew."""
    file, feeds = model.save(folder), feeds or model.main.feeds
    reference = builtin_kernels(file)
    wanted = [reference(feeds) for _ in range(calls)]
    assert_near(targets.load(file, "run", folder)(feeds), wanted[0], label="run", **leeway)
    rewritten = targets.load(file, "tflite", folder)
    for want in wanted:
        assert_near(rewritten(feeds), want, label="rewritten", **leeway)
    again = targets.load(folder / "converted.tflite", "run", folder)
    assert_near(again(feeds), wanted[0], label="read back", **leeway)
