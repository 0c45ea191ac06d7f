"""Convolutions, pooling and resizing with seeded attributes, against the interpreter."""

import numpy as np
import pytest
from harness import litert, targets
from harness.programs import Program, sample
from harness.sweeps import window


def image(p, rng, rank, dtype="float32"):
    unknown = range(rank + 1) if rng.random() < 0.3 else ()
    return p.input(sample(dtype, 2, *rng.integers(7, 10, rank), 4), unknown)


@pytest.mark.parametrize("op", ["conv", "conv_transpose"])
@pytest.mark.parametrize("rank, count", [(1, 15), (2, 60), (3, 8)])
def test_convolutions(tmp_path, op, rank, count):
    p, rng = Program(), np.random.default_rng(rank)
    for _ in range(count):
        extent, attributes = window(rng, rank)
        groups = int(rng.choice([1, 1, 2, 4]))
        if op == "conv_transpose" and rng.random() < 0.3:
            attributes["high"][0] = -int(rng.integers(1, 4))
        make = p.input if rng.random() < 0.2 else p.constant
        weights = [make(sample("float32", 8, *extent, 4 // groups)), make(sample("float32", 8))]
        y = p.op(
            op, image(p, rng, rank), *weights[: rng.integers(1, 3)], groups=groups, **attributes
        )
        p.output(p.op("clamp", y, min=0.0, max=6.0) if rng.random() < 0.3 else y)
    p.sweep(tmp_path)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint32"])
@pytest.mark.parametrize("rank, count", [(1, 10), (2, 30), (3, 4)])
def test_pooling(tmp_path, dtype, rank, count):
    p, rng = Program(), np.random.default_rng(rank)
    for _ in range(count if dtype == "float32" else 3):
        extent, attributes = window(rng, rank)
        combiner = rng.choice(["max", "min", "sum", "mean"][: 4 if dtype == "float32" else 3])
        p.output(p.op(f"pool {combiner}", image(p, rng, rank, dtype), extent=extent, **attributes))
    p.sweep(tmp_path)


@pytest.mark.parametrize("combiner", ["max", "min", "sum", "mean"])
@pytest.mark.parametrize("padding", [0, 1])
def test_a_pool_keeps_nan_at_each_place_of_its_window(tmp_path, combiner, padding):
    p, x = Program(), sample("float32", 1, 4, 12, 9)
    for place in range(4):
        x[0, place // 2, 2 * place + place % 2, ::2] = np.nan
    x[0, 2, 9:12, 1] = np.inf, -np.inf, np.inf
    steps = {"strides": [2, 2], "dilations": [1, 1], "low": [0, padding], "high": [0, padding]}
    p.output(p.op(f"pool {combiner}", p.input(x), extent=[2, 2], **steps))
    p.sweep(tmp_path)


def test_the_pools_of_a_network_have_no_guard(tmp_path):
    p = Program()
    plain = {"strides": [1, 1], "dilations": [1, 1], "low": [0, 0], "high": [0, 0]}
    x = p.op("pool mean", p.input(sample("float32", 1, 8, 8, 4)), extent=[2, 2], **plain)
    x = p.op("conv", x, p.constant(sample("float32", 4, 3, 3, 4)), groups=1, **plain)
    p.output(p.op("pool max", x, extent=[2, 2], **plain))
    assert len(litert.operators(p.sweep(tmp_path))) == 3
    assert targets.paths("ncnn", tmp_path)[0].read_text().count("\nPooling") == 2


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
def test_resizing_and_blocks(tmp_path, dtype):
    p = Program()
    x = p.input(sample(dtype, 4, 6, 4, 8))
    for how in ["nearest", "linear"][: 2 if dtype == "float32" else 1]:
        for coordinates in ("asymmetric", "halfpixel", "aligncorners"):
            for size in ([12, 8], [5, 7], [1, 3], p.input(np.array([9, 2], "int32"))):
                p.output(p.op(f"resize {how} {coordinates}", x, size))
    p.output([p.op(op, x, block=2) for op in ("depth_to_space", "space_to_depth")])
    for block in ([2], [2, 2], [2, 1, 2]):
        p.output([p.op(op, x, block=block) for op in ("space_to_batch", "batch_to_space")])
    p.sweep(tmp_path)


def test_a_separable_block_is_two_operators(tmp_path):
    p = Program()
    steps = {"strides": [1, 1], "dilations": [1, 1]}
    x = p.input(sample("float32", 1, 8, 8, 4))
    x = p.op(
        "conv",
        x,
        p.constant(sample("float32", 4, 3, 3, 1)),
        groups=4,
        low=[1, 1],
        high=[1, 1],
        **steps,
    )
    x = p.op("clamp", x, min=0.0, max=6.0)
    x = p.op(
        "conv",
        x,
        p.constant(sample("float32", 6, 1, 1, 4)),
        groups=1,
        low=[0, 0],
        high=[0, 0],
        **steps,
    )
    p.output(p.op("clamp", x, min=0.0, max=np.inf))
    assert litert.operators(p.sweep(tmp_path)) == ["DEPTHWISE_CONV_2D", "CONV_2D"]
