"""Values and sizes at the edge of what ncnn's layers and files hold."""

import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, lathe_text, ncnn, targets
from harness.command import refused, within_bounds
from harness.compare import assert_close
from harness.programs import Program, sample
from harness.tf_models import name_inputs, save_graph, trace


@pytest.mark.parametrize("exponent", [0.01, 0.1, 0.3])
def test_a_high_root_of_zero_is_zero(tmp_path, exponent):
    p, x = Program(), np.float32([0, 1e-6, 0.5, 3])
    p.output(p.binary("pow", p.input(x), p.constant(exponent, "float32")))
    run = targets.load(p.save(tmp_path), "ncnn", tmp_path)
    assert_close(run(p.inputs)["result0"], x ** np.float32(exponent))


def test_a_large_constant_of_one_value_is_repeated_by_a_layer(tmp_path):
    p = Program()
    ones = p.op("broadcast", p.constant(1, "float32"), [40, 50], rank=2)
    p.output(p.op("concat", p.input(sample("float32", 1, 50)), ones, axis=0))
    run = targets.load(p.save(tmp_path), "ncnn", tmp_path)
    assert_close(run(p.inputs)["result0"], np.vstack([p.inputs["arg0"], np.ones((40, 50), "f")]))


def placeholder(p, *shape, dtype="float32"):
    return p.input(np.broadcast_to(np.zeros((), dtype), shape))


def empty_table(p):
    table = p.constant(np.zeros((0, 4), "float32"))
    return p.op("gather", table, placeholder(p, 2, dtype="int32"), rank=2, axis=0, batchAxes=0)


def vast_gather(p):
    x, ids = placeholder(p, 2**31 - 1), placeholder(p, 2**20, 2**20, dtype="int32")
    return p.op("gather", x, ids, rank=2, axis=0, batchAxes=0)


def vast_range(p):
    numbers = p.cast(p.op("iota", [2**28]), "float32")
    return p.binary("add", placeholder(p, 2**28), numbers)


def nan_epsilon(p):
    return p.op("norm", placeholder(p, 2, 4), axes=[1], epsilon=float("nan"), centered=True)


REFUSALS = {
    empty_table: "ncnn has no empty blobs",
    vast_gather: "fewer than 2^31 elements",
    vast_range: "too large to be stored",
    nan_epsilon: "NaN",
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_no_layer_holds_is_refused(tmp_path, case):
    p = Program()
    p.output(case(p))
    done = within_bounds("convert", p.save(tmp_path), "-o", tmp_path / "m.param", gibibytes=1)
    assert done.returncode == 1
    assert REFUSALS[case] in done.stderr


def test_a_custom_op_cannot_pass_for_a_recurrent_layer(tmp_path):
    row = "tensor<1x2xf32>"
    text = f"""func.func @serving_default(%x: {row}) -> {row} {{
      %y = lathe.custom "LSTM"(%x) {{options = []}} : ({row}) -> {row}
      return %y : {row}
    }}"""
    done = within_bounds("convert", lathe_text.save(tmp_path, text), "-o", tmp_path / "m.param")
    assert "1 operation has no ncnn form\n  LSTM" in done.stderr


@pytest.mark.parametrize(
    ("function", "large"),
    [
        (lambda x: x + 1 > 0, 2**31 - 1),
        (lambda x: 1 - x, -(2**31)),
        (lambda x: jnp.abs(x), -(2**31)),
        (lambda x: x * x, 2**16),
        (lambda x: jnp.asarray([1.0, 2, 3]).at[x * 2**16].get(mode="clip"), 2**16),
        (lambda x: x.sum(), 2**30),
    ],
)
def test_an_overflow_gives_nan(tmp_path, function, large):
    jitted = jax_models.jit(lambda x: (function(x).astype("float32"), x.astype("float32")))
    x = np.int32([0, 3, 1000])
    file, report = targets.convert(jax_models.save(jitted, [x], tmp_path), "ncnn", tmp_path)
    for _, run, _ in ncnn.ways(file, report):
        assert_close(run({"xs[0]": x})["y0"], jitted(x)["y0"])
        got = run({"xs[0]": np.int32([0, large, large])})
        assert np.isnan(got["y0"]).all()
        assert got["y1"].tolist() == [0, np.float32(large), np.float32(large)]


def test_a_bool_that_an_overflow_would_change_is_refused(tmp_path):
    model = jax_models.save(jax_models.jit(lambda x: x + 1 > 0), [np.int32([1])], tmp_path)
    assert "may overflow" in refused("convert", model, "-o", tmp_path / "m.param")
    targets.convert(model, "ncnn", tmp_path, "--allow-narrowing")


def test_thousands_of_small_ops_are_laid_out_in_seconds(tmp_path):
    """Each of the unrolled rotations offers the layout solver moves that reach all the others."""
    inputs = name_inputs([sample("float32", 2, 2)])
    graph = trace(lambda a: tf.linalg.svd(a, compute_uv=False), inputs)
    model, flags = save_graph(graph, tmp_path)
    done = within_bounds("convert", model, *flags, "-o", tmp_path / "m.param", seconds=6)
    assert done.returncode == 0, done.stderr
