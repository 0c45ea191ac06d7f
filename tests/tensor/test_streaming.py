"""Weights that are computed in pieces as they are written."""

import numpy as np
import pytest
from harness import litert, targets
from harness.programs import Program, Value, sample
from harness.values import floats

SHAPE = [6, 40, 12, 64]


def random_step(rng, program, value, array):
    """One more view or elementwise op, in the program and in NumPy."""
    kind, shape = rng.integers(6), list(array.shape)
    if kind == 0:
        order = rng.permutation(array.ndim).tolist()
        return program.op("transpose", value, perm=order), array.transpose(order)
    if kind == 1:
        axis = int(rng.integers(array.ndim))
        return program.op("reverse", value, axes=[axis]), np.flip(array, axis)
    if kind == 2:
        axis = int(rng.integers(max(array.ndim - 1, 1)))
        joined = int(np.prod(shape[axis : axis + 2]))
        shape[axis : axis + 2] = [2, joined // 2] if joined % 2 == 0 else [joined]
        return program.op("reshape", value, shape, rank=len(shape)), array.reshape(shape)
    if kind == 3:
        starts = [int(size > 8) * 2 for size in shape]
        sizes = [size - start for size, start in zip(shape, starts, strict=True)]
        part = program.op("slice", value, starts, sizes, strides=[1] * array.ndim)
        return part, array[tuple(slice(start, None) for start in starts)]
    other = floats(*[size if size < 100 and rng.integers(2) else 1 for size in shape])
    function, exact = ("mul", np.multiply) if kind == 4 else ("add", np.add)
    return program.binary(function, value, program.constant(other)), exact(array, other)


@pytest.mark.parametrize("seed", range(12))
def test_chain_of_views_and_scales_is_written_exactly(tmp_path, seed):
    rng, program = np.random.default_rng(seed), Program()
    start, wanted = program.constant(floats(*SHAPE)), []
    zero = program.input(np.float32(0))
    for _ in range(4):
        value, array = start, floats(*SHAPE)
        for _ in range(6):
            value, array = random_step(rng, program, value, array)
        program.output(program.binary("add", value, zero))
        wanted.append(array)
    got = litert.load(*targets.convert(program.save(tmp_path), "tflite", tmp_path))(program.inputs)
    for index, array in enumerate(wanted):
        np.testing.assert_array_equal(got[f"result{index}"], array)


def test_small_parts_of_one_recipe_are_written_exactly(tmp_path):
    program, table, scale = Program(), floats(50, 40, 6), floats(40, 1)
    scaled = program.binary("mul", program.constant(table), program.constant(scale))
    rows = program.op("reshape", program.op("transpose", scaled, perm=[0, 2, 1]), [300, 40], rank=2)
    zero, wanted = program.input(np.float32(0)), (table * scale).transpose(0, 2, 1).reshape(300, 40)
    # Within one matrix of the table, across two, and one from each.
    cuts = [(6, 3, 1), (10, 4, 1), (299, 1, 1), (1, 50, 6)]
    for first, count, step in cuts:
        part = program.op("slice", rows, [first, 1], [count, 39], strides=[step, 1])
        program.output(program.binary("add", part, zero))
    got = litert.load(*targets.convert(program.save(tmp_path), "tflite", tmp_path))(program.inputs)
    for index, (first, count, step) in enumerate(cuts):
        np.testing.assert_array_equal(got[f"result{index}"], wanted[first::step][:count, 1:])


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64", "complex64", "complex128"])
def test_a_view_of_hexadecimal_text_is_decoded_exactly(tmp_path, dtype):
    table = sample(dtype, 3, 500, 600 // np.dtype(dtype).itemsize)
    wanted = table[1:, ::-1].transpose(0, 2, 1)
    whole, part, moved = (Value("", dtype, x.shape).type for x in (table, table[1:], wanted))
    (tmp_path / "model.mlir").write_text(f"""func.func @main() -> {moved} {{
      %w = stablehlo.constant dense<"0x{table.tobytes().hex()}"> : {whole}
      %s = stablehlo.slice %w [1:3, 0:500, 0:{table.shape[2]}] : ({whole}) -> {part}
      %r = stablehlo.reverse %s, dims = [1] : {part}
      %t = stablehlo.transpose %r, dims = [0, 2, 1] : ({part}) -> {moved}
      return %t : {moved}
    }}""")
    for target in ["run", "tflite"][: 1 if dtype == "complex128" else 2]:
        [got] = targets.load(tmp_path / "model.mlir", target, tmp_path)({}).values()
        np.testing.assert_array_equal(got, wanted)
