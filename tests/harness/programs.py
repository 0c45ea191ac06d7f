"""Writes programs in the lathe dialect, and compares the targets with the interpreter on them."""

from dataclasses import dataclass

import numpy as np

from harness import suite, targets

ELEMENTS = {
    "bool": "i1",
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Value:
    """A size of None is unknown, or left to shape inference."""

    name: str
    dtype: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)

    @property
    def type(self):
        sizes = "".join(f"{'?' if size is None else size}x" for size in self.shape)
        return f"tensor<{sizes}{ELEMENTS[self.dtype]}>"


def attribute(name, value):
    if value is True:
        return name
    if isinstance(value, list | tuple):
        return f"{name} = array<i64{': ' if value else ''}{', '.join(map(str, value))}>"
    if isinstance(value, float):
        return f"{name} = 0x{np.float64(value).view('uint64'):016X} : f64"
    return f"{name} = {value}"


class Program:
    """One function with many results, so that one conversion tests many ops."""

    def __init__(self):
        self.arguments, self.inputs, self.lines, self.results = [], {}, [], []
        self.attributes = ""

    def input(self, array, unknown=()):
        array = np.asarray(array)
        shape = tuple(None if axis in unknown else size for axis, size in enumerate(array.shape))
        self.arguments.append(Value(f"%arg{len(self.arguments)}", array.dtype.name, shape))
        self.inputs[self.arguments[-1].name[1:]] = array
        return self.arguments[-1]

    def constant(self, array, dtype=None):
        array = np.asarray(array, dtype)
        value = Value(f"%v{len(self.lines)}", array.dtype.name, array.shape)
        is_listed = array.dtype == bool
        data = str(array.tolist()).lower() if is_listed else f'"0x{array.tobytes().hex()}"'
        data = data if array.size else ""
        self.lines.append(f"{value.name} = lathe.constant dense<{data}> : {value.type}")
        return value

    def op(self, head, *operands, dtype=None, rank=None, dtypes=None, shape=None, **attributes):
        """Lists become int32 constants. The result is like the first operand unless told.
        With `dtypes` there is a list of results."""
        operands = [self.constant(x, "int32") if isinstance(x, list) else x for x in operands]
        shape = shape or (None,) * (operands[0].rank if rank is None else rank)
        if head == "dequantize":
            shape = operands[0].shape
        wanted = dtypes or [dtype or operands[0].dtype]
        results = [Value(f"%v{len(self.lines)}_{i}", t, shape) for i, t in enumerate(wanted)]
        given = ", ".join(attribute(k, v) for k, v in attributes.items() if v is not False)
        self.lines.append(
            f"{names(results)} = lathe.{head} {names(operands)} {{{given}}}"
            f" : ({types(operands)}) -> ({types(results)})"
        )
        return results if dtypes else results[0]

    def unary(self, function, x, dtype=None):
        return self.op(f'unary "{function}"', x, dtype=dtype)

    def binary(self, function, x, y, dtype=None):
        return self.op(f'binary "{function}"', x, y, dtype=dtype, rank=max(x.rank, y.rank))

    def cast(self, x, dtype):
        return self.op(f'cast "{dtype}"', x, dtype=dtype)

    def loop(self, inits, condition, body):
        """`condition` and `body` are functions of the values, whose sizes are left to inference."""

        def values():
            stem = f"%v{len(self.lines)}"
            return [Value(f"{stem}_{i}", x.dtype, (None,) * x.rank) for i, x in enumerate(inits)]

        def region(function, end):
            arguments = values()
            self.lines.append(f"^bb0({', '.join(f'{x.name}: {x.type}' for x in arguments)}):")
            given = function(*arguments)
            self.lines.append(f"lathe.yield {names(given)} : {types(given)} {end}")

        results = values()
        signature = f"({types(inits)}) -> ({types(results)})"
        self.lines.append(f"{names(results)} = lathe.while({names(inits)}) : {signature} {{")
        region(lambda *arguments: [condition(*arguments)], "} do {")
        region(body, "}")
        return results

    def output(self, values):
        self.results += values if isinstance(values, list) else [values]

    def save(self, folder):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        lines = [
            f"module attributes {{{self.attributes}}} {{",
            f"func.func @serving_default({arguments}) -> ({types(self.results)}) {{",
            *self.lines,
            f"return {names(self.results)} : {types(self.results)}",
            "}}",
        ]
        (folder / "model.mlir").write_text("\n".join(lines))
        return folder / "model.mlir"

    def check(self, folder, also=(), flags=(), **options):
        """Gives the TFLite file. The options are those of `suite.check`."""
        model, options = self.save(folder), {"on": ["tflite"]} | options
        interpret = targets.load(model, "run", folder)
        calls = [(inputs, interpret(inputs)) for inputs in (self.inputs, *also)]
        is_wide = any(x.dtype in ("float64", "complex128") for x in self.arguments)
        if is_wide and "tflite" in options["on"]:
            flags = [*flags, "--allow-narrowing"]
        options |= {"origin": self.source_of, "has_unknown_sizes": self.has_unknown_sizes}
        suite.check(model, flags, calls, folder, **options)
        return targets.paths("tflite", folder)[0]

    def sweep(self, folder, home=("tflite",), but=(), **options):
        """Checks every target if all have ports of the inputs' types, and else those in `home`
        and ONNX, which has all but complex ones."""
        is_common = {x.dtype for x in self.arguments} <= {"bool", "int32", "float32"}
        is_real = not any("complex" in x.dtype for x in self.arguments)
        others = targets.every(self.has_unknown_sizes)[1:] if is_common else ["onnx"] * is_real
        on = [*home, *(target for target in others if target not in (*home, *but))]
        return self.check(folder, on=on, **options)

    @property
    def has_unknown_sizes(self):
        return any(None in x.shape for x in self.arguments)

    def source_of(self, output):
        name = self.results[int(output.removeprefix("result"))].name
        return next((x for x in self.lines if name in x.split(" = ")[0].split(", ")), name)


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)


def sample(dtype, *shape, seed=0):
    """Floats near 0, or integers: some small, some of any size, and the type's extremes."""
    rng = np.random.default_rng([seed, *shape])
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if kind in "fc":
        parts = rng.normal(size=(2, *shape))
        return np.asarray(parts[0] + 1j * parts[1] if kind == "c" else parts[0], dtype)
    limits = np.iinfo(dtype)
    large = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    small = np.asarray(rng.integers(-3, limits.bits + 3, shape)).astype(dtype)
    extreme = rng.choice(np.array([limits.min, limits.max, 0, 1], dtype), shape)
    middle = large >> np.asarray(rng.integers(0, limits.bits, shape)).astype(dtype)
    return np.asarray(np.choose(rng.integers(0, 4, shape), [large, small, extreme, middle]), dtype)
