"""Quantized, packed, sparse and half-precision tensors."""

import json

import numpy as np
import pytest
from harness import litert
from harness.lite_files import (
    check,
    const,
    fed,
    one_op,
    options,
    result,
    sparse_model,
    state,
)
from harness.values import floats, ints

STEPS = {"strideH": 1, "strideW": 2}
# For each type, a scale that covers about -3 to 3, and a zero point.
GRIDS = {"int8": (0.025, -7), "uint8": (0.025, 120), "int16": (1e-4, 0)}


def activations(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    values = ints(*shape, low=limits.min, high=limits.max, dtype=dtype, seed=seed)
    return fed(values, dtype, *GRIDS[dtype])


def wider(dtype, factor=2):
    scale, zero = GRIDS[dtype]
    return result(dtype, scale * factor, zero)


def layer(dtype, shape, axis=0):
    """Weights and their bias."""
    channels = shape[axis]
    if dtype == "uint8":
        scale = np.float32(0.002)
        weights = const(ints(*shape, high=256), dtype, scale, 131)
    else:
        scale = floats(channels, low=0.001, high=0.003)
        weights = const(ints(*shape, low=-127, high=128), "int8", scale, axis=axis)
    bias = ints(channels, low=-9000, high=9000, dtype="int64" if dtype == "int16" else "int32")
    return weights, const(bias, None, scale * np.float32(GRIDS[dtype][0]))


def weighted(kind, dtype):
    x = activations(dtype, 1, 5, 6, 4)
    if kind == "FULLY_CONNECTED":
        return (x, *layer(dtype, (3, 8))), options("FullyConnected", fusedActivationFunction=1)
    if kind == "DEPTHWISE_CONV_2D":
        fields = options("DepthwiseConv2D", depthMultiplier=2, **STEPS)
        return (x, *layer(dtype, (1, 3, 3, 8), axis=3)), fields
    weights, bias = layer(dtype, (3, 2, 2, 4))
    if kind == "TRANSPOSE_CONV":
        return ([1, 5, 12, 3], weights, x, bias), options("TransposeConv", **STEPS)
    return (x, weights, bias), options("Conv2D", fusedActivationFunction=3, **STEPS)


@pytest.mark.parametrize("dtype", GRIDS)
@pytest.mark.parametrize(
    "kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"]
)
def test_integer_layers_match_and_stay_integer(tmp_path, kind, dtype):
    operands, fields = weighted(kind, dtype)
    # The int16 kernels keep 15 bits of their multiplier.
    steps = 2 if dtype == "int16" else 1
    check(one_op(kind, *operands, to=wider(dtype), options=fields), tmp_path, steps=steps)
    assert "DEQUANTIZE" not in litert.operators(tmp_path / "converted.tflite")
    output = json.loads((tmp_path / "report.json").read_text())["outputs"][0]
    assert (output["dtype"], output["zero_point"]) == (dtype, GRIDS[dtype][1])


@pytest.mark.parametrize("dtype", GRIDS)
@pytest.mark.parametrize("kind", ["Add", "Sub", "Mul"])
def test_arithmetic_rescales(tmp_path, kind, dtype):
    x, y = activations(dtype, 3, 8), activations(dtype, 8, seed=1)
    check(one_op(kind.upper(), x, y, to=wider(dtype, 3), options=options(kind)), tmp_path, steps=1)


@pytest.mark.parametrize("dtype", GRIDS)
def test_padding_is_the_zero_point(tmp_path, dtype):
    check(one_op("PAD", activations(dtype, 2, 3), [[1, 0], [0, 2]], to=wider(dtype, 1)), tmp_path)


POOL = options("Pool2D", filterHeight=2, filterWidth=3, **STEPS)
UNIT, SAME = result("int8", 1 / 256, -128), wider("int8", 1)


@pytest.mark.parametrize(
    ("kind", "more", "to", "fields"),
    [
        ("SOFTMAX", [], UNIT, options("Softmax", beta=0.5)),
        ("LOGISTIC", [], UNIT, None),
        ("TANH", [], result("int8", 1 / 128), None),
        ("L2_NORMALIZATION", [], result("int8", 1 / 128), options("L2Norm")),
        ("HARD_SWISH", [], SAME, None),
        ("RELU6", [], wider("int8"), None),
        ("LEAKY_RELU", [], SAME, options("LeakyRelu", alpha=0.3)),
        ("AVERAGE_POOL_2D", [], SAME, POOL),
        ("MAX_POOL_2D", [], SAME, POOL),
        ("MEAN", [[1, 2]], wider("int8", 0.5), options("Reducer")),
        ("RESIZE_BILINEAR", [[7, 9]], SAME, options("ResizeBilinear")),
        ("PRELU", [const([3, -50, 90, 7], "int8", 0.01)], SAME, None),
        ("GREATER", [const([3, -50, 90, 7], "int8", 0.0131)], "bool", None),
        ("ARG_MAX", [[3]], "int32", options("ArgMax", outputType=2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_int8_operator_is_within_a_step(tmp_path, kind, more, to, fields):
    x = activations("int8", 1, 5, 6, 4)
    check(one_op(kind, x, *more, to=to, options=fields), tmp_path, steps=int(to != "int32"))


def test_int8_svdf_keeps_int16_state(tmp_path):
    features = const(ints(6, 4, low=-127, high=128), "int8", 0.005)
    over_time = const(ints(6, 3, low=-9000, high=9000), "int16", 1e-4)
    bias = const(ints(3, low=-(10**7), high=10**7), None, 5e-8)
    operands = activations("int8", 2, 4), features, over_time, bias, state((2, 18), "int16", 5e-4)
    fields = options("SVDF", rank=2, fusedActivationFunction=1)
    check(one_op("SVDF", *operands, to=wider("int8"), options=fields), tmp_path, calls=3, steps=1)


def test_moving_copies_bytes_whatever_the_scales(tmp_path):
    check(one_op("RESHAPE", activations("int8", 2, 3), [6], to=wider("int8", 5)), tmp_path)


@pytest.mark.parametrize("to", GRIDS)
def test_quantize_converts_floats_and_integers(tmp_path, to):
    check(one_op("QUANTIZE", floats(40) * 4, to=wider(to, 1)), tmp_path)
    check(one_op("QUANTIZE", activations("int8", 40), to=wider(to, 1.3)), tmp_path, steps=1)


def test_dequantize_takes_a_scale_for_each_channel(tmp_path):
    weights, _ = layer("int8", (2, 3, 4), axis=1)
    check(one_op("DEQUANTIZE", weights), tmp_path)


def test_int32_product_is_of_the_stored_integers(tmp_path):
    x, y = (fed(ints(1, 3, 3, low=-99, high=99, seed=s), "int8", 0.5) for s in (0, 1))
    check(one_op("BATCH_MATMUL", x, y, to="int32", options=options("BatchMatMul")), tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_hybrid_weights_are_signed_and_stay_small(tmp_path, dtype):
    # Rounding to 8 bits leaves these inputs as they are.
    x = ints(3, 16, low=-127, high=127).astype("float32")
    x[:, 0] = 127
    weights = const(ints(4, 16, low=-127, high=128, dtype="int8").view(dtype), dtype, 0.01)
    fields = options("FullyConnected")
    model = one_op("FULLY_CONNECTED", x, weights, const(floats(4)), options=fields)
    check(model, tmp_path, tolerance=0.02)
    assert litert.operators(tmp_path / "converted.tflite") == ["FULLY_CONNECTED"]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 1, 3, 2)])
def test_sparse_blocks_are_put_in_place(tmp_path, order):
    check(sparse_model(order=order), tmp_path)
