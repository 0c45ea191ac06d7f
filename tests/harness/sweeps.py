"""What the writers' sweeps over the lathe dialect draw from."""

import re

import numpy as np

from harness.command import ROOT

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["bool", *INTEGERS, "float16", "float32", "float64"]
TYPES = [*REALS, "complex64", "complex128"]

KINDS = {
    "kBool": "b",
    "kInteger": "iu",
    "kFloat": "f",
    "kComplex": "c",
    "kOrdered": "biuf",
    "kNumber": "iufc",
    "kAny": "biufc",
}
ROWS = re.findall(
    r"^LATHE_(\w+)\(\w+, +(\w+), +([\w |]+),",
    (ROOT / "src/ir/ops/Functions.def").read_text(),
    re.MULTILINE,
)


def functions(arity, dtype):
    """The names of the "UNARY" or "BINARY" functions that take `dtype`."""
    kind = np.dtype(dtype).kind
    for row_arity, name, classes in ROWS:
        if row_arity == arity and any(kind in KINDS[c] for c in classes.split(" | ")):
            yield name


def result_type(function, dtype):
    if function.startswith(("is", "equal", "notEqual", "less", "greater")):
        return "bool"
    if function == "makeComplex":
        return np.result_type(dtype, "complex64").name
    return np.zeros(0, dtype).real.dtype.name if function in ("abs", "real", "imag") else dtype


def combiners(dtype):
    kind = np.dtype(dtype).kind
    return (["sum", "prod"] if kind != "b" else []) + (["max", "min"] if kind != "c" else [])


def window(rng, rank):
    """An extent, and attributes with no padding, SAME's, or any."""
    extent = rng.integers(1, 5, rank)
    strides = rng.integers(1, 4, rank)
    dilations = rng.integers(1, 3, rank) if rng.random() < 0.3 else np.ones(rank, int)
    total = np.maximum((extent - 1) * dilations + 1 - rng.integers(1, strides + 1), 0)
    low, high = [
        (0 * total,) * 2,
        (total // 2, total - total // 2),
        rng.integers(0, extent, (2, rank)),
    ][rng.integers(3)]
    lists = {"strides": strides, "dilations": dilations, "low": low, "high": high}
    return extent.tolist(), {name: values.tolist() for name, values in lists.items()}
