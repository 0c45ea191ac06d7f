"""Models over a whole sequence, fed in steps to real runtimes, against JAX."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe, refused
from harness.compare import assert_close
from harness.quantized import relative_error
from harness.values import floats, weight
from jax import lax

T, WIDTH = 24, 8
X = floats(2, T, WIDTH)
STREAM = "--stream", "x:1"


def saved(function, folder, *inputs):
    inputs = inputs or (X,)
    named = (lambda x: {"y": function(x)}, lambda x, z: {"y": function(x, z)})[len(inputs) - 1]
    exported = jax.export.export(jax.jit(named))(*inputs)
    (folder / "whole.mlir").write_text(exported.mlir_module())
    return folder / "whole.mlir"


def conv(x, size, pads, stride=1, dilation=1):
    layout = "NWC", "WIO", "NWC"
    filters = weight(size, x.shape[-1], WIDTH, seed=size)
    return lax.conv_general_dilated(x, filters, [stride], [pads], None, [dilation], layout)


def attention(x, mask=lambda scores, age: jnp.where(age >= 0, scores, -1e9), source=None):
    source = x if source is None else source
    q = (x @ weight(WIDTH, WIDTH)).reshape(*x.shape[:2], 4, 2)
    k, v = (jnp.repeat(one.reshape(*one.shape[:2], 2, 2), 2, 2) for one in jnp.split(source, 2, -1))
    age = jnp.arange(x.shape[1])[:, None] - jnp.arange(source.shape[1])
    shares = jax.nn.softmax(mask(jnp.einsum("bqhd,bkhd->bhqk", q, k), age))
    return jnp.einsum("bhqk,bkhd->bqhd", shares, v).reshape(x.shape)


def windowed(x):
    return attention(x, lambda scores, age: scores + jnp.where((age >= 0) & (age < 5), 0, -jnp.inf))


def recurrent(x):
    def step(state, row):
        state = jnp.tanh(state @ weight(WIDTH, WIDTH) + row)
        return state, state

    last, rows = lax.scan(step, jnp.ones_like(x[:, 0]), x.swapaxes(0, 1))
    return last, rows.swapaxes(0, 1)


def pooled(x, start, combine):
    return lax.reduce_window(x, start, combine, (1, 3, 1), (1, 1, 1), [(0, 0), (2, 0), (0, 0)])


def spread(x):
    return lax.conv_transpose(x, weight(5, WIDTH, 3), [2], [(4, 1)])


# Each has the fewest rows that a step may bring.
CAUSAL = {
    "convolutions": (1, lambda x: x + conv(jnp.tanh(conv(x, 3, (2, 0))), 2, (4, 0), dilation=4)),
    "padded_and_cut": (1, lambda x: conv(x, 4, (3, 3))[:, :T]),
    "padding_goes_through_layers": (
        1,
        lambda x: conv(jnp.cos(jnp.pad(x, [(0, 0), (2, 0), (0, 0)])), 3, (0, 0)),
    ),
    "valid_and_then_padded": (1, lambda x: conv(conv(x, 3, (0, 0)), 2, (3, 0))),
    "shift": (1, lambda x: x - jnp.concatenate([jnp.ones_like(x[:, :1]), x[:, :-1]], 1)),
    "stride": (2, lambda x: attention(conv(x, 3, (1, 1), stride=2))),
    "stacked_frames": (3, lambda x: jnp.cumsum(x.reshape(2, T // 3, -1), 1)),
    "upsampling": (1, lambda x: spread(jnp.repeat(x, 2, 1))),
    "pools": (1, lambda x: pooled(x, -jnp.inf, lax.max) + pooled(x, 0.0, lax.add)),
    "running_mean": (1, lambda x: jnp.cumsum(x, 1) / jnp.arange(1, T + 1)[:, None]),
    "rows_merged_with_the_batch": (
        1,
        lambda x: (x.reshape(-1, WIDTH) * weight(2 * T, 1)).reshape(x.shape),
    ),
    "recurrence": (1, lambda x: recurrent(x)[1]),
    "attention": (1, lambda x: attention(attention(x + weight(T, WIDTH)))),
    "window": (1, lambda x: windowed(windowed(x))),
    "capped_and_biased": (
        1,
        lambda x: attention(x, lambda s, age: jnp.where(age < 0, -1e30, jnp.tanh(s) - age / 4)),
    ),
    "mask_with_holes": (
        1,
        lambda x: attention(x, lambda s, age: jnp.where((age >= 0) & (age % 3 != 1), s, -1e9)),
    ),
    "scores_that_are_nan_where_hidden": (
        1,
        lambda x: attention(x, lambda s, age: jnp.where(age < 0, -1e9, s - jnp.sqrt(age))),
    ),
    "scores_over_keys": (
        1,
        lambda x: (
            jnp.tril(x @ x.mT / (1 + x[:, None, :, 0] ** 2 - jnp.cos(x[:, None, :, 1]))) @ x / T
        ),
    ),
    "mask_merged_with_a_term_of_each_key": (
        1,
        lambda x: attention(x, lambda s, age: s + ((age < 0) * -1e9 + x[:, None, None, :, 0])),
    ),
    "attention_cut_short": (1, lambda x: jnp.pad(attention(x[:, :-1]), [(0, 0), (1, 0), (0, 0)])),
    "attention_after_a_shift": (
        1,
        lambda x: attention(jnp.pad(x, [(0, 0), (1, 0), (0, 0)])[:, :T]),
    ),
    "linear_attention": (1, lambda x: jnp.tril(x @ x.mT) @ x / T),
}


def fed(run, x, rows, **others):
    return [
        run({"x": x[:, at : at + rows].copy(), **others})["y"] for at in range(0, x.shape[1], rows)
    ]


@pytest.mark.parametrize("name", CAUSAL)
def test_steps_give_the_whole_sequence(tmp_path, name):
    rows, function = CAUSAL[name]
    model, file, wanted = saved(function, tmp_path), tmp_path / "m.tflite", np.array(function(X))
    steps = "--steps", f"{rows},6", "--prompt-steps", "12"
    lathe("convert", model, *STREAM, *steps, "-o", file, "--verify")
    runtime = litert.interpreter(file)
    call = {key: runtime.get_signature_runner(key) for key in runtime.get_signature_list()}
    for sizes in [6, *[rows] * (12 // rows), 6], [12, 6, *[rows] * (6 // rows)]:
        call["reset"]()
        parts = np.split(X, list(itertools.accumulate(sizes))[:-1], 1)
        if sizes[0] == 12:
            assert call["prompt_12"](x=parts.pop(0).copy())["rows"] == 12
        got = np.hstack([call[f"step_{part.shape[1]}"](x=part.copy())["y"] for part in parts])
        assert_close(got, wanted[:, -got.shape[1] :])
    for target, count in ("onnx", rows), ("stablehlo", 6):
        run = targets.load(model, target, tmp_path, *STREAM, "--steps", count)
        assert_close(np.hstack(fed(run, X, count)), wanted)


@pytest.mark.parametrize("name", ["convolutions", "recurrence", "attention"])
def test_ncnn(tmp_path, name):
    function = CAUSAL[name][1]
    run = targets.load(saved(function, tmp_path, X[:1]), "ncnn", tmp_path, *STREAM)
    assert_close(np.hstack(fed(run, X[:1], 1)), np.array(function(X[:1])))


def on_litert(model, folder, *flags):
    file, report = targets.convert(model, "tflite", folder, *STREAM, *flags)
    return litert.load(file, signature=report["signatures"][0]["key"]), report


@pytest.mark.parametrize("function", [CAUSAL["convolutions"][1], CAUSAL["recurrence"][1], windowed])
def test_what_forgets_may_run_on(tmp_path, function):
    longer = floats(2, 3 * T, WIDTH)
    run, _ = on_litert(saved(function, tmp_path), tmp_path, "--steps", "4")
    assert_close(np.hstack(fed(run, longer, 4)), np.array(function(longer)))


def test_a_full_cache_gives_no_numbers(tmp_path):
    run, report = on_litert(saved(attention, tmp_path), tmp_path)
    rows = np.hstack(fed(run, floats(2, T + 2, WIDTH), 1))
    assert report["room"] == T
    assert np.isfinite(rows[:, :T]).all()
    assert np.isnan(rows[:, T:]).all()


def test_windows_over_the_whole_sequence_end_with_it(tmp_path):
    def by_doubling(x):
        for span in 1, 2, 4, 8, 16:
            x += jnp.pad(x, [(0, 0), (span, 0), (0, 0)])[:, :T]
        return x

    assert on_litert(saved(by_doubling, tmp_path), tmp_path)[1]["room"] == T


def test_a_long_cache_is_read_as_far_as_it_is_filled(tmp_path):
    x = floats(1, 200, WIDTH)
    shape = jax.export.symbolic_shape(f"1, n, {WIDTH}")
    model = saved(attention, tmp_path, jax.ShapeDtypeStruct(shape, x.dtype))
    assert "--room" in refused("convert", model, *STREAM, "-o", tmp_path / "m.tflite")
    for target in "tflite", "onnx":
        file, report = targets.convert(
            model, target, tmp_path, *STREAM, "--room", 200, "--steps", 5
        )
        chosen = {"signature": "step_5"} if target == "tflite" else {}
        run = targets.runtime(target).load(file, report, **chosen)
        assert_close(np.hstack(fed(run, x, 5)), np.array(attention(x)))


def test_what_has_no_rows_is_computed_once(tmp_path):
    def function(x, z):
        return attention(attention(x), lambda scores, _: scores, jnp.tanh(z @ weight(3, WIDTH)))

    z = floats(2, 7, 3)
    run, _ = on_litert(saved(function, tmp_path, X, z), tmp_path)
    got = fed(run, X[:, :1], 1, z=z) + fed(run, X[:, 1:], 1, z=z * np.nan)
    assert_close(np.hstack(got), np.array(function(X, z)))


SUMMARIES = {
    "mean": lambda x: jnp.tanh(conv(x, 5, (0, 0), stride=2)).mean(1),
    "flattened": lambda x: conv(x, 3, (0, 0)).mT.reshape(2, -1) @ weight(WIDTH * (T - 2), 3),
    "last_row": lambda x: conv(x, 3, (0, 0))[:, -1],
    "last_state": lambda x: recurrent(conv(x, 3, (0, 0)))[0],
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_summary_is_right_once_all_rows_are_fed(tmp_path, name):
    run, _ = on_litert(saved(SUMMARIES[name], tmp_path), tmp_path, "--steps", "2", "--verify")
    assert_close(fed(run, X, 2)[-1], np.array(SUMMARIES[name](X)))
    if name != "last_state":
        assert_close(fed(run, X[:, :6], 2)[-1], np.array(SUMMARIES[name](np.roll(X, -6, 1))))


@pytest.mark.parametrize("name", ["convolutions", "attention", "recurrence"])
def test_integer_layers_stream(tmp_path, name):
    function = CAUSAL[name][1]
    np.savez(tmp_path / "samples.npz", x=np.stack([floats(*X.shape, seed=i) for i in range(8)]))
    flags = "--quantize", "int8", "--calibration", tmp_path / "samples.npz", "--verify"
    run, report = on_litert(saved(function, tmp_path), tmp_path, *flags)
    error = relative_error(np.hstack(fed(run, X, 1)), np.array(function(X)))
    assert error < 2 * report["outputs"][0]["error"] + 0.01
    if name == "convolutions":
        assert report.get("float_ops", []) == []


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: conv(x, 3, (1, 1)), "conv"),
        (lambda x: x - x.mean(1, keepdims=True), "reduce"),
        (lambda x: x[:, ::-1], "reverse"),
        (lambda x: x[:, 1:] - x[:, :-1], "slice"),
        (lambda x: jax.nn.softmax(x, 1), "softmax"),
        (lambda x: (x.mT @ weight(T, T)).mT, "as many again"),
        (lambda x: attention(x, lambda scores, _: scores), "no mask"),
        (lambda x: attention(x, lambda s, age: jnp.where(age >= -1, s, -1e9)), "no mask"),
        (lambda x: attention(x, lambda s, age: jnp.where(age > 0, s, -1e9)), "no mask"),
        (lambda x: attention(x, lambda s, age: jnp.where(age >= 0, s, -5)), "no mask"),
        (
            lambda x: attention(
                x, lambda s, age: jnp.where((age >= 0) & (x[:, None, None, :, 0] > 0), s, -1e9)
            ),
            "--constant",
        ),
        (lambda x: jnp.tril(jax.nn.softmax(x @ x.mT)) @ x, "no mask"),
    ],
)
def test_looking_ahead_is_refused(tmp_path, function, words):
    message = refused("convert", saved(function, tmp_path), *STREAM, "-o", tmp_path / "m.tflite")
    assert "looks ahead" in message
    assert words in message


def test_mistakes_are_named(tmp_path):
    model, file = saved(CAUSAL["stride"][1], tmp_path), tmp_path / "m.tflite"
    assert "multiple of 2" in refused("convert", model, *STREAM, "-o", file)
    assert "no axis 3" in refused("convert", model, "--stream", "x:3", "-o", file)
    assert "NAME:AXIS" in refused("convert", model, "--stream", "x", "-o", file, status=2)
    assert "require --stream" in refused("convert", model, "--steps", "2", "-o", file, status=2)
    several = *STREAM, "--steps", "2,4", "-o", tmp_path / "m.onnx"
    assert "one number" in refused("convert", model, *several, status=2)
