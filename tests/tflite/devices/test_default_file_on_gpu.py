"""A file for the CPU is right on the GPU accelerator too, which takes what it can of it."""

import jax
import keras
import numpy as np
import pytest
from ai_edge_litert.options import HardwareAccelerator
from harness import gpu, litert, old_runtimes, targets
from harness.compare import assert_outputs
from harness.programs import Program
from harness.values import floats, ints

# The shapes of an input and of a constant.
PAIRS = [
    ((5,), (5,)),
    ((), (5,)),
    ((5,), (1, 1)),
    ((5,), (3, 1)),
    ((3, 5), (5,)),
    ((3, 5), (3, 1)),
    ((3, 1), (5,)),
    ((3, 2, 5), (3, 1, 5)),
    ((3, 2, 5), (2, 5)),
    ((2, 5), (2, 3, 2, 5)),
    ((2, 3, 2, 5), (3, 1, 1)),
    ((1, 3, 2, 1), (5,)),
]


def check_file(file, inputs, want, old=old_runtimes.NAMES):
    beside_cpu = gpu.load(file, beside=HardwareAccelerator.CPU)
    # The second call shows that the first left the constants as they were.
    for run in [beside_cpu, litert.load(file), litert.load(file, xnnpack=False)] * 2:
        assert_outputs(run(inputs), want)
    for name in old:
        assert_outputs(old_runtimes.run(name, file, inputs), want)


def check(p, folder, *flags, **options):
    file, _ = targets.convert(model := p.save(folder), "tflite", folder, *flags)
    check_file(file, p.inputs, targets.load(model, "run", folder)(p.inputs), **options)
    return file


@pytest.mark.parametrize("make", [floats, ints])
def test_constants_of_any_rank_and_on_either_side(tmp_path, make):
    p = Program()
    for own, other in PAIRS:
        x, c = p.unary("neg", p.input(make(*own))), p.constant(make(*other, seed=1))
        p.output([p.binary("sub", c, x), p.binary("add", x, c), p.binary("mul", x, c)])
    check(p, tmp_path)


def test_single_numbers(tmp_path):
    p = Program()
    p.output(p.binary("add", p.input(ints(4)), p.constant(123456789, "int32")))
    p.output(p.binary("sub", p.constant(7, "int32"), p.input(ints(2, 4))))
    p.output(p.binary("pow", p.constant(3, "float32"), p.input(floats(2, 4))))
    check(p, tmp_path)


def test_constants_in_float16(tmp_path):
    p = Program()
    for shape in (2048,), (3, 700), (3, 2, 400):
        c = p.constant(floats(*shape, seed=1).astype("float16"), "float32")
        p.output(p.binary("sub", p.input(floats(*shape)), c))
    assert "DEQUANTIZE" in litert.operators(check(p, tmp_path, "--quantize", "float16"))


def test_conditions_of_fewer_axes(tmp_path):
    p = Program()
    for own, other in [((3, 5), (5,)), ((1, 2, 5), (2, 5)), ((2, 3, 2, 5), (3, 2, 1))]:
        x, y, mask = p.input(floats(*own)), p.input(floats(*own, seed=1)), floats(*other) > 0
        for condition in p.constant(mask), p.input(mask):
            p.output(p.op("select", condition, x, y, dtype="float32", rank=len(own)))
    check(p, tmp_path)


def test_a_condition_of_unknown_sizes(tmp_path):
    p = Program()
    x, mask = p.input(floats(2, 3, 4, 5), [2, 3]), p.input(floats(4, 5) > 0, [0, 1])
    p.output(p.op("select", mask, x, p.constant(-9, "float32"), dtype="float32", rank=4))
    p.check(tmp_path)


def test_the_usual_forms_take_no_further_operator(tmp_path):
    p = Program()
    for own, other in [
        ((6,), (6,)),
        ((3, 5), (5,)),
        ((1, 2, 5), (2, 5)),
        ((2, 3, 2, 5), (3, 1, 1)),
    ]:
        p.output(p.binary("add", p.input(floats(*own)), p.constant(floats(*other, seed=1))))
    assert len(litert.operators(check(p, tmp_path))) == 4


def test_a_dense_layer_on_a_vector(tmp_path):
    p = Program()
    p.output(p.op("dense", p.input(floats(8)), p.constant(floats(5, 8))))
    check(p, tmp_path)


@pytest.mark.parametrize("start", [1, 9, -1])
def test_updates_at_any_start(tmp_path, start):
    p = Program()
    for shape in (6,), (4, 6), (4, 5, 6), (1, 5, 6), (3, 4, 5, 6):
        for make in floats, ints:
            x, part = p.input(make(*shape)), p.input(make(*np.minimum(shape, 2), seed=1))
            p.output(p.op("update_slice", x, part, p.input(np.full(len(shape), start, "int32"))))
    check(p, tmp_path, "--verify", old=old_runtimes.NAMES[1:])


def check_jax(folder, function, *arguments):
    model = jax.jit(function)
    (source := folder / "model.mlir").write_text(model.lower(*arguments).as_text())
    file, _ = targets.convert(source, "tflite", folder)
    inputs = {f"arg{i}": np.asarray(x) for i, x in enumerate(arguments)}
    check_file(file, inputs, {"result0": np.asarray(model(*arguments))})
    return file


@pytest.mark.parametrize("shape", [(20,), (20, 8), (2, 20, 8), (1, 20, 4, 8)])
def test_a_loop_slices_at_a_computed_start(tmp_path, shape):
    def model(x, count):
        def window(i):
            return jax.lax.dynamic_slice_in_dim(x, i, 3, shape.index(20))

        return jax.lax.fori_loop(1, count, lambda i, h: jax.numpy.tanh(h + window(i)), window(0))

    check_jax(tmp_path, model, floats(*shape), np.int32(9))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(200, 1, 32), (211, 1, 400), (300, 3)])
def test_the_stack_of_a_scan_is_right_on_the_oldest_runtime_too(tmp_path, shape, reverse):
    xs, weights = floats(*shape), floats(shape[-1], shape[-1]) / shape[-1]

    def model(xs):
        def step(h, x):
            return (jax.numpy.tanh(h @ weights + x),) * 2

        return jax.lax.scan(step, xs[0], xs, reverse=reverse)[1]

    assert "WHILE" in litert.operators(check_jax(tmp_path, model, xs))


@pytest.mark.parametrize("layer", [keras.layers.LSTM, keras.layers.GRU])
def test_a_keras_layer_for_any_batch(tmp_path, layer):
    layers = [keras.Input((50, 16), name="x"), layer(32, return_sequences=True)]
    (model := keras.Sequential(layers)).export(tmp_path / "model", verbose=False)
    file, _ = targets.convert(tmp_path / "model", "tflite", tmp_path)
    check_file(file, {"x": (x := floats(1, 50, 16))}, {"output_0": np.asarray(model(x))})


def test_slices_of_any_batch_beside_a_loop(tmp_path):
    p = Program()
    for shape in (1, 6), (1, 5, 6), (1, 4, 5, 6):
        x, rest = p.input(floats(*shape), [0]), len(shape) - 1
        p.output(p.op("slice", x, [0] + [1] * rest, [-1] + [3] * rest, strides=[1] * len(shape)))
    bound = p.input(np.float32(9))
    p.output(
        p.loop(
            [p.input(np.float32(1))],
            lambda x: p.binary("less", x, bound, dtype="bool"),
            lambda x: [p.binary("add", x, x)],
        )
    )
    check(p, tmp_path)
