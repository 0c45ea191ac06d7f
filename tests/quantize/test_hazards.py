"""Models on which a method must not fire, or must say what it cost."""

import re

import numpy as np
import pytest
from harness import lathe_text, litert
from harness.command import lathe, refused
from harness.programs import Program


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def quantize(model, mode, *flags, **samples):
    np.savez(model.with_name("samples.npz"), **samples)
    words = "--quantize", mode, "--calibration", model.with_name("samples.npz"), *flags
    return lathe("convert", model, "-o", model.with_suffix(".tflite"), *words)


def told_in(summary):
    return float(re.search(r"error +result0 +([\d.]+)%", summary)[1]) / 100


def errors(model, mode, *flags, **samples):
    """The error on LiteRT against the float file, and the one that the summary gives."""
    summary = quantize(model, mode, *flags, **samples)
    lathe("convert", model, "-o", model.with_name("float.tflite"))
    inputs = [dict(zip(samples, row, strict=True)) for row in zip(*samples.values(), strict=True)]
    got, want = (
        np.float64([run(x)["result0"] for x in inputs])
        for run in map(litert.load, (model.with_suffix(".tflite"), model.with_name("float.tflite")))
    )
    return np.linalg.norm(got - want) / np.linalg.norm(want), told_in(summary)


def softmax_of(folder, scores, *examples):
    p = Program()
    p.output(p.op("softmax", scores(p, *map(p.input, examples)), axis=1))
    return p.save(folder)


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_a_selected_mask_stays_below_scores_that_are_all_negative(tmp_path, mode):
    def scores(p, x, kept):
        return p.op("select", kept, x, p.constant(-1e9, "float32"), dtype="float32")

    x, kept = normal(16, 8, 8) - 40, np.tile(np.tri(8, dtype=bool), (16, 1, 1))
    model = softmax_of(tmp_path, scores, x[0], kept[0])
    assert errors(model, mode, arg0=x, arg1=kept)[0] < 0.1


def test_a_large_constant_that_the_scores_make_up_for_is_no_mask(tmp_path):
    offsets = -np.linspace(5000, 6000, 8, dtype="float32")
    x = normal(16, 8, 8) * 3 - offsets
    model = softmax_of(tmp_path, lambda p, x: p.binary("add", x, p.constant(offsets)), x[0])
    assert errors(model, "int16", arg0=x)[0] < 0.2


@pytest.mark.parametrize("mode", ["int8", "int16"])
@pytest.mark.parametrize("mask", [-1e9, -1e30])
def test_a_mask_in_a_bias_does_not_swallow_the_scores(tmp_path, mode, mask):
    def scores(p, x):
        y = p.op("dense", x, p.constant(normal(8, 16) / 4))
        return p.binary("add", y, p.constant([0, mask] * 4, "float32"))

    x = normal(16, 8, 16)
    assert errors(softmax_of(tmp_path, scores, x[0]), mode, arg0=x)[0] < 0.04


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_a_mask_that_is_an_input_does_not_swallow_the_scores(tmp_path, mode):
    x, mask = normal(16, 8, 8), np.float32([np.where(np.tri(8), 0, -1e9)] * 16)
    model = softmax_of(tmp_path, lambda p, *both: p.binary("add", *both), x[0], mask[0])
    assert "in float" not in quantize(model, mode, "--io", mode, arg0=x, arg1=mask)
    real, told = errors(model, mode, arg0=x, arg1=mask)
    assert max(real, told) < 0.04


@pytest.fixture
def masked_row(tmp_path):
    mask = np.where(np.tri(8, k=-1), 0, -1e9).astype("float32")
    return softmax_of(tmp_path, lambda p, x: p.binary("add", x, p.constant(mask)), normal(8, 8))


@pytest.mark.parametrize("flags", [("int8",), ("int16",), ("int8", "--max-error", 0.002)])
@pytest.mark.parametrize("diagonal", [0, -1], ids=["unseen", "sampled"])
def test_a_row_that_is_masked_whole_comes_out_even(tmp_path, flags, diagonal):
    x, mask = normal(16, 8, 8) * 2, np.float32([np.where(np.tri(8, k=diagonal), 0, -1e9)] * 16)
    model = softmax_of(tmp_path, lambda p, *both: p.binary("add", *both), x[0], mask[0])
    quantize(model, *flags, arg0=x, arg1=mask)
    inputs = {"arg0": x[0], "arg1": np.full((8, 8), -1e9, "float32")}
    got = litert.load(model.with_suffix(".tflite"))(inputs)["result0"]
    np.testing.assert_allclose(got, 1 / 8, atol=0.01)


def test_the_summary_counts_what_a_smaller_mask_changes(masked_row):
    real, told = errors(masked_row, "int8", arg0=normal(16, 8, 8) * 3)
    assert told == pytest.approx(real, rel=0.1)


def test_a_budget_holds_against_the_mask_that_the_model_has(masked_row):
    assert errors(masked_row, "int8", "--max-error", 0.02, arg0=normal(16, 8, 8) * 3)[0] <= 0.02


ONE, ROW, SQUARE = "tensor<f32>", "tensor<1x16xf32>", "tensor<16x16xf32>"


def binary(name, function, x, y, result=None):
    """Each operand is a name and a type."""
    types = f"({x[1]}, {y[1]}) -> {result or x[1]}"
    return f'%{name} = lathe.binary "{function}" %{x[0]}, %{y[0]} : {types}'


def loop(folder, condition, body):
    """Carries the number %i, from 0, and the row %h, from the input. They become %j and %k."""
    return lathe_text.save(
        folder,
        f"""func.func @serving_default(%x: {ROW}) -> {ROW} {{
          %zero = lathe.constant dense<0.0> : {ONE}
          %one = lathe.constant dense<1.0> : {ONE}
          %r:2 = lathe.while(%zero, %x) : ({ONE}, {ROW}) -> ({ONE}, {ROW}) {{
          ^bb0(%i: {ONE}, %h: {ROW}):
            {condition}
            lathe.yield %go : tensor<i1>
          }} do {{
          ^bb0(%i: {ONE}, %h: {ROW}):
            {binary("j", "add", ("i", ONE), ("one", ONE))}
            {body}
            lathe.yield %j, %k : {ONE}, {ROW}
          }}
          return %r#1 : {ROW}
        }}""",
    )


def counting_to(count):
    return f"""%end = lathe.constant dense<{count}.0> : {ONE}
      {binary("go", "less", ("i", ONE), ("end", ONE), "tensor<i1>")}"""


def test_a_loop_that_counts_in_floats_ends(tmp_path):
    model = loop(tmp_path, counting_to(1000), f'%k = lathe.unary "abs" %h : ({ROW}) -> {ROW}')
    assert errors(model, "int8", arg0=normal(4, 1, 16))[0] < 0.02


def test_integer_ports_do_not_round_the_count_of_a_loop(tmp_path):
    model = loop(tmp_path, counting_to(1000), f'%k = lathe.unary "abs" %h : ({ROW}) -> {ROW}')
    np.save(tmp_path / "x.npy", normal(4, 1, 16))
    flags = "--quantize", "int8", "--io", "int8", "--calibration", tmp_path / "x.npy"
    assert "LESS" in refused("convert", model, "-o", tmp_path / "m.tflite", *flags)


def test_a_loop_that_runs_to_a_tolerance_ends(tmp_path):
    condition = f"""%small = lathe.constant dense<1.0e-4> : {ONE}
      %most = lathe.reduce "max" %h {{axes = array<i64: 0, 1>}} : ({ROW}) -> {ONE}
      {binary("go", "less", ("small", ONE), ("most", ONE), "tensor<i1>")}"""
    body = f"""%decay = lathe.constant dense<0.9> : {ONE}
      {binary("k", "mul", ("h", ROW), ("decay", ONE))}"""
    assert errors(loop(tmp_path, condition, body), "int8", arg0=normal(4, 1, 16))[0] < 0.02


def test_a_result_of_a_loop_keeps_the_range_that_its_next_step_would_saturate(tmp_path):
    body = f"""%t = lathe.unary "tanh" %h : ({ROW}) -> {ROW}
      %w = lathe.constant dense<"0x{(10 * np.eye(16, dtype="float32")).tobytes().hex()}"> : {SQUARE}
      %k = lathe.dense %t, %w : ({ROW}, {SQUARE}) -> {ROW}"""
    model = loop(tmp_path, counting_to(200), body)
    assert errors(model, "int8", arg0=np.sign(normal(4, 1, 16)))[0] < 0.03


def test_a_variable_counts_beyond_the_samples(tmp_path):
    model = lathe_text.save(
        tmp_path,
        f"""lathe.variable @count : {ONE} = dense<0.0> : {ONE}
        func.func @serving_default(%x: {ROW}) -> ({ONE}, {ROW}) {{
          %one = lathe.constant dense<1.0> : {ONE}
          %old = lathe.read @count : {ONE}
          {binary("new", "add", ("old", ONE), ("one", ONE))}
          lathe.assign @count = %new : {ONE}
          %y = lathe.unary "tanh" %x : ({ROW}) -> {ROW}
          return %new, %y : {ONE}, {ROW}
        }}""",
    )
    quantize(model, "int8", arg0=normal(8, 1, 16))
    run = litert.load(model.with_suffix(".tflite"))
    assert [run({"arg0": normal(1, 16)})["result0"] for _ in range(50)] == [*range(1, 51)]


def test_an_input_that_is_zero_in_all_samples_is_refused(tmp_path):
    p = Program()
    x, state = p.input(normal(1, 16)), p.input(normal(1, 16))
    p.output(p.binary("add", x, state))
    np.savez(tmp_path / "s.npz", arg0=normal(8, 1, 16), arg1=np.zeros((8, 1, 16)))
    words = "convert", p.save(tmp_path), "-o", tmp_path / "m.tflite", "--quantize=int8"
    words += "--calibration", tmp_path / "s.npz"
    assert "the input 'arg1' is zero in all samples" in refused(*words)
    lathe(*words, "--max-error", "inf")


def test_the_summary_counts_the_rounding_of_integer_ports(tmp_path):
    p, x = Program(), np.linspace(-1, 1, 4000, dtype="float32").reshape(4, 10, 100)
    p.output(p.op("transpose", p.input(x[0]), perm=[1, 0]))
    # Even values with a step of 2 / 255 have a relative error of 1 / 255.
    summary = quantize(p.save(tmp_path), "int8", "--io", "int8", arg0=x)
    assert told_in(summary) == pytest.approx(1 / 255, rel=0.1)


@pytest.mark.parametrize("mode", ["float16", "weights4"])
def test_layer_of_tiny_weights_is_as_exact_and_as_small_as_another(tmp_path, mode):
    results = []
    for scale in 1, 2.0**-30:
        p, x = Program(), normal(4, 1, 64) / scale
        weights, bias = p.constant(normal(64, 64) * scale), p.constant(normal(64))
        p.output(p.op("dense", p.input(x[0]), weights, bias))
        error = errors(p.save(tmp_path), mode, arg0=x)[0]
        results.append((error, (tmp_path / "model.tflite").stat().st_size))
    assert results[1][0] == pytest.approx(results[0][0], rel=0.1)
    assert results[1][1] < results[0][1] + 1000


def test_other_constant_that_float16_would_flush_stays_float32(tmp_path):
    p, x = Program(), normal(4, 64, 64) * 1e7
    p.output(p.binary("mul", p.input(x[0]), p.constant(normal(64, 64) * 1e-8)))
    assert errors(p.save(tmp_path), "float16", arg0=x)[0] < 1e-3


def test_verify_finds_other_levels_in_a_quantized_file(tmp_path):
    p = Program()
    p.output(p.unary("tanh", p.binary("sub", p.input(normal(4, 8)), p.input(normal(4, 8)))))
    model, samples = p.save(tmp_path), {"arg0": normal(8, 4, 8), "arg1": normal(8, 4, 8, seed=1)}
    assert "matches result0" in quantize(model, "int8", "--verify", **samples)
    wrong = "-o", tmp_path / "wrong.tflite", "--verify", "--passes", "test-break-subtraction"
    assert "differs result0" in refused("convert", model.with_suffix(".tflite"), *wrong)
    again = "--quantize", "int8", "--calibration", tmp_path / "samples.npz"
    assert "differs result0" in refused("convert", model, *wrong, *again)


def test_verify_tells_apart_scalars_that_have_the_same_levels(tmp_path):
    p = Program()
    product = p.binary("mul", p.input(np.float32(0)), p.input(np.float32(0)))
    p.output(p.binary("add", product, p.constant(1, "float32")))
    # A single sample lies at half of its int16 range, which is a tie between two levels.
    for a, b in normal(12, 2):
        assert "matches" in quantize(p.save(tmp_path), "int16", "--verify", arg0=a, arg1=b)
