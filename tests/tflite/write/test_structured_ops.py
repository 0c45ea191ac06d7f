"""Movement, indexing, reductions and products, over types and ranks, against the interpreter."""

import numpy as np
import pytest
from harness import litert
from harness.programs import Program, sample
from harness.sweeps import REALS, combiners
from harness.values import ints

TYPES = [*REALS, "complex64"]
SHAPES = [(5,), (3, 4, 5), (3, 2, 2, 3, 2, 2, 3)]


def add_movement(p, x, array):
    rank, dtype = array.ndim, array.dtype
    ones, zeros = [1] * rank, [0] * rank
    fill = p.input(sample(dtype))
    starts = p.input(np.array(ones, "int32"))
    p.output(p.op("reshape", x, [-1, 1], rank=2))
    p.output(p.op("transpose", x, perm=list(range(rank))[::-1]))
    p.output(p.op("tile", x, [2, *ones[1:]]))
    p.output(p.op("reverse", x, axes=sorted({0, rank - 1})))
    p.output(p.op("concat", x, p.input(array[..., :1]), axis=rank - 1))
    p.output(p.op("slice", x, ones, [-1] * rank, strides=ones))
    p.output(p.op("slice", x, starts, ones, strides=ones))
    p.output(p.op("slice", x, starts, [-1] * rank, strides=[2] * rank))
    p.output(p.op("update_slice", x, p.input(sample(dtype, *ones[1:], 2)), starts))
    p.output(p.op("pad constant", x, fill, ones, [*zeros[1:], 2]))
    p.output(p.op("pad constant", x, p.constant(0, dtype), starts, zeros))
    p.output([p.op(f"pad {mode}", x, fill, ones, ones) for mode in ("reflect", "symmetric")])
    ids = p.input(ints(2, 3, high=2))
    p.output(p.op("gather", x, ids, axis=rank - 1, batchAxes=0, rank=rank + 1))
    p.output(p.op("gather_nd", x, p.input(ints(4, 1, high=3, dtype="int64"))))


@pytest.mark.parametrize("dtype", TYPES)
def test_moving_elements(tmp_path, dtype):
    p = Program()
    for shape in SHAPES:
        array = sample(dtype, *shape)
        add_movement(p, p.input(array), array)
        p.output(p.op("broadcast", p.input(array[..., :1]), [2, *shape], rank=len(shape) + 1))
    p.sweep(tmp_path)


def test_moving_elements_of_unknown_sizes(tmp_path):
    p = Program()
    array = sample("float32", 3, 4, 5)
    add_movement(p, p.input(array, unknown=(0, 2)), array)
    p.sweep(tmp_path, also=[{**p.inputs, "arg0": sample("float32", 3, 4, 9)}])


@pytest.mark.parametrize("dtype", TYPES)
def test_reductions_and_scans(tmp_path, dtype):
    p = Program()
    for shape in SHAPES:
        x, rank = p.input(sample(dtype, *shape)), len(shape)
        axes = sorted({0, rank - 1})
        for combiner in combiners(dtype):
            p.output(p.op(f"reduce {combiner}", x, axes=axes, rank=rank - len(axes)))
            p.output(p.op(f"reduce {combiner}", x, axes=[0], keepAxes=True))
            p.output(p.op(f"scan {combiner}", x, axis=0))
            p.output(p.op(f"scan {combiner}", x, axis=rank - 1, exclusive=True, backwards=True))
            if combiner in ("max", "min"):
                p.output(p.op(f"arg_reduce {combiner}", x, axis=0, dtype="int32", rank=rank - 1))
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", REALS)
def test_sorting_and_searching(tmp_path, dtype):
    p = Program()
    array = sample(dtype, 4, 9)
    if array.dtype.kind == "f":
        array[0, :7] = [np.inf, np.nan, 0.0, -0.0, -np.inf, 0.0, np.nan]
    x = p.input(array)
    p.output(p.op("top_k", x, [5], dtypes=[dtype, "int32"]))
    for axis in (0, 1):
        p.output(p.op("sort", x, axis=axis, descending=axis == 0, dtypes=[dtype, "int32"]))
    p.output(p.op("unique", p.input(np.tile(array[1], 2)), dtypes=[dtype, "int32"]))
    p.output(p.op("nonzero", p.input(sample("bool", 3, 4)), dtype="int64", rank=2))
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", TYPES)
def test_scatters_drop_what_is_out_of_range(tmp_path, dtype):
    p = Program()
    array, updates = sample(dtype, 4, 3, 2), sample(dtype, 3, 5, 2)
    if array.dtype.kind == "f":
        array[0, 0], updates[0, 0] = -np.inf, np.nan
    x, u = p.input(array), p.input(updates)
    for index_type in ("int32", "int64"):
        ids = p.input(ints(3, 5, 2, low=-1, high=5, dtype=index_type))
        for combiner in [*combiners(dtype), "replace"]:
            p.output(p.op(f"scatter {combiner}", x, u, ids))
    file = p.sweep(tmp_path)
    if dtype not in ("int64", "uint64", "complex64"):
        assert "WHILE" not in litert.operators(file)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_products(tmp_path, dtype):
    p = Program()
    a, b = p.input(sample(dtype, 2, 1, 3, 4)), p.input(sample(dtype, 3, 4, 4))
    p.output(p.op("matmul", a, b))
    p.output(p.op("matmul", b, a, transposeLhs=True, transposeRhs=True, rank=4))
    p.output(
        p.op(
            "matmul",
            p.input(sample(dtype, 2, 1, 2, 1, 2, 3, 4)),
            p.input(sample(dtype, 2, 1, 2, 1, 4, 2)),
        )
    )
    weights, bias = sample(dtype, 5, 4), p.constant(sample(dtype, 5))
    p.output([p.op("dense", a, p.constant(weights), bias), p.op("dense", b, p.input(weights))])
    p.output(p.op("dense", p.input(sample(dtype, 4)), p.constant(weights)))
    p.sweep(tmp_path)


def test_softmax_and_norm_along_any_axis(tmp_path):
    p = Program()
    for shape in SHAPES:
        x = p.input(sample("float32", *shape))
        for axis in {0, len(shape) - 1}:
            p.output([p.op("softmax", x, axis=axis, logarithm=log) for log in (False, True)])
            p.output(p.op("norm", x, axes=[axis], epsilon=1e-3, centered=True))
            p.output(p.op("reduce mean", x, axes=[axis], keepAxes=True))
    p.sweep(tmp_path)


@pytest.mark.parametrize("length", [2, 7, 16])
def test_fourier_transforms(tmp_path, length):
    p = Program()
    z, x = p.input(sample("complex64", 3, length)), p.input(sample("float32", 3, length))
    bins = p.op("fft rfft", x, length=length, dtype="complex64")
    p.output([p.op(f"fft {kind}", z, length=length) for kind in ("fft", "ifft")])
    p.output([bins, p.unary("abs", bins, "float32")])
    p.output(p.op("fft irfft", bins, length=length, dtype="float32"))
    assert ("RFFT2D" in litert.operators(p.sweep(tmp_path))) == (length != 7)


@pytest.mark.parametrize("unknown", [(), (0,)])
def test_tensors_without_elements(tmp_path, unknown):
    p = Program()
    none, some = p.input(np.zeros((0, 3), "float32"), unknown), p.input(sample("float32", 2, 3))
    p.output([none, p.unary("exp", none), p.op("concat", none, some, axis=0)])
    p.output([p.op(f"reduce {how}", none, axes=[0], rank=1) for how in ("sum", "prod")])
    p.output(p.op("pad constant", none, p.input(np.float32(4)), [1, 0], [1, 1]))
    p.output(p.op("dense", none, p.constant(sample("float32", 4, 3))))
    ids = p.input(np.zeros((0, 1), "int32"), unknown)
    p.output([p.op(f"scatter {how}", some, none, ids) for how in ("sum", "replace")])
    p.check(tmp_path)


@pytest.mark.parametrize("sigma", [0, 0.5])
@pytest.mark.parametrize("overlap", [0, 0.25, 1])
def test_suppression_with_an_overlap_at_the_bound_and_a_flat_box(tmp_path, sigma, overlap):
    p = Program()
    boxes = np.array([[0, 0, 2, 2], [0, 0, 1, 1], [0, 0, 2, 1.5], [5, 5, 5, 6]], "float32")
    operands = [p.input(boxes), p.input(np.array([0.9, 0.8, 0.7, 0.6], "float32"))]
    operands += [
        p.constant(10, "int32"),
        *(p.constant(x, "float32") for x in (overlap, 0.1, sigma)),
    ]
    p.output(p.op("suppress_boxes", *operands, rank=1, dtypes=["int32", "float32"]))
    p.sweep(tmp_path)


def test_a_result_sized_by_the_data_can_be_empty(tmp_path):
    p = Program()
    p.output(p.op("nonzero", p.input(np.ones((2, 3), bool)), dtype="int64"))
    p.sweep(tmp_path, also=[{"arg0": np.zeros((2, 3), bool)}])
