"""A file for the CPU is right on the GPU accelerator too, which takes what it can of it."""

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


def check(p, folder, *flags):
    file, _ = targets.convert(model := p.save(folder), "tflite", folder, *flags)
    want = targets.load(model, "run", folder)(p.inputs)
    beside_cpu = gpu.load(file, beside=HardwareAccelerator.CPU)
    # The second call shows that the first left the constants as they were.
    for run in [beside_cpu, litert.load(file), litert.load(file, xnnpack=False)] * 2:
        assert_outputs(run(p.inputs), want)
    for name in old_runtimes.NAMES:
        assert_outputs(old_runtimes.run(name, file, p.inputs), want)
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
