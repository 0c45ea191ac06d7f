"""LiteRT's kernels overwrite their operands, and must spare those that are still to be read."""

import pytest
from harness import litert
from harness.programs import Program, sample


def overwrite(program, kind, view):
    """An op that LiteRT does in place, and that no pass moves through a reshape."""
    if kind == "softmax":
        return program.op("softmax", view, axis=1)
    other = program.input(sample(view.dtype, 1, 4) // 2**8 + 3)
    if kind == "update_slice":
        return program.op("update_slice", view, other, [1, 0])
    return program.binary(kind, view, other)


def shared_sum(dtype):
    program = Program()
    x = program.cast(program.input(sample("int8", 4, 6)), dtype)
    return program, program.binary("add", x, program.input(sample("int8", 6).astype(dtype)))


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("softmax", "float32"), ("mul", "float32"), ("sub", "int32"), ("update_slice", "float32")],
)
def test_a_tensor_outlives_an_update_of_its_view(tmp_path, kind, dtype):
    program, total = shared_sum(dtype)
    changed = overwrite(program, kind, program.op("reshape", total, [6, 4]))
    program.output(
        program.op("concat", total, program.op("transpose", changed, perm=[1, 0]), axis=0)
    )
    program.check(tmp_path)


def test_a_view_of_a_tensor_without_other_readers_needs_no_guard(tmp_path):
    program, total = shared_sum("float32")
    program.output(
        program.unary("sin", overwrite(program, "mul", program.op("reshape", total, [6, 4])))
    )
    assert "SHAPE" not in litert.operators(program.check(tmp_path))
