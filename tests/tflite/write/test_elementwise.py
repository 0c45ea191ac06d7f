"""Each elementwise function, on each type that it takes, against the interpreter."""

import numpy as np
import pytest
from harness.programs import Program, sample
from harness.sweeps import INTEGERS, TYPES, functions, result_type


@pytest.mark.parametrize("dtype", TYPES)
def test_unary_functions(tmp_path, dtype):
    p = Program()
    x = p.input(sample(dtype, 3, 40))
    for function in functions("UNARY", dtype):
        p.output(p.unary(function, x, result_type(function, dtype)))
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", TYPES)
def test_binary_functions(tmp_path, dtype):
    p = Program()
    x, y = p.input(sample(dtype, 30, 1)), p.input(sample(dtype, 31))
    fixed = [p.constant(sample(dtype, 8)), p.constant(np.array(7, dtype))]
    for function in functions("BINARY", dtype):
        for right in (y, *fixed):
            p.output(p.binary(function, x, right, result_type(function, dtype)))
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint64", "float32"])
@pytest.mark.parametrize(
    "left, right", [((), ()), ((2, 1, 2, 1, 2), (3, 1, 2, 1)), ((2, 1, 2, 1, 2, 1, 2), (2, 1) * 3)]
)
def test_broadcasting_at_any_rank(tmp_path, dtype, left, right):
    p = Program()
    x, y = p.input(sample(dtype, *left)), p.input(sample(dtype, *right, seed=1))
    for function in functions("BINARY", dtype):
        p.output([p.binary(function, x, z, result_type(function, dtype)) for z in (x, y)])
    for function in functions("UNARY", dtype):
        p.output(p.unary(function, x, result_type(function, dtype)))
    p.output(p.op("select", p.input(sample("bool", *right)), x, y, dtype=dtype, rank=len(left)))
    p.sweep(tmp_path)


def test_casts_between_all_types(tmp_path):
    p = Program()
    for source in TYPES:
        x = p.input(sample(source, 50))
        p.output([p.cast(x, dtype) for dtype in TYPES if dtype != source])
    p.sweep(tmp_path)


def test_casts_to_integers_saturate_and_take_nan_to_zero(tmp_path):
    p = Program()
    x = p.input(np.array([np.nan, np.inf, -np.inf, 300.7, -300.7, 3e9, 1e19, -1e19, 1e30], "f4"))
    p.output([p.cast(x, dtype) for dtype in INTEGERS])
    p.sweep(tmp_path)


def test_extremes_keep_nan(tmp_path):
    p = Program()
    values = np.array([np.nan, -np.inf, -1, 0, 2, np.inf], "float32")
    x, y = p.input(values[:, None]), p.input(values)
    rows = p.input(np.array([[np.nan, 1, 2], [1, np.nan, 2], [1, 2, np.nan], [3, 1, 2]], "float32"))
    for function in ("min", "max"):
        p.output([p.binary(function, x, other) for other in (y, p.constant(1, "float32"))])
        p.output(p.op(f"reduce {function}", rows, axes=[1], rank=1))
        p.output(p.op(f"scan {function}", rows, axis=1))
    p.sweep(tmp_path)


@pytest.mark.parametrize("shape", [(8,), (1,), ()])
def test_functions_keep_nan(tmp_path, shape):
    p = Program()
    x = p.input(np.full(shape, np.nan, "float32"))
    for function in functions("UNARY", "float32"):
        p.output(p.unary(function, x, result_type(function, "float32")))
    p.output(p.unary("isNan", p.unary("exp", p.op("clamp", x, min=-2.0, max=3.0)), "bool"))
    p.sweep(tmp_path)


def test_exponentials_and_logarithms_at_their_ends(tmp_path):
    p = Program()
    x = p.input(np.array([-np.inf, -200, -1, 0, 1, 200, np.inf], "float32"))
    p.output([p.unary(f, x) for f in ("exp", "expm1", "log", "cosh", "softplus")])
    p.sweep(tmp_path)


def test_reciprocal_root_of_zero_is_infinite(tmp_path):
    p = Program()
    p.output(p.unary("rsqrt", p.input(np.array([0, 4, np.inf], "float32"))))
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_rounds_at_casts_and_before_comparisons(tmp_path, dtype):
    p = Program()
    x = p.cast(p.input(np.linspace(1, 1.1, 200, dtype="float32")), dtype)
    nudged = p.binary("add", x, p.cast(p.constant(1e-4, "float32"), dtype))
    p.output([p.cast(x, "float32"), p.binary("equal", nudged, x, "bool")])
    p.sweep(tmp_path, tolerance=0)


def test_clamps(tmp_path):
    p = Program()
    x = p.input(sample("float32", 100) * 4)
    for low, high in [(0, np.inf), (0, 6), (-1, 1), (0, 1), (-2, 3), (-np.inf, 0)]:
        p.output(p.op("clamp", x, min=float(low), max=float(high)))
        p.output(
            p.op(
                "clamp",
                p.binary("mul", x, p.input(sample("float32", 100, seed=1))),
                min=float(low),
                max=float(high),
            )
        )
    p.sweep(tmp_path)


def test_broadcasting_of_many_axes_that_only_the_inputs_decide(tmp_path):
    p = Program()
    x = p.input(sample("int32", 2, 1, 2, 1, 3), unknown=range(5))
    y = p.input(sample("int32", 1, 2, 2, 3, 1), unknown=range(5))
    p.output([p.binary(f, x, y, result_type(f, "int32")) for f in ("less", "bitAnd", "floorDiv")])
    p.sweep(tmp_path, also=[{**p.inputs, "arg1": sample("int32", 2, 1, 1, 1, 3)}])
