"""Weights that are computed in pieces as they are written."""

import numpy as np
import pytest
from harness import litert, targets
from harness.programs import Program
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
