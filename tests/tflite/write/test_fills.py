"""One number is repeated by FILL, which is far quicker than BROADCAST_TO."""

import keras
import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator
from harness import litert, old_runtimes, targets
from harness.compare import assert_outputs
from harness.programs import Program
from harness.values import floats


def check_file(file, inputs, want):
    for xnnpack in True, False:
        assert_outputs(litert.load(file, xnnpack=xnnpack)(inputs), want)
    for name in old_runtimes.NAMES:
        assert_outputs(old_runtimes.run(name, file, inputs), want)


def test_numbers_of_any_type_and_rank(tmp_path):
    p, want = Program(), []
    for dtype in "float32", "int64", "int32", "int16", "int8", "uint8", "bool":
        for shape in (), (1, 1):
            p.output(p.op("broadcast", p.input(np.full(shape, 3, dtype)), [2, 3, 4], rank=3))
            want.append(np.full((2, 3, 4), 3, dtype))
    file, _ = targets.convert(p.save(tmp_path), "tflite", tmp_path)
    check_file(file, p.inputs, {f"result{i}": y for i, y in enumerate(want)})
    # The oldest runtime fills no uint8.
    assert litert.operators(file).count("BROADCAST_TO") == 2


@pytest.mark.parametrize("rows", [0, 3])
def test_a_blank_of_the_size_of_an_input(tmp_path, rows):
    p = Program()
    shape = p.op("shape", p.input(floats(rows, 7), [0]), dtype="int32", shape=(2,))
    count = p.op("slice", shape, [0], [1], strides=[1], shape=(1,))
    shape = p.op("concat", count, [4], axis=0, shape=(2,))
    for x in p.constant(2, "float32"), p.input(np.float32([2])), p.input(np.float32([2] * 4)):
        p.output(p.op("broadcast", x, shape, rank=2))
    file, _ = targets.convert(p.save(tmp_path), "tflite", tmp_path)
    check_file(file, p.inputs, {f"result{i}": np.full((rows, 4), 2, "float32") for i in range(3)})


def test_a_blank_state_for_any_batch_needs_no_guard_in_its_loop(tmp_path):
    layers = [keras.Input((50, 8), name="x"), keras.layers.LSTM(16, return_sequences=True)]
    (model := keras.Sequential(layers)).export(tmp_path / "model", verbose=False)
    file, _ = targets.convert(tmp_path / "model", "tflite", tmp_path)
    for batch in 1, 3:
        x = floats(batch, 50, 8)
        check_file(file, {"x": x}, {"output_0": np.asarray(model(x))})
    tables = litert.tables(file)
    codes = [tables.operatorCodes[op.opcodeIndex] for op in tables.subgraphs[2].operators]
    assert BuiltinOperator.FILL not in [code.builtinCode for code in codes]
