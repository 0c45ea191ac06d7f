"""Seeded random recurrences, whose work moves out of the loop, and whose steps go into blocks."""

import numpy as np
import pytest
from harness.programs import Program

WIDTH = 8


class Recurrence:
    """Every row, state and result of a step is a batch by WIDTH."""

    def __init__(self, seed):
        self.rng, self.program = np.random.default_rng(seed), Program()
        self.is_open = seed % 2 == 0
        self.steps, self.batch = self.pick([1, 3, 37, 64, 600]), self.pick([1, 2, WIDTH])
        self.margin = 0 if self.is_open else self.pick([0, 3])
        self.has_open_batch = self.pick([False, False, True])
        self.axes = []
        self.sequences = [self.sequence(self.pick([0, 1]))]
        self.sequences.append(self.program.unary("cos", self.sequences[0]))

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def floats(self, *shape):
        return self.rng.standard_normal(shape, "float32")

    def weights(self, *shape):
        return self.program.constant(self.floats(*shape) / np.float32(4 * shape[-1] ** 0.5))

    def number(self, value):
        return self.program.constant(value, "int32")

    def frames(self, steps):
        return np.moveaxis(self.floats(steps + self.margin, self.batch, WIDTH), 0, self.axis).copy()

    def sequence(self, axis):
        self.axis = axis
        unknown = [axis] * self.is_open + [1 - axis] * self.has_open_batch
        return self.program.input(self.frames(self.steps), unknown)

    def place(self, counter, count):
        """Goes forwards or backwards, and in a longer sequence from its second row on."""
        if self.pick([False, True]):
            last = self.program.binary("sub", count, self.number(1))
            counter = self.program.binary("sub", last, counter)
        return self.program.binary("add", counter, self.number(min(self.margin, 1)))

    def starts(self, place):
        parts = [[0]] * 3
        parts[self.axis] = self.program.op("reshape", place, [1], rank=1)
        return self.program.op("concat", *parts, shape=(3,), axis=0)

    def read(self, sequence, place):
        op = self.program.op
        if self.pick([False, True]):
            return op("gather", sequence, place, rank=2, axis=self.axis, batchAxes=0)
        sizes = [1 if axis == self.axis else -1 for axis in range(3)]
        row = op("slice", sequence, self.starts(place), sizes, strides=[1, 1, 1])
        return op("reshape", row, [-1, WIDTH], rank=2)

    def write(self, stack, row, place):
        shape = [1, -1, WIDTH] if self.axis == 0 else [-1, 1, WIDTH]
        row = self.program.op("reshape", row, shape, rank=3)
        return self.program.op("update_slice", stack, row, self.starts(place))

    def through_image(self, x):
        op, window = self.program.op, {"strides": [1, 1], "dilations": [1, 1]}
        image = op("reshape", x, [-1, 2, 2, 2], rank=4)
        window |= {"low": [0, 0], "high": [1, 1]}
        if self.pick([False, True]):
            image = op("conv", image, self.weights(2, 2, 2, 2), groups=1, **window)
        else:
            image = op('pool "max"', image, extent=[2, 2], **window)
        return op("reshape", image, [-1, WIDTH], rank=2)

    def inner_loop(self, x, y):
        binary, end = self.program.binary, self.number(self.pick([0, 2, 300 // self.steps + 1]))
        return self.program.loop(
            [self.number(0), x],
            lambda i, _: binary("less", i, end, "bool"),
            lambda i, z: [binary("add", i, self.number(1)), self.blend(z, y)],
        )[1]

    def blend(self, x, y):
        half = self.program.constant(np.float32(0.4))
        return self.program.binary("mul", self.program.binary("add", x, y), half)

    def value(self, x, y, counter):
        p = self.program
        op, axis, bias = p.op, self.pick([0, 1]), self.weights(WIDTH)

        def joined():
            return op("dense", op("concat", x, y, axis=1), self.weights(WIDTH, 2 * WIDTH), bias)

        def shifted():
            part = op("slice", x, [0, 1], [-1, 3], strides=[1, 2])
            return op('pad "constant"', part, p.constant(np.float32(0.5)), [0, 2], [0, 3])

        def attended():
            scores = op("softmax", op("matmul", x, p.unary("tanh", y), transposeRhs=True), axis=1)
            return self.blend(op("matmul", scores, y), bias)

        def looked_up():
            ids = op('arg_reduce "max"', self.rows[0], dtype="int32", rank=1, axis=1)
            table = self.weights(WIDTH, WIDTH)
            return self.blend(op("gather", table, ids, rank=2, axis=0, batchAxes=0), y)

        return self.pick(
            [
                joined,
                joined,
                shifted,
                attended,
                looked_up,
                lambda: p.unary("tanh", x),
                lambda: self.blend(p.binary("add", x, y), bias),
                lambda: op("dense", x, self.weights(WIDTH, WIDTH), bias),
                lambda: op("softmax", x, axis=axis),
                lambda: op("reverse", x, axes=[axis]),
                lambda: self.blend(y, op('reduce "mean"', x, axes=[axis], keepAxes=True)),
                lambda: self.blend(y, op('reduce "max"', x, axes=[0, 1], rank=0)),
                lambda: self.blend(x, p.unary("sin", p.cast(counter, "float32"))),
                lambda: self.through_image(x),
                lambda: self.inner_loop(x, y),
            ]
        )()

    def build(self):
        p, first = self.program, self.sequences[0]
        shape = p.op("shape", first, dtype="int32", shape=(3,))
        count = p.op("gather", shape, self.number(self.axis), rank=0, axis=0, batchAxes=0)
        count = p.binary("sub", count, self.number(self.margin))

        def step(counter, state, *stacks):
            self.rows = [self.read(x, self.place(counter, count)) for x in self.sequences]
            values = [state, *self.rows]
            for _ in range(6):
                values.append(self.value(self.pick(values[-3:]), self.pick(values), counter))
            rows = [values[-1], self.pick(values)]
            return [
                p.binary("add", counter, self.number(1)),
                p.unary("cos", self.blend(state, self.pick(values))),
                *[
                    self.write(*pair, self.place(counter, count))
                    for pair in zip(stacks, rows, strict=True)
                ],
            ]

        start = p.input(self.floats(self.batch, WIDTH), [0] * self.has_open_batch)
        inits = [self.number(0), start, *self.sequences]
        *results, other = p.loop(inits, lambda i, *_: p.binary("less", i, count, "bool"), step)
        if not self.is_open and self.pick([False, True]):
            row = self.pick([0, self.steps - 1]) + min(self.margin, 1)
            other = self.read(other, self.number(row))
        p.output([*results, other])


@pytest.mark.parametrize("seed", range(24))
def test_recurrence_on_litert_matches_the_interpreter(tmp_path, seed):
    recurrence = Recurrence(seed)
    recurrence.build()
    lengths = [1, 130] if recurrence.is_open else [recurrence.steps]
    also = [recurrence.program.inputs | {"arg0": recurrence.frames(steps)} for steps in lengths]
    recurrence.program.check(tmp_path, also=also)


@pytest.mark.parametrize("seed", range(72, 92, 2))
def test_recurrence_without_stacks_runs_on_an_empty_sequence(tmp_path, seed):
    recurrence = Recurrence(seed)
    recurrence.build()
    program = recurrence.program
    del program.results[2:]
    program.check(tmp_path, also=[program.inputs | {"arg0": recurrence.frames(0)}])
