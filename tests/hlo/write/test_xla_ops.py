"""Each op of the lathe dialect, over types and seeded attributes, against the interpreter."""

import numpy as np
import pytest
from harness import targets
from harness.compare import TOLERANCE
from harness.programs import Program, sample
from harness.sweeps import INTEGERS, REALS, TYPES, combiners, functions, result_type, window
from harness.values import floats, ints

# One type of each kind.
KINDS = ["bool", "int8", "uint64", "float16", "float32", "complex64"]


def check_type(p, folder, dtype, but=()):
    """float64 must be as precise as float64, and float32 goes through each encoding."""
    tolerance = 1e-11 if dtype in ("float64", "complex128") else TOLERANCE
    encodings = ("stablehlo", "vhlo", "hlo")[: 3 if dtype == "float32" else 1]
    p.sweep(folder, encodings, but, flags=["--no-optimize"], tolerance=tolerance)


@pytest.mark.parametrize("dtype", TYPES)
def test_elementwise_functions(tmp_path, dtype):
    p = Program()
    x, y = p.input(sample(dtype, 30, 1)), p.input(sample(dtype, 31))
    p.output([p.unary(f, y, result_type(f, dtype)) for f in functions("UNARY", dtype)])
    p.output([p.binary(f, x, y, result_type(f, dtype)) for f in functions("BINARY", dtype)])
    p.output(p.op("select", p.input(sample("bool", 31)), x, y, dtype=dtype, rank=2))
    p.output([p.cast(y, to) for to in TYPES if to != dtype])
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_at_the_edges_of_their_domains(tmp_path, dtype):
    p = Program()
    sizes = np.array([0, 1e-20, 1e-6, 0.3, 0.5, 0.999, 1, 1.5, 2, 2.5, 6, 80, 1e20, np.inf, np.nan])
    x = p.input(np.concatenate([sizes, -sizes]).astype(dtype))
    # Activations need not be right at infinities.
    activations = {"gelu", "geluTanh", "swish", "hardSwish", "softplus"}
    for function in sorted(set(functions("UNARY", dtype)) - activations):
        p.output(p.unary(function, x, result_type(function, dtype)))
    p.output([p.cast(x, to) for to in ["bool", *INTEGERS]])
    column = p.op("reshape", x, [-1, 1], rank=2)
    p.output([p.binary(function, column, x) for function in ("min", "max", "atan2")])
    # The sines of other runtimes do not reach 1e20.
    check_type(p, tmp_path, dtype, but=["tflite", "ncnn"])


@pytest.mark.parametrize(
    "function, points",
    [
        ("erfc", np.linspace(-3, 26, 500)),
        ("erfInv", np.concatenate([np.logspace(-200, -0.01, 200), 1 - np.logspace(-15, -1, 200)])),
        ("lgamma", np.linspace(2.6, 200, 500)),
        ("digamma", np.linspace(2, 200, 500)),
        ("sinh", np.logspace(-30, 2.8, 500)),
    ],
)
def test_float64_formulas_have_small_relative_errors(tmp_path, function, points):
    p = Program()
    p.output(p.unary(function, p.input(points)))
    model = p.save(tmp_path)
    got, want = (
        targets.load(model, t, tmp_path)(p.inputs)["result0"] for t in ("stablehlo", "run")
    )
    np.testing.assert_allclose(got, want, rtol=1e-12)


def test_bfloat16_sums_accumulate_in_float32(tmp_path):
    p = Program()
    x = p.cast(p.input(np.ones((1, 1024, 1), "float32")), "bfloat16")
    steps = {"strides": [1], "dilations": [1], "low": [0], "high": [0]}
    results = [p.op("reduce sum", x, axes=[1], rank=2), p.op("scan sum", x, axis=1)]
    results += [p.op("pool mean", x, extent=[1024], **steps), p.op("softmax", x, axis=1)]
    ids = p.input(np.zeros((1024, 2), "int32"))
    results.append(p.op("scatter sum", x, p.op("reshape", x, [-1, 1], rank=2), ids))
    p.output([p.cast(y, "float32") for y in results])
    p.check(tmp_path, flags=["--no-optimize"], on=["stablehlo"], tolerance=0)


def test_bitcasts(tmp_path):
    p = Program()
    kinds = ["uint8", "int32", "float64", "complex64", "complex128"]
    for source in kinds:
        for to in set(kinds) - {source}:
            ratio = np.dtype(to).itemsize / np.dtype(source).itemsize
            shape = (3, int(ratio)) if ratio > 1 else (3,)
            raw = ints(
                int(np.prod(shape)) * np.dtype(source).itemsize, low=1, high=100, dtype="uint8"
            )
            x = p.input(raw.view(source).reshape(shape))
            p.output(p.op(f'bitcast "{to}"', x, dtype=to, rank=2 if ratio < 1 else 1))
    p.output(p.op('bitcast "int8"', p.input(sample("bool", 5)), dtype="int8"))
    p.check(tmp_path, flags=["--no-optimize"], on=["stablehlo"], tolerance=0)


@pytest.mark.parametrize("dtype", KINDS)
def test_moving_elements(tmp_path, dtype):
    p = Program()
    x, fill = p.input(sample(dtype, 4, 1, 6, 5)), p.input(sample(dtype))
    starts, ones = p.input(np.array([1, 0, 2, 1], "int32")), [1] * 4
    p.output([p.op("transpose", x, perm=[2, 0, 3, 1]), p.op("tile", x, [2, 3, 1, 2])])
    p.output([p.op("reverse", x, axes=[0, 3]), p.op("concat", x, x, x, axis=2)])
    p.output([p.op("broadcast", x, [2, 4, 3, 6, 5], rank=5), p.op("reshape", x, [-1], rank=1)])
    for begin in (starts, [1, 0, 2, 1]):
        p.output(p.op("slice", x, begin, [2, 1, 2, 3], strides=[2, 1, 3, 1]))
        p.output(p.op("update_slice", x, p.input(sample(dtype, 4, 1, 2, 2)), begin))
    for mode in ("constant", "reflect", "symmetric"):
        p.output(p.op(f"pad {mode}", x, fill, [1, 0, 2, 0], [3, 0, 0, 1]))
    p.output(p.op("pad constant", p.input(sample(dtype, 0, 1, 2, 1)), fill, ones, ones))
    p.output([p.op("space_to_batch", x, block=[1, 2]), p.op("batch_to_space", x, block=[2, 2])])
    p.output(p.op("resize nearest halfpixel", x, [3, 4]))
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", KINDS)
def test_gathers_and_scatters(tmp_path, dtype):
    p = Program()
    x = p.input(sample(dtype, 3, 4, 5, 3))
    for axis, batch in [(0, 0), (2, 0), (1, 1), (3, 1), (2, 2)]:
        for picked in [(), (2, 3)]:
            ids = p.input(ints(*(3, 4)[:batch], *picked, high=3))
            p.output(p.op("gather", x, ids, axis=axis, batchAxes=batch, rank=3 + len(picked)))
    for depth in (0, 2, 4):
        p.output(p.op("gather_nd", x, p.input(ints(6, depth, high=3)), rank=5 - depth))
        ids = ints(20, depth, low=-1, high=5, dtype="int64")
        ids[:3] += 2**32
        updates = p.input(sample(dtype, 20, *(3, 4, 5, 3)[depth:]))
        for how in [*combiners(dtype), "replace"]:
            p.output(p.op(f"scatter {how}", x, updates, p.input(ids)))
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", KINDS)
def test_reductions_and_scans(tmp_path, dtype):
    p = Program()
    x = p.input(sample(dtype, 3, 37, 2))
    for how in combiners(dtype):
        p.output(p.op(f"reduce {how}", x, axes=[0, 2], rank=1))
        p.output(p.op(f"reduce {how}", x, axes=[1], keepAxes=True))
        p.output(p.op(f"scan {how}", x, axis=1, backwards=how in ("sum", "max")))
        p.output(p.op(f"scan {how}", x, axis=0, exclusive=True, backwards=how in ("prod", "max")))
    if dtype != "bool":
        p.output(p.op("reduce mean", x, axes=[1], rank=2))
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", [dtype for dtype in KINDS if dtype in REALS])
def test_ordering_is_stable_with_nan_on_top_and_zeros_equal(tmp_path, dtype):
    p = Program()
    array = np.tile(sample(dtype, 4, 9), 2)
    if array.dtype.kind == "f":
        array[0, :8] = [np.inf, -np.nan, -0.0, 0.0, -np.inf, -0.0, np.nan, 0.0]
    x = p.input(array)
    p.output(p.op("top_k", x, [15], dtypes=[dtype, "int32"]))
    for axis in (0, 1):
        p.output(p.op("sort", x, axis=axis, descending=axis == 0, dtypes=[dtype, "int32"]))
        p.output(p.op("sort", x, axis=axis, descending=axis == 1, dtypes=[dtype, "int32"])[0])
        for how in ("max", "min"):
            p.output(p.op(f"arg_reduce {how}", x, axis=axis, dtype="int32", rank=1))
    # LiteRT and ONNX Runtime pass over a NaN in an arg_reduce, so the readers give it none.
    check_type(p, tmp_path, dtype, but=["tflite", "onnx"] * ("float" in dtype))


@pytest.mark.parametrize("dtype", KINDS[1:])
def test_products(tmp_path, dtype):
    p = Program()
    a, b = p.input(sample(dtype, 2, 1, 3, 4)), p.input(sample(dtype, 3, 4, 4))
    p.output([p.op("matmul", a, b), p.op("matmul", b, b, transposeRhs=True)])
    p.output(p.op("matmul", b, a, transposeLhs=True, transposeRhs=True, rank=4))
    p.output(p.op("matmul", p.input(sample(dtype, 2, 0)), p.input(sample(dtype, 0, 3))))
    labels = {"lhsLabels": [0, 1, 2, 3], "rhsLabels": [2, 4, 3], "resultLabels": [4, 2, 1, 0]}
    p.output(p.op("contract", a, b, **labels))
    weights, bias = p.constant(sample(dtype, 5, 4)), p.constant(sample(dtype, 5))
    p.output([p.op("dense", x, weights, bias) for x in (a, p.input(sample(dtype, 4)))])
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", KINDS[1:])
def test_windows(tmp_path, dtype):
    p, rng = Program(), np.random.default_rng(0)
    hows = combiners(dtype) + (["mean"] if "float" in dtype else [])
    for rank in [1, 2, 2, 2, 2, 2, 3, 4] if dtype == "float32" else [1, 2]:
        x = p.input(sample(dtype, 2, *rng.integers(7, 9, rank), 4))
        for op in ("conv", "conv_transpose")[: 1 if rank == 4 else 2]:
            extent, attributes = window(rng, rank)
            attributes["high"][0] -= int(rng.integers(3)) * (op == "conv_transpose")
            groups = int(rng.choice([1, 2, 4]))
            weights = p.input(sample(dtype, 8, *extent, 4 // groups)), p.constant(sample(dtype, 8))
            p.output(p.op(op, x, *weights, groups=groups, **attributes))
        for how in hows if rank < 3 else ["max"]:
            extent, attributes = window(rng, rank)
            p.output(p.op(f"pool {how}", x, extent=extent, **attributes))
    check_type(p, tmp_path, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_layers_and_transforms(tmp_path, dtype):
    p, pairs = Program(), np.result_type(dtype, "complex64").name
    x = p.input(floats(2, 4, 6, 8, dtype=dtype))
    p.output([p.op("softmax", x, axis=2, logarithm=log) for log in (False, True)])
    p.output(p.op("norm", x, axes=[1, 3], epsilon=1e-3, centered=True))
    p.output(p.op("local_norm", x, radius=2, bias=1.0, alpha=0.5, beta=0.75))
    p.output([p.op("clamp", x, min=-0.5, max=1.0), p.op("resize linear halfpixel", x, [8, 3])])
    p.output([p.op(op, x, block=2) for op in ("depth_to_space", "space_to_depth")])
    for length in (1, 7, 8):
        signal, z = p.input(sample(dtype, 3, length)), p.input(sample(pairs, 3, length))
        p.output(p.op("fft rfft", signal, length=length, dtype=pairs))
        p.output([p.op(f"fft {kind}", z, length=length) for kind in ("fft", "ifft")])
        bins = p.input(sample(pairs, 3, length // 2 + 1))
        p.output(p.op("fft irfft", bins, length=length, dtype=result_type("real", pairs)))
    check_type(p, tmp_path, dtype)
