"""An op refuses operands that it could not compute with, and is right at the edges."""

import numpy as np
import pytest
from harness import lathe_text
from harness.command import lathe, refused
from harness.lathe_text import Text, tensor

BIG, HUGE = 2**31 - 1, 2**63 - 1
WINDOW = {"strides": [1], "dilations": [1], "low": [0], "high": [0]}


def pooled(t, **changes):
    attributes = {"extent": [1], **WINDOW, **changes}
    return t.op("pool max", [t.input(1, "?", 1)], tensor(1, "?", 1), **attributes)


def late_constant(t):
    y = t.op("reshape", [t.input(4), lathe_text.Value("%late", "tensor<2xi32>")], tensor(2, 2))
    t.lines.append(
        '%late = "lathe.constant"() <{value = dense<2> : tensor<9xi32>}> : () -> tensor<2xi32>'
    )
    return y


def short_variable(t):
    t.before = "lathe.variable @v : tensor<?x?xf32> = dense<0.0> : tensor<2000000x2000000xf32>"
    return t.input()


REFUSED = {
    "a padding of": lambda t: pooled(t, low=[HUGE]),
    "a dilated window's size": lambda t: pooled(t, extent=[BIG], dilations=[BIG]),
    "a stride of": lambda t: t.op(
        "slice", [t.ones(4), t.ints(0), t.ints(-1)], tensor("?"), strides=[HUGE]
    ),
    "repeated -1 times": lambda t: t.op("tile", [t.input("?"), t.ints(-1)], tensor("?")),
    "a number of groups": lambda t: t.op(
        "conv", [t.input(1, 1, 4), t.input("?", 1, 4)], tensor(1, 1, "?"), groups=HUGE, **WINDOW
    ),
    "int8 has no levels": lambda t: t.op(
        "quantize", [t.input(), t.ones(), t.ones(of="i8")], tensor(of="i8"), min=0, max=128
    ),
    "does not fit in 32 bits": lambda t: t.op("concat", [t.input(BIG)] * 2, tensor("?"), axis=0),
    "has a value of type": late_constant,
    "over the limit": short_variable,
    "int32 scalar": lambda t: t.value("lathe.device_id : tensor<3xf32>", "tensor<3xf32>"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_operand_is_refused(tmp_path, words):
    assert words in refused("inspect", lathe_text.save(tmp_path, Text.of(REFUSED[words])))


def result_of(folder, build, *inputs):
    np.savez(folder / "in.npz", **{f"arg{index}": x for index, x in enumerate(inputs)})
    model = lathe_text.save(folder, Text.of(build))
    lathe("run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    return np.load(folder / "out.npz")["y"]


def test_result_that_turns_out_empty_costs_nothing_along_its_other_axes(tmp_path):
    def build(t):
        return t.op("tile", [t.input("?", "?"), t.ints(0, 2**30)], tensor("?", "?"))

    assert result_of(tmp_path, build, np.ones((512, 1), np.float32)).shape == (0, 2**30)


def test_each_nan_is_unique_and_both_zeros_are_one(tmp_path):
    def build(t):
        x = t.input(6)
        t.lines.append(
            f"%u:2 = lathe.unique {x.name} : ({x.type}) -> (tensor<?xf32>, tensor<6xi32>)"
        )
        return lathe_text.Value("%u#1", "tensor<6xi32>")

    x = np.float32([np.nan, 0, 2, np.nan, -0.0, 2])
    assert result_of(tmp_path, build, x).tolist() == [0, 1, 2, 3, 1, 2]


def test_low_rank_update_of_large_weights_is_folded(tmp_path):
    """The product alone is far larger than its factors."""
    rng = np.random.default_rng(0)
    w, a, b = (rng.random(shape, np.float32) for shape in [(4200, 4200), (4200, 2), (2, 4200)])
    np.savez(tmp_path / "model.weights.npz", w, a, b)

    def build(t):
        w_, a_, b_ = (
            t.value(f"lathe.constant #lathe.weights<{i}> of {tensor(*x.shape)}", tensor(*x.shape))
            for i, x in enumerate([w, a, b])
        )
        return t.op('binary "add"', [w_, t.op("matmul", [a_, b_], w_.type)], w_.type)

    model, out = lathe_text.save(tmp_path, Text.of(build)), tmp_path / "out.mlir"
    lathe("convert", model, "--to", "mlir", "-o", out)
    (merged,) = np.load(tmp_path / "out.weights.npz").values()
    np.testing.assert_allclose(merged[::97], w[::97] + a[::97] @ b, rtol=1e-6)


@pytest.mark.parametrize(
    "flags", ["--input x:0=2x3", "--output y:0", "--input x=2x3 --constant x:0=1"]
)
def test_names_may_end_as_tensors_do(tmp_path, flags):
    def written(words):
        lathe("convert", lathe_text.save(tmp_path), "-o", tmp_path / "m.tflite", *words.split())
        return (tmp_path / "m.tflite").read_bytes()

    assert written(flags) == written(flags.replace(":0", ""))
