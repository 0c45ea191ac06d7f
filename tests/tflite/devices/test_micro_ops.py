"""What TFLite Micro has no kernel for is right on it, or refused."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import lite_cases, litert, micro
from harness.command import lathe, refused
from harness.compare import assert_close
from harness.device_models import Model
from harness.lite_files import assert_near, builtin_kernels, const, fed, one_op, result
from harness.programs import Program
from harness.quantized import normal, relative_error, weights

WORDS = np.array([[0, 1, -1, 7], [-(2**31), 2**31 - 1, 16777217, -123456789]], "int32")
SMALL = np.array([[3, -2, 5, 31], [1, 7, 0, 16]], "int32")
TABLE = normal(700, 3)
ENDS = np.array([0, -0.0, 1, -1, 2.5, -3, 0.3, 100], "float32")

CASES = {
    "moved_words": (
        lambda x, i: (
            tf.transpose(x),
            tf.gather(x, i % 4, axis=1),
            tf.where(i > 2, x, -x),
            tf.pad(x, [[0, 0], [2, 1]], "REFLECT"),
        ),
        WORDS,
        SMALL,
    ),
    "reduced_words": (
        lambda x: (
            tf.reduce_sum(x, 1),
            tf.reduce_max(x, 0),
            tf.reduce_any(x > 5, 1),
            tf.cumsum(x, 1),
        ),
        WORDS,
    ),
    "bits": (
        lambda x, y: (
            x & tf.roll(x, 1, 1),
            x | y,
            x ^ tf.roll(x, 1, 0),
            tf.bitwise.right_shift(x, abs(y)),
            tf.bitwise.right_shift(tf.cast(x, "uint32"), tf.cast(abs(y), "uint32")),
            x // (y * 2 + 1),
            x % (y * 2 + 1),
        ),
        WORDS,
        SMALL,
    ),
    "floats_from_bits": (lambda x: tf.bitcast(x, "float32"), normal(9).view("int32")),
    "other_signs": (lambda x: tf.bitcast(x, "int8"), np.array([0, 1, 200, 255], "uint8")),
    "bytes": (
        lambda x: (tf.cast(x, "float32") / 2, x[1:] + x[:-1], tf.cast(x, "bool")),
        np.array([0, 1, 200, 255], "uint8"),
    ),
    "long_ids": (
        lambda x: (tf.gather(TABLE, x[:, 1:]), tf.gather(TABLE, tf.where(x < 5, x + 5, x))),
        np.array([[0, 699, 256], [257, 0, 4]], "int64"),
    ),
    "inner_longs": (lambda x: tf.gather(TABLE, tf.argmax(x, 1) * 3 + 1), normal(4, 6)),
    "powers_and_angles": (
        lambda x, y: (tf.atan2(x[:, None], y), x**3, abs(x) ** 1.5, x[:, None] ** tf.round(y / 9)),
        ENDS,
        ENDS,
    ),
    "orders": (
        lambda x: (tf.math.top_k(x, 3), tf.math.top_k(x[:, :9], 4), tf.sort(x)),
        np.round(normal(2, 40) * 3),
    ),
    "many_parts": (lambda x: tf.concat([x * i for i in range(2, 25)], 0), normal(2, 3)),
    "products": (lambda a, b: tf.matmul(a, b, True), normal(2, 3, 4, 5), normal(3, 4, 6)),
    "scatter": (lambda x, i: tf.math.unsorted_segment_sum(x, i, 6), normal(2, 4), SMALL % 6),
    "swapping_loop": (
        lambda a, b: tf.while_loop(
            lambda a, b: tf.reduce_sum(abs(a)) < 90, lambda a, b: (b, a + 2 * b), (a, b)
        ),
        normal(5),
        normal(5, seed=1),
    ),
    "branch": (
        lambda x: tf.cond(x[0] > x[1], lambda: tf.sin(x) + x, lambda: tf.cos(x) * x) - x,
        normal(64),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow_in_the_reported_arena(tmp_path, name):
    model = Model(tmp_path, *CASES[name]).convert()
    got = model.on_micro()
    for output, want in model.wanted().items():
        litert.assert_close_but_finite(got[output], want, 1e-4)
    assert model.has_true_arena()


def test_state_lasts_from_call_to_call(tmp_path):
    total = tf.Variable([1.0, 2.0])
    model = Model(tmp_path, lambda x: total.assign_add(x) * 2, np.ones(2, "float32")).convert()
    run = micro.load(model.file, model.report)
    assert [model.call(run)["y0"].tolist() for _ in range(2)] == [[4, 6], [6, 8]]
    assert model.has_true_arena()


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_a_lone_relu6_rescales(tmp_path, mode):
    model = Model(tmp_path, lambda x: (tf.nn.relu6(x), x * 9), normal(99), quantize=mode)
    assert relative_error(model.convert().on_micro()["y0"], model.wanted()["y0"]) < 0.05


@pytest.mark.parametrize("mode", ["dynamic", "float16"])
def test_small_weights_of_a_tflite_file_are_widened(tmp_path, mode):
    model = Model(tmp_path, lambda x: x @ weights(64, 80), normal(1, 64), device="cpu")
    model.convert("--quantize", mode)
    operators, got, _ = on_micro_as_in_litert(tmp_path, model.file, model.inputs)
    assert operators == ["FULLY_CONNECTED"]
    assert relative_error(got["y0"], model.wanted()["y0"]) < 0.02


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: tf.argmax(x), "converts nothing to int64"),
        (lambda x: tf.boolean_mask(x, x > 0), "depends on the data"),
        (lambda x: x + tf.random.uniform([4]), "RANDOM_UNIFORM"),
        (lambda x: x[:0], "no elements"),
    ],
)
def test_refusals_name_what_is_in_the_way(tmp_path, function, words):
    model = Model(tmp_path, function, normal(4))
    assert words in model.refusal()
    assert not model.file.exists()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_floats_are_refused_by_their_type(tmp_path, dtype):
    p = Program()
    x = p.input(np.zeros((2, 4), dtype))
    tests = [p.unary(test, x, "bool") for test in ("isNan", "isInf", "isFinite")]
    p.output([*tests, p.op("transpose", x, perm=[1, 0])])
    words = refused("convert", p.save(tmp_path), "--device", "micro", "-o", tmp_path / "m.tflite")
    assert f"TFLite Micro has no {dtype}" in words


def test_an_unknown_batch_becomes_one_and_other_sizes_must_be_given(tmp_path):
    model = Model(tmp_path, tf.exp, normal(1, 3), shapes={"a": [None, 3]}).convert()
    assert model.report["inputs"][0]["shape"] == [1, 3]
    assert_close(model.on_micro()["y0"], model.wanted()["y0"], 1e-5)
    assert (
        "--input a=NxN" in Model(tmp_path, tf.exp, normal(1, 3), shapes={"a": [None] * 2}).refusal()
    )


def test_options_that_do_not_fit_are_usage_errors(tmp_path):
    model = Model(tmp_path, tf.exp, normal(4))
    assert "int8 or int16" in model.refusal("--quantize", "float16", status=2)
    assert "TFLite outputs only" in refused(*model.words, "-o", tmp_path / "m.onnx", status=2)


def test_inspect_gives_each_verdict_and_the_arena_of_convert(tmp_path):
    model = Model(tmp_path, lambda x: tf.exp(x) @ weights(8, 4), normal(2, 8)).convert()
    words = ["inspect", *model.words[1:-2]]
    devices = json.loads(lathe(*words, "--json"))["signatures"][0]["devices"]
    assert sorted(devices) == ["ethos-u", "gpu", "micro"]
    assert devices["micro"] == {"refusal": None, "arena_bytes": model.report["arena_bytes"]}
    assert "--quantize int8" in devices["ethos-u"]["refusal"]
    assert f"on micro: runs, in an arena of {model.report['arena_bytes']} bytes" in lathe(*words)


def on_micro_as_in_litert(folder, source, feeds, *flags):
    """The new file's operators, and the outputs of both."""
    file, report = folder / "micro.tflite", folder / "micro.json"
    lathe("convert", source, "--device", "micro", "-o", file, "--report", report, *flags)
    facts = json.loads(report.read_text())
    assert not micro.fits(file, int(facts["arena_bytes"] / 1.05))
    return litert.operators(file), micro.load(file, facts)(feeds), builtin_kernels(source)(feeds)


@pytest.mark.parametrize(
    ("kind", "operands", "details"), [case for case in lite_cases.CASES if "Detection" in case.id]
)
def test_a_detector_keeps_its_custom_operator(tmp_path, kind, operands, details):
    source = one_op(kind, *operands, **details)
    operators, got, want = on_micro_as_in_litert(
        tmp_path, source.save(tmp_path), source.main.feeds, "--allow-custom-ops"
    )
    assert operators == [kind]
    assert_near(got, want)


@pytest.mark.parametrize("flags", [(), ("--quantize", "int8")])
def test_old_uint8_layers_run_in_float_or_in_int8(tmp_path, flags):
    levels = np.random.default_rng(0).integers(0, 256, (9, 16))
    operands = fed(levels[:1], "uint8", 0.02, 100), const(levels[1:], "uint8", 0.01, 140)
    source = one_op("FULLY_CONNECTED", *operands, None, to=result("uint8", 0.1, 128))
    operators, got, want = on_micro_as_in_litert(
        tmp_path, source.save(tmp_path), source.main.feeds, *flags
    )
    assert ("DEQUANTIZE" in operators) == (not flags)
    assert_near(got, want, steps=1)
