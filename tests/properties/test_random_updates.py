"""Seeded random programs of the ops that LiteRT runs in place, with views, loops and state. Each is
called several times, and compared with NumPy."""

import numpy as np
import pytest
from harness import litert, targets
from harness.programs import Program, Value

SHAPE, TURNED = [4, 6], [6, 4]
FUNCTIONS = {"add": np.add, "sub": np.subtract, "max": np.maximum}


class Updates:
    """Each step emits ops on two values, and gives their results and the same step in NumPy."""

    def __init__(self, seed):
        self.rng, self.program = np.random.default_rng(seed), Program()
        self.dtype = self.pick(["int32", "float32"])
        self.type = Value("", self.dtype, tuple(SHAPE)).type
        self.initial = {name: self.array(*SHAPE) for name in "ab"}
        self.inputs = [self.program.input(self.array(*SHAPE)) for _ in range(2)]
        self.count = self.program.input(np.int32(0))
        self.state, self.trips, self.depth = {}, 0, 0

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def array(self, *shape):
        return self.rng.integers(-3, 4, shape).astype(self.dtype)

    def arithmetic(self, x, y):
        name = self.pick(list(FUNCTIONS))
        return [self.program.binary(name, x, y)], lambda a, b: [FUNCTIONS[name](a, b)]

    def shift_view(self, x, _):
        p, row = self.program, self.array(TURNED[1])
        shifted = p.binary("add", p.op("reshape", x, TURNED), p.constant(row))
        result = p.op("reshape", shifted, SHAPE)
        return [result], lambda a, _: [(a.reshape(TURNED) + row).reshape(SHAPE)]

    def update(self, x, y):
        op, shape = self.program.op, self.pick([SHAPE, TURNED])
        part = op("slice", y, [0, 0], [1, 3], strides=[1, 1])

        def expected(a, b):
            a = a.reshape(shape).copy()
            a[2, 1:4] = b[0, :3]
            return [a.reshape(SHAPE)]

        updated = op("update_slice", op("reshape", x, shape), part, [2, 1])
        return [op("reshape", updated, SHAPE)], expected

    def exchange(self, x, _):
        lines, name = self.program.lines, self.pick("ab")
        new = self.program.op("reshape", x, SHAPE, shape=tuple(SHAPE))
        old = Value(f"%v{len(lines)}", self.dtype, tuple(SHAPE))
        lines.append(f"{old.name} = lathe.read @{name} : {self.type}")
        lines.append(f"lathe.assign @{name} = {new.name} : {self.type}")

        def expected(a, _):
            before, self.state[name] = self.state[name], a
            return [before]

        return [old], expected

    def loop(self, x, y):
        p, bodies = self.program, []

        def body(counter, *carried):
            self.depth += 1
            results, run = self.block(carried)
            self.depth -= 1
            bodies.append(run)
            return [p.binary("add", counter, p.constant(1, "int32")), *results]

        def expected(*carried):
            for _ in range(self.trips):
                carried = bodies[0](carried)
            return carried

        inits = [p.constant(0, "int32"), x, y]
        _, *results = p.loop(inits, lambda i, *_: p.binary("less", i, self.count, "bool"), body)
        return results, expected

    def block(self, given):
        """Two values that a few steps make of `given`, and a function that does so in NumPy."""
        values, steps = list(given), []
        kinds = [self.arithmetic, self.shift_view, self.update] * 2 + [self.exchange]
        for _ in range(8 >> self.depth):
            places = self.pick([-1, -2]), self.pick(range(len(values)))
            step = self.pick(kinds + [self.loop] * (self.depth < 2))
            results, expected = step(*(values[place] for place in places))
            values += results
            steps.append((places, expected))
        ends = -1, self.pick(range(len(values)))

        def run(arrays):
            arrays = list(arrays)
            for places, expected in steps:
                arrays += expected(*(arrays[place] for place in places))
            return [arrays[end] for end in ends]

        return [values[end] for end in ends], run

    def save(self, folder):
        model = self.program.save(folder)
        variables = "".join(
            f'lathe.variable @{name} : {self.type} = dense<"0x{x.tobytes().hex()}"> : {self.type}\n'
            for name, x in self.initial.items()
        )
        model.write_text(model.read_text().replace("func.func", variables + "func.func"))
        return model


@pytest.mark.parametrize("seed", range(100))
def test_no_update_shows_through_another_tensor(tmp_path, seed):
    updates = Updates(seed)
    results, run = updates.block(updates.inputs)
    updates.program.output(results)
    file, _ = targets.convert(updates.save(tmp_path), "tflite", tmp_path)
    for xnnpack in (True, False):
        call, updates.state = litert.load(file, xnnpack=xnnpack), dict(updates.initial)
        for trips in (2, 0, 1):
            updates.trips = trips
            x, y = updates.array(*SHAPE), updates.array(*SHAPE)
            got = call({"arg0": x, "arg1": y, "arg2": np.array(trips, "int32")})
            np.testing.assert_array_equal([got["result0"], got["result1"]], run([x, y]))
