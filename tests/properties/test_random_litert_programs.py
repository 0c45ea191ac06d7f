"""Seeded random programs, float and quantized, on LiteRT against the interpreter.

XNNPACK rewrites the graph that it is given, so the steps favour what it looks for: constants of one
element, neutral values, and chains of reshapes, clamps and reductions. Set LATHE_RANDOM_GRAPHS to
try more of them than CI does.
"""

import copy
import math
import os

import numpy as np
import pytest
from harness import gpu, targets
from harness.compare import assert_outputs
from harness.programs import Program

SEEDS = range(int(os.environ.get("LATHE_RANDOM_GRAPHS", 40)))
CHAINS, STEPS = 12, 5


class Builder:
    """Each step takes a value and its shape, and gives the next two, or None if it does not fit."""

    def __init__(self, seed, levels):
        self.p, self.rng, self.levels = Program(), np.random.default_rng(seed), levels

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def values(self, *shape):
        return np.asarray(self.rng.uniform(-1, 1, shape), "float32")

    def grid(self):
        """The scale and zero point of a range of 8 or 12 around zero."""
        step = self.pick(8, 12) / 2 ** np.iinfo(self.levels).bits
        return step, self.pick(0, 9, -20) * (self.levels == "int8")

    def on_grid(self, x, step, zero):
        p, limits = self.p, np.iinfo(self.levels)
        grid = p.constant(step, "float32"), p.constant(zero, self.levels)
        stored = p.op("quantize", x, *grid, dtype=self.levels, min=limits.min, max=limits.max)
        return p.op("dequantize", stored, *grid, dtype="float32")

    def rounded(self, x):
        return self.on_grid(x, *self.grid()) if self.levels else x

    def constant(self, array, levels=None):
        p, levels = self.p, levels or self.levels
        if not self.levels:
            return p.constant(array, "float32")
        step = max(np.abs(array).max(), 1e-3) / np.iinfo(levels).max
        stored = p.constant(np.round(array / step), levels)
        grid = p.constant(step, "float32"), p.constant(0, levels)
        return p.op("dequantize", stored, *grid, dtype="float32")

    def weights(self, *shape):
        return self.constant(self.values(*shape) / math.sqrt(math.prod(shape[1:])), "int8")

    def unary(self, x, shape):
        function = self.pick("tanh", "sigmoid", "abs", "neg", "gelu", "hardSwish", "elu", "sin")
        y = self.p.unary(function, x)
        if self.levels == "int8" and function in ("tanh", "sigmoid"):
            y = self.on_grid(y, *((1 / 128, 0) if function == "tanh" else (1 / 256, -128)))
        return y, shape

    def clamp(self, x, shape):
        low, high = self.pick((0, np.inf), (0, 6), (-1, 1), (0, 1), (-0.5, 2), (-np.inf, 0.5))
        return self.p.op("clamp", x, min=float(low), max=float(high)), shape

    def with_other(self, x, shape):
        sizes = [self.pick(1, n) for n in shape][self.rng.integers(len(shape) + 1) :]
        sizes = self.pick(sizes, [1] * self.rng.integers(min(len(shape) + 3, 6)))
        array = self.pick(self.values(*sizes), self.values(*sizes), np.ones(sizes, "float32"))
        other = self.pick(self.constant, self.constant, self.input)(array)
        function = self.pick("add", "sub", "mul", "mul", "looseMax", "looseMin")
        y = self.p.binary(function, *self.pick((x, other), (other, x)))
        return y, np.broadcast_shapes(shape, sizes)

    def with_itself(self, x, shape):
        other = self.rounded(self.unary(x, shape)[0])
        return self.p.binary(self.pick("add", "sub", "looseMax"), x, other), shape

    def reduce(self, x, shape):
        axes = [axis for axis in range(len(shape)) if self.pick(0, 1)]
        if not axes:
            return None
        is_short = math.prod(shape[axis] for axis in axes) <= 4
        combiner, keeps = self.pick("mean", "max", "min", *["sum"] * is_short), self.pick(0, 1) > 0
        sizes = np.zeros(shape).sum(tuple(axes), keepdims=keeps).shape
        return self.p.op(f"reduce {combiner}", x, axes=axes, keepAxes=keeps, rank=len(sizes)), sizes

    def reshape(self, x, shape):
        sizes = self.rng.permutation([*shape, 1]).tolist()
        if len(sizes) > 4 or (len(sizes) > 1 and self.pick(0, 1)):
            sizes[:2] = [sizes[0] * sizes[1]]
        return self.p.op("reshape", x, sizes, rank=len(sizes)), sizes

    def transpose(self, x, shape):
        perm = self.rng.permutation(len(shape)).tolist()
        return (self.p.op("transpose", x, perm=perm), [shape[i] for i in perm]) if shape else None

    def slice(self, x, shape):
        starts = [int(self.rng.integers(n)) * self.pick(0, 1) for n in shape]
        sizes = [n - start for n, start in zip(shape, starts, strict=True)]
        strides = [1] * len(shape)
        return (self.p.op("slice", x, starts, sizes, strides=strides), sizes) if shape else None

    def pad(self, x, shape):
        low, high = ([self.pick(0, 0, 1) for _ in shape] for _ in range(2))
        y = self.p.op("pad constant", x, self.p.constant(0, "float32"), low, high)
        return (y, np.add(shape, np.add(low, high)).tolist()) if shape else None

    def concat(self, x, shape):
        if not shape:
            return None
        axis = int(self.rng.integers(len(shape)))
        y = self.p.op("concat", x, self.input(self.values(*shape)), axis=axis)
        return y, [n * (1 + (i == axis)) for i, n in enumerate(shape)]

    def softmax(self, x, shape):
        return (self.p.op("softmax", x, axis=len(shape) - 1), shape) if shape else None

    def dense(self, x, shape):
        if not shape:
            return None
        width = self.pick(1, 3, 8)
        bias = [self.p.constant(self.values(width))] * self.pick(0, 1)
        return self.p.op("dense", x, self.weights(width, shape[-1]), *bias), [*shape[:-1], width]

    def matmul(self, x, shape):
        if len(shape) < 2:
            return None
        turns, batch = self.pick(False, True), [self.pick(1, n) for n in shape[:-2]]
        array = self.values(*batch, *[shape[-1], 3][:: 1 - 2 * turns]) / math.sqrt(shape[-1])
        return self.p.op("matmul", x, self.input(array), transposeRhs=turns), [*shape[:-1], 3]

    def window(self, x, shape):
        if len(shape) != 4:
            return None
        size, stride, channels = self.pick(1, 3), self.pick(1, 2), shape[3]
        margins = {"low": [size // 2] * 2, "high": [size // 2] * 2}
        how = {"strides": [stride] * 2, "dilations": [1, 1], **margins}
        if head := self.pick("pool max", "pool mean", None, None):
            y = self.p.op(head, x, extent=[size] * 2, **how)
        else:
            groups = self.pick(1, channels)
            filters = self.weights(channels, size, size, channels // groups)
            y = self.p.op("conv", x, filters, groups=groups, **how)
        return y, [shape[0], *(-(-n // stride) for n in shape[1:3]), channels]

    def input(self, array, unknown=()):
        return self.rounded(self.p.input(np.asarray(array, "float32"), unknown))

    def add_chain(self):
        steps = [self.unary, self.clamp, self.reduce, self.reshape, self.with_other] * 2
        steps += [self.with_other, self.with_itself, self.transpose, self.slice, self.pad]
        steps += [self.concat, self.softmax, self.dense, self.matmul, self.window, self.window]
        shape = [self.pick(1, 2, 3, 4) for _ in range(self.pick(0, 1, 2, 3, 4, 4))]
        x = self.input(self.values(*shape) * 2, self.pick((), (), (0,)))
        for _ in range(STEPS):
            while not (made := self.pick(*steps)(x, shape)):
                pass
            x, shape = self.rounded(made[0]), [int(n) for n in made[1]]
        # The offset makes the tolerance that of the range, whatever is left of the values.
        self.p.output(self.p.binary("add", x, self.p.constant(8, "float32")))


@pytest.mark.parametrize("levels, tolerance", [(None, 1e-5), ("int8", 0.015), ("int16", 1e-3)])
@pytest.mark.parametrize("seed", SEEDS)
def test_program_matches_the_interpreter(tmp_path, seed, levels, tolerance):
    builder = Builder(seed, levels)
    for _ in range(CHAINS):
        builder.add_chain()
    builder.p.check(tmp_path, tolerance=tolerance)


@pytest.mark.parametrize("levels, tolerance", [(None, 1e-5), ("int8", 0.015)])
@pytest.mark.parametrize("seed", SEEDS[::40])
def test_program_matches_on_the_gpu(tmp_path, seed, levels, tolerance):
    builder = Builder(seed, levels)
    while len(builder.p.results) < CHAINS:
        before = copy.deepcopy(builder.p)
        builder.add_chain()
        # The accelerator has no ports of more axes.
        if any(x.rank > 4 for x in builder.p.arguments + builder.p.results):
            builder.p = before
    model, inputs = builder.p.save(tmp_path), builder.p.inputs
    shapes = [f"--input={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    file, _ = targets.convert(model, "tflite", tmp_path, "--device", "gpu", *shapes)
    assert_outputs(gpu.load(file)(inputs), targets.load(model, "run", tmp_path)(inputs), tolerance)
