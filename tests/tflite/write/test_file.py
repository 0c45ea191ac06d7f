"""The written file: its signatures, buffers, subgraphs and state."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import litert, targets
from harness.command import refused
from harness.programs import Program, sample


def convert(folder, text, *flags):
    (folder / "model.mlir").write_text(text)
    return targets.convert(folder / "model.mlir", "tflite", folder, *flags)[0]


def test_outputs_that_are_inputs_constants_or_repeated_have_their_own_tensors(tmp_path):
    p = Program()
    x, scalar = p.input(sample("float32", 2, 3), unknown=(0, 1)), p.input(np.int64(3))
    p.input(sample("uint8", 2))
    y = p.unary("exp", x)
    p.output([y, x, y, scalar, p.constant([1, 2], "int32"), p.constant(np.zeros((0, 2), "int8"))])
    graph = litert.tables(p.check(tmp_path)).subgraphs[0]
    names = [graph.tensors[i].name.decode() for i in [*graph.inputs, *graph.outputs]]
    assert names == [f"arg{i}" for i in range(3)] + [f"result{i}" for i in range(6)]
    assert len({tensor.name for tensor in graph.tensors}) == len(graph.tensors)
    assert graph.tensors[graph.outputs[0]].shapeSignature.tolist() == [-1, -1]


def test_equal_weights_are_stored_once_aligned_and_the_same_on_each_run(tmp_path):
    p = Program()
    weights = sample("float32", 64, 64)
    for array in (weights, weights.reshape(32, 128)):
        p.output(p.op("dense", p.input(sample("float32", 1, array.shape[1])), p.constant(array)))
    data = p.check(tmp_path).read_bytes()
    assert data.count(weights.tobytes()) == 1
    assert data.index(weights.tobytes()) % 16 == 0
    assert p.check(tmp_path).read_bytes() == data


def test_float16_weights_stay_small(tmp_path):
    p = Program()
    weights = p.cast(p.constant(sample("float16", 256, 256)), "float32")
    p.output(p.op("dense", p.input(sample("float32", 1, 256)), weights))
    file = p.check(tmp_path)
    assert litert.operators(file) == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert file.stat().st_size < 256 * 256 * 2 + 2000


def test_small_weights_can_be_an_output(tmp_path):
    p = Program()
    p.input(np.float32(0))
    levels, point = p.constant(sample("int8", 2, 3)), p.constant(0, "int8")
    scales = p.constant([[0.5], [2]], "float32")
    p.output(p.op("dequantize", levels, scales, point, dtype="float32"))
    p.output(p.cast(p.constant(sample("float16", 64, 64)), "float32"))
    p.check(tmp_path)


@pytest.mark.parametrize("dtype, version", [("float32", 1), ("int64", 4)])
def test_operators_have_the_lowest_version_for_their_types(tmp_path, dtype, version):
    p = Program()
    p.output(p.binary("add", p.input(sample(dtype, 3)), p.input(sample(dtype, 3))))
    assert [code.version for code in litert.tables(p.check(tmp_path)).operatorCodes] == [version]


def test_narrowing_is_reported(tmp_path):
    p = Program()
    p.output(p.unary("exp", p.input(sample("float64", 3))))
    _, report = targets.convert(p.save(tmp_path), "tflite", tmp_path, "--allow-narrowing")
    assert report["assumptions"] == ["float64 arithmetic is done in float32"]


def test_each_op_with_a_tensor_too_large_for_the_runtime_is_listed(tmp_path):
    p = Program()
    p.output(p.op("broadcast", p.input(np.float32(1)), [65536, 65536], rank=2))
    tall = p.op("tile", p.input(sample("int32", 1, 2)), [65536, 1])
    p.output(p.op("matmul", tall, tall, transposeRhs=True))
    message = refused("convert", p.save(tmp_path), "-o", tmp_path / "model.tflite")
    assert "2 operations have no TFLite form" in message
    assert "2^31" in message and "broadcast" in message and "matmul" in message


LOOP = """
func.func @serving_default(%count: tensor<i32>, %step: tensor<1xf32>, %other: tensor<1xf32>)
    -> (tensor<?xf32>, tensor<1xf32>) {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %none = lathe.constant dense<> : tensor<0xf32>
  %r:4 = lathe.while(%zero, %none, %step, %other)
      : (tensor<i32>, tensor<0xf32>, tensor<1xf32>, tensor<1xf32>)
      -> (tensor<i32>, tensor<?xf32>, tensor<1xf32>, tensor<1xf32>) {
  ^bb0(%i: tensor<i32>, %list: tensor<?xf32>, %a: tensor<1xf32>, %b: tensor<1xf32>):
    %goes = lathe.binary "less" %i, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %goes : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %list: tensor<?xf32>, %a: tensor<1xf32>, %b: tensor<1xf32>):
    %second = lathe.binary "equal" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %item = lathe.if %second : (tensor<i1>) -> tensor<1xf32> {
      %sum = lathe.binary "add" %a, %step : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
      lathe.yield %sum : tensor<1xf32>
    } else {
      lathe.yield %a : tensor<1xf32>
    }
    %longer = lathe.concat %list, %item {axis = 0} : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    %next = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    lathe.yield %next, %longer, %b, %a : tensor<i32>, tensor<?xf32>, tensor<1xf32>, tensor<1xf32>
  }
  return %r#1, %r#2 : tensor<?xf32>, tensor<1xf32>
}
"""


@pytest.mark.parametrize("xnnpack", [True, False])
def test_a_loop_swaps_values_captures_others_and_grows_a_list_from_nothing(tmp_path, xnnpack):
    run = litert.load(convert(tmp_path, LOOP), xnnpack=xnnpack)
    for count in (4, 0, 1, 3):
        got = run({"arg0": np.int32(count), "arg1": np.float32([1]), "arg2": np.float32([5])})
        assert got["result0"].tolist() == [1, 6, 1, 5][:count]
        assert got["result1"].tolist() == [5 if count % 2 else 1]


STATE = """
lathe.variable @log : tensor<?xf32> = dense<[7.0]> : tensor<1xf32>
lathe.variable @total : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @append(%x: tensor<2xf32>) -> tensor<2xf32> {
  %log = lathe.read @log : tensor<?xf32>
  %longer = lathe.concat %log, %x {axis = 0} : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
  lathe.assign @log = %longer : tensor<?xf32>
  %total = lathe.read @total : tensor<2xf32>
  %sum = lathe.binary "add" %total, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  lathe.assign @total = %sum : tensor<2xf32>
  return %total : tensor<2xf32>
}
func.func @scaled(%x: tensor<f32>) -> tensor<?xf32> {
  %log = lathe.read @log : tensor<?xf32>
  %y = lathe.binary "mul" %log, %x : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
"""


@pytest.mark.parametrize("xnnpack", [True, False])
def test_signatures_share_variables_that_are_initialized_once(tmp_path, xnnpack):
    file = convert(tmp_path, STATE, "--signature", "append", "--signature", "scaled")
    interpreter = litert.interpreter(file, xnnpack)
    append, scaled = map(interpreter.get_signature_runner, ("append", "scaled"))
    assert append(arg0=np.float32([3, 4]))["result0"].tolist() == [1, 2]
    assert scaled(arg0=np.float32(2))["result0"].tolist() == [14, 6, 8]
    assert append(arg0=np.float32([0, 1]))["result0"].tolist() == [4, 6]
    assert scaled(arg0=np.float32(1))["result0"].tolist() == [7, 3, 4, 0, 1]


def random_program():
    p = Program()
    p.input(np.float32(0))
    for distribution in ("uniform", "uniform", "normal"):
        p.output(p.op(f"random {distribution}", [4000], dtype="float32", seed=0, seed2=0))
    return p


def test_each_random_op_draws_its_own_fresh_values(tmp_path):
    p = random_program()
    run = litert.load(*targets.convert(p.save(tmp_path), "tflite", tmp_path))
    first, second = run(p.inputs), run(p.inputs)
    assert not np.array_equal(first["result0"], first["result1"])
    assert not np.array_equal(first["result0"], second["result0"])
    assert first["result0"].min() >= 0 and first["result0"].max() < 1
    assert first["result2"].std() == pytest.approx(1, abs=0.1)


def test_random_ops_can_be_custom(tmp_path):
    model = random_program().save(tmp_path)
    tables = litert.tables(targets.convert(model, "tflite", tmp_path, "--random", "custom")[0])
    codes = {(code.builtinCode, code.customCode) for code in tables.operatorCodes}
    custom = schema.BuiltinOperator.CUSTOM
    assert codes == {(custom, b"RandomUniform"), (custom, b"RandomStandardNormal")}


def test_a_custom_op_has_its_attributes_in_a_flexbuffer(tmp_path):
    text = """func.func @serving_default(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = lathe.custom "Warp"(%x) {options = {gain = 0.5, by = "row", at = [1, -2], on = true}}
          : (tensor<2xf32>) -> tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    tables = litert.tables(convert(tmp_path, text))
    assert tables.operatorCodes[0].customCode == b"Warp"
    options = flexbuffers.Loads(tables.subgraphs[0].operators[0].customOptions.tobytes())
    assert options == {"gain": 0.5, "by": "row", "at": [1, -2], "on": True}
