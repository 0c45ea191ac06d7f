"""StableHLO's quantized types, against its specification's arithmetic in NumPy."""

import dataclasses

import numpy as np
import pytest
from harness import litert, targets
from harness.command import refused
from harness.hlo_encodings import artifact, saved
from harness.values import normal
from jax import lax

RANDOM = np.random.default_rng(0)


@dataclasses.dataclass
class Grid:
    """With several scales, they lie along the last axis."""

    scale: float | list[float]
    zero: int = 0
    storage: str = "i8"
    low: int = -128
    high: int = 127

    def type(self, *shape):
        scales = [f"{float(np.float32(scale))!r}:{self.zero}" for scale in np.ravel(self.scale)]
        axis = f":{len(shape) - 1}, {{{', '.join(scales)}}}" if np.ndim(self.scale) else ""
        grid = f"{self.storage}<{self.low}:{self.high}>:f32{axis or ', ' + scales[0]}"
        return tensor(*shape, element=f"!quant.uniform<{grid}>")

    def levels(self, x):
        return np.clip(np.rint(x / np.float32(self.scale) + self.zero), self.low, self.high)

    def real(self, levels):
        return np.float32((levels - np.float32(self.zero)) * np.float32(self.scale))

    def round(self, x):
        return self.real(self.levels(x))

    def constant(self, levels):
        value = f"dense<{levels.tolist()}> : {tensor(*levels.shape, element=self.storage)}"
        return f"stablehlo.constant() {{value = {value}}} : () -> {self.type(*levels.shape)}"


def tensor(*shape, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def module(folder, argument, result, body, suffix=".mlir"):
    head = f'func.func @main(%x: {argument} loc("x")) -> {result}'
    text = f"module {{ {head} {{\n{body}\nreturn %y : {result}\n}} }}"
    return saved(folder / f"m{suffix}", text if suffix == ".mlir" else artifact(text, "1.8.0"))


def outputs(source, x, on=("run", "tflite", "onnx", "stablehlo", "ncnn")):
    for target in on:
        (y,) = targets.load(source, target, source.parent)({"x": x}).values()
        yield np.float32(y)


def assert_within_a_step(got, want):
    assert np.abs(got - want).max() <= 1
    assert (got == want).mean() > 0.9


@pytest.mark.parametrize("suffix", [".mlir", ".mlirbc"])
@pytest.mark.parametrize(
    "grid",
    [
        Grid(0.013, -20),
        Grid(0.02, 130, "u8", 0, 255),
        Grid([0.01, 0.1, 0.3], 3, low=-127),
        Grid(0.3, 1, "i4", -8, 7),
        Grid(0.3, 7, "u4", 0, 15),
        Grid(1e-4, 5, "i16", -32768, 32767),
    ],
    ids=lambda grid: f"{grid.storage}-{np.size(grid.scale)}",
)
def test_tensors_round_to_their_grid(tmp_path, grid, suffix):
    real, levels = tensor(20, 3), grid.type(20, 3)
    body = f"""%q = stablehlo.uniform_quantize %x : ({real}) -> {levels}
               %y = stablehlo.uniform_dequantize %q : ({levels}) -> {real}"""
    x = normal(20, 3) * 2
    for got in outputs(module(tmp_path, real, real, body, suffix), x):
        np.testing.assert_allclose(got, grid.round(x), atol=1e-6)


def test_halves_of_a_constant_go_to_the_even_level(tmp_path):
    real, levels = tensor(4), Grid(1.0, 1).type(4)
    body = f"""%c = stablehlo.constant dense<[0.5, 1.5, 2.5, -0.5]> : {real}
               %q = stablehlo.uniform_quantize %c : ({real}) -> {levels}
               %d = stablehlo.uniform_dequantize %q : ({levels}) -> {real}
               %y = stablehlo.add %x, %d : {real}"""
    (got,) = outputs(module(tmp_path, real, real, body), np.zeros(4, "float32"), ["run"])
    assert got.tolist() == [1, 1, 3, -1]


def test_halves_go_to_the_even_level_outside_of_integer_networks(tmp_path):
    fine, coarse = Grid(0.5, 1), Grid(1.0, 2)
    real = tensor(40)
    body = f"""%q = stablehlo.uniform_quantize %x : ({real}) -> {fine.type(40)}
               %y = stablehlo.uniform_quantize %q : ({fine.type(40)}) -> {coarse.type(40)}"""
    x = np.arange(-20, 20, dtype="float32") / 4
    for got in outputs(module(tmp_path, real, coarse.type(40), body), x):
        np.testing.assert_array_equal(got, coarse.levels(fine.round(x)))


@pytest.mark.parametrize("step", [0.5, 0.1])
def test_halves_of_the_input_of_an_integer_network_go_to_the_even_level(tmp_path, step):
    grid, real = Grid(step, 2), tensor(1, 8)
    body = f"""%w = {Grid(1.0).constant(np.eye(8, dtype=int))}
        %q = stablehlo.uniform_quantize %x : ({real}) -> {grid.type(1, 8)}
        %y = stablehlo.dot_general %q, %w, contracting_dims = [1] x [0]
            : ({grid.type(1, 8)}, {Grid(1.0).type(8, 8)}) -> {grid.type(1, 8)}"""
    x = np.float32([np.arange(-4, 4) + 0.5]) * np.float32(step)
    for got in outputs(module(tmp_path, real, grid.type(1, 8), body), x):
        np.testing.assert_array_equal(got, grid.levels(x))


def test_halves_go_to_the_even_level_in_a_network_of_powers_of_two(tmp_path):
    given, wanted, weights = Grid(0.5, 1), Grid(0.25, -3), RANDOM.integers(-3, 4, (8, 16))
    out = wanted.type(5, 16)
    body = f"""%w = {Grid(0.25).constant(weights)}
        %p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
            : ({given.type(5, 8)}, {Grid(0.25).type(8, 16)}) -> {out}
        %y = stablehlo.multiply %p, %p : {out}"""
    x = RANDOM.integers(-3, 4, (5, 8), "int8")
    want = wanted.levels(wanted.round(given.real(x) @ weights / 4) ** 2)
    for got in outputs(module(tmp_path, given.type(5, 8), out, body), x):
        np.testing.assert_array_equal(got, want)


CONVOLUTION = """stablehlo.convolution(%x, %w)
    dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"""
LAYERS = {
    "FULLY_CONNECTED": (
        "stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]",
        ((5, 64), (64, 32)),
        np.matmul,
    ),
    "CONV_2D": (
        CONVOLUTION,
        ((1, 6, 6, 8), (3, 3, 8, 32)),
        lambda x, w: lax.conv_general_dilated(
            x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        ),
    ),
}
WEIGHTS = Grid(np.linspace(1e-3, 2e-3, 32).tolist(), low=-127)


@pytest.mark.parametrize("suffix", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("builtin", LAYERS)
def test_a_layer_with_32_bit_sums_and_a_bias_is_one_integer_kernel(tmp_path, builtin, suffix):
    op, (shape, weights_shape), product = LAYERS[builtin]
    given, wanted, out = Grid(0.02, -5), Grid(0.03, -100), (*shape[:-1], 32)
    sums = Grid(np.float32(0.02) * np.float32(WEIGHTS.scale), 0, "i32", -(2**31), 2**31 - 1)
    weights, bias = RANDOM.integers(-127, 128, weights_shape), RANDOM.integers(-9999, 9999, 32)
    wide = sums.type(*out)
    body = f"""%w = {WEIGHTS.constant(weights)}
        %b = {sums.constant(bias)}
        %p = {op} : ({given.type(*shape)}, {WEIGHTS.type(*weights_shape)}) -> {wide}
        %c = stablehlo.broadcast_in_dim %b, dims = [{len(out) - 1}] : ({sums.type(32)}) -> {wide}
        %s = stablehlo.add %p, %c : {wide}
        %y = stablehlo.uniform_quantize %s : ({wide}) -> {wanted.type(*out)}"""
    source = module(tmp_path, given.type(*shape), wanted.type(*out), body, suffix)
    x = RANDOM.integers(-128, 128, shape, "int8")
    want = wanted.levels(
        sums.round(product(given.real(x), WEIGHTS.real(weights))) + sums.real(bias)
    )
    for got in outputs(source, x):
        assert_within_a_step(got, want)
    assert litert.operators(targets.paths("tflite", tmp_path)[0]) == [builtin]


@pytest.mark.parametrize("builtin", LAYERS)
def test_a_hybrid_layer_computes_in_floats_and_stores_bytes(tmp_path, builtin):
    op, (shape, weights_shape), product = LAYERS[builtin]
    weights, out = RANDOM.integers(-127, 128, weights_shape), tensor(*shape[:-1], 32)
    body = f"""%w = {WEIGHTS.constant(weights)}
               %y = {op} : ({tensor(*shape)}, {WEIGHTS.type(*weights_shape)}) -> {out}"""
    x = normal(*shape)
    for got in outputs(module(tmp_path, tensor(*shape), out, body), x):
        np.testing.assert_allclose(got, product(x, WEIGHTS.real(weights)), atol=1e-4)
    assert targets.paths("tflite", tmp_path)[0].stat().st_size < 2 * weights.size


def test_other_ops_work_on_the_real_values(tmp_path):
    a, b, c = Grid(0.021, 3), Grid(0.047, -9), Grid(1 / 256, -128)
    first, second, scalar = a.type(8, 6), b.type(8, 6), b.type()
    body = f"""%k = {b.constant(np.arange(48).reshape(8, 6))}
        %s = stablehlo.add %x, %k : ({first}, {second}) -> {second}
        %m = stablehlo.multiply %s, %x : ({second}, {first}) -> {second}
        %t = stablehlo.transpose %m, dims = [1, 0] : ({second}) -> {b.type(6, 8)}
        %l = {b.constant(np.array(-128))}
        %r = stablehlo.reduce(%t init: %l) applies stablehlo.maximum across dimensions = [0]
            : ({b.type(6, 8)}, {scalar}) -> {b.type(8)}
        %y = stablehlo.logistic %r : ({b.type(8)}) -> {c.type(8)}"""
    x = RANDOM.integers(-60, 60, (8, 6), "int8")
    total = b.round(a.real(x) + b.real(np.arange(48).reshape(8, 6)))
    want = c.levels(1 / (1 + np.exp(-b.round(total * a.real(x)).max(1))))
    for got in outputs(module(tmp_path, first, c.type(8), body), x):
        np.testing.assert_allclose(got, want, atol=1)
    assert "DEQUANTIZE" not in litert.operators(targets.paths("tflite", tmp_path)[0])


def test_scales_must_fit_their_axis(tmp_path):
    levels = Grid([0.1, 0.2]).type(3)
    body = f"%y = stablehlo.uniform_dequantize %x : ({levels}) -> {tensor(3)}"
    source = module(tmp_path, levels, tensor(3), body)
    assert "number of its scales" in refused("convert", source, "-o", tmp_path / "m.tflite")
