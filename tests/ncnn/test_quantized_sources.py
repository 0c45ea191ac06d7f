"""Quantized sources as int8 layers, against the arithmetic that the source defines."""

import json
import re

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness import litert, ncnn, targets
from harness.command import lathe, refused
from harness.quantized import INPUT, Model, conv, normal, relative_error, weights
from harness.tf_models import save_graph, trace

fake = tf.quantization.fake_quant_with_min_max_args


def levels(*shape, narrow=True, low=-1.0, gain=1.0):
    """Weights that are quantized, for results of about the size of the inputs."""
    size = gain * 2 / np.sqrt(np.prod(shape[:-1]))
    values = np.random.default_rng(sum(shape)).uniform(low, 1, shape).astype("float32") * size
    return fake(values, low * size, size, narrow_range=narrow)


def convolve(x, filters, stride=1, padding="SAME"):
    return tf.nn.conv2d(x, filters, stride, padding) + normal(filters.shape[-1]) / 4


def chain(x):
    x = fake(tf.nn.relu6(convolve(x, levels(1, 1, 16, 24))), 0, 6)
    x = tf.nn.depthwise_conv2d(x, levels(3, 3, 24, 1, gain=4), [1, 2, 2, 1], "SAME")
    return convolve(fake(x, -5, 3), levels(3, 3, 24, 8))


def residual(x):
    return x + fake(convolve(x, levels(3, 3, 16, 16)), -4, 5)


def pooled(x):
    x = tf.nn.max_pool2d(fake(convolve(x, levels(3, 3, 16, 16)), 0, 5), 2, 2, "VALID")
    return tf.reshape(fake(x, 0, 5), [1, -1]) @ levels(36 * 16, 10)


def padded(x):
    x = fake(tf.pad(x, [[0, 0], [0, 1], [2, 1], [0, 0]]), -2, 4)
    return convolve(x, levels(3, 3, 16, 16), 2, "VALID")


# The function of an input on a grid with a zero point, and the int8 marks of its layers.
CASES = {
    "chain": (chain, "8=101 8=101 8=1"),
    "residual": (residual, "8=1"),
    "pooled": (pooled, "8=1 8=1"),
    "padded": (padded, "8=1"),
    "rows": (lambda x: tf.reshape(x, [144, 16]) @ levels(16, 40), "8=1"),
    "line": (
        lambda x: tf.nn.conv1d(tf.reshape(x, [1, -1, 16]), levels(5, 16, 8), 1, "SAME"),
        "8=1",
    ),
    "few_levels": (lambda x: convolve(fake(x, -1, 2, 4), levels(3, 3, 16, 8)), "8=1"),
    "lopsided": (lambda x: convolve(x, levels(3, 3, 16, 8, narrow=False, low=-0.6)), "8=1"),
}


def convert(folder, function, x):
    model, flags = save_graph(trace(function, {"a": x}), folder)
    return targets.convert(model, "ncnn", folder, *flags, "--verify")


@pytest.mark.parametrize("name", CASES)
def test_fake_quantized_layers_are_int8_and_within_a_step(tmp_path, name):
    function, marks = CASES[name]

    def model(x):
        return fake(function(fake(x, -2, 4)), -8, 8)

    x, step = normal(1, 12, 12, 16), 16 / 255
    file, report = convert(tmp_path, model, x)
    assert re.findall(r" (8=(?:1|101))\b", file.read_text()) == marks.split()
    runs = [ncnn.load(file, report, use_packing_layout=False)]
    for run in runs + [run for _, run, _ in ncnn.ways(file, report)]:
        errors = np.abs(run({"a": x})["y0"] - model(x)) / step
        assert errors.max() < 1.01
        assert errors.mean() < (0.15 if name == "lopsided" else 0.05)


def test_a_zero_point_does_not_overflow_winograds_sums(tmp_path):
    def model(x):
        return convolve(fake(x, 0, 6), levels(3, 3, 128, 16, low=-0.05))

    x = np.abs(normal(1, 8, 8, 128)) / 10
    file, report = convert(tmp_path, model, x)
    assert " 8=1" in file.read_text()
    assert relative_error(ncnn.load(file, report)({"a": x})["y0"], model(x).numpy()) < 0.01


def assert_follows_the_source(folder, model, x, is_int8):
    file, report = convert(folder, model, x)
    assert (" 8=1" in file.read_text()) == is_int8
    for _, run, _ in ncnn.ways(file, report):
        assert relative_error(run({"a": x})["y0"], model(x).numpy()) < 0.01


def test_saturated_inputs_do_not_overflow_winograds_sums(tmp_path):
    filters = levels(3, 3, 128, 16).numpy()
    size = np.abs(filters).max()

    def model(x):
        return convolve(fake(x, -3, 3), fake(filters, -size, size, narrow_range=True))

    x = np.tile(np.sign(filters[..., 0]) * 9, (1, 3, 3, 1))
    assert_follows_the_source(tmp_path, model, x, is_int8=True)


def test_inputs_of_any_size_saturate(tmp_path):
    x = np.sign(normal(1, 8, 8, 16)) * np.float32([1, 1e8, 1e30, np.inf] * 4)
    assert_follows_the_source(
        tmp_path, lambda x: convolve(fake(x, -3, 3), levels(3, 3, 16, 16)), x, is_int8=True
    )


def test_small_weights_beside_a_large_one_stay_in_floats(tmp_path):
    filters = np.float32(normal(1, 1, 256, 16) > 0)
    filters[0, 0, 0] = 255
    x = normal(1, 8, 8, 256) * np.float32(np.arange(256) > 0)

    def model(x):
        return fake(convolve(fake(x, -1, 1), fake(filters, 0, 255)), -40, 40)

    assert_follows_the_source(tmp_path, model, x, is_int8=False)


def test_a_layer_whose_bias_cancels_the_last_level_stays_in_floats(tmp_path):
    def model(x):
        filters = fake(np.ones((1, 1, 256, 16), "float32"), 0, 1)
        return fake(convolve(fake(x, 0, 1), filters) - 255, -4, 4)

    assert_follows_the_source(tmp_path, model, np.ones((1, 8, 8, 256), "float32"), is_int8=False)


def magnified(x):
    """What a layer loses of the last level, a thousand times."""
    x = fake(x, 0, 1)
    same = fake(np.eye(64, dtype="float32")[None, None], -1, 1, narrow_range=True)
    return (tf.nn.conv2d(x, same, 1, "SAME") - x) * 1000 + 1


def test_a_model_that_magnifies_a_step_stays_in_floats(tmp_path):
    x = np.ones((1, 8, 8, 64), "float32")
    source, flags = save_graph(trace(magnified, {"a": x}), tmp_path)
    got = targets.load(source, "ncnn", tmp_path, *flags)({"a": x})["y0"]
    assert relative_error(got, magnified(x).numpy()) < 0.01


def test_verify_measures_the_move_to_ncnns_grids(tmp_path):
    def model(x):
        return magnified(x / 1000)

    x = np.full((1, 8, 8, 64), 1000, "float32")
    _, report = convert(tmp_path, model, x)
    assert report["outputs"][0]["error"] < 0.01
    np.savez(tmp_path / "x.npz", a=x)
    source, flags = save_graph(trace(model, {"a": x}), tmp_path)
    words = "convert", source, *flags, "--verify", "--inputs", tmp_path / "x.npz"
    file = tmp_path / "m.param"
    assert "--quantize float16" in refused(*words, "-o", file)
    lathe(*words, "--quantize", "float16", "-o", file)
    assert " 8=1" not in file.read_text()


def test_a_tiny_model_stays_in_floats(tmp_path):
    file, _ = convert(tmp_path, lambda x: fake(x, 0, 6) @ levels(16, 4), normal(1, 16))
    assert " 8=1" not in file.read_text()


def test_an_int8_tflite_file_keeps_its_size_and_its_results(tmp_path):
    def network(x):
        for inputs, outputs in ((8, 32), (32, 32), (32, 64)):
            x = jax.nn.relu(conv(x, weights(3, 3, inputs, outputs)))
        return x

    model = Model(tmp_path, network, (1, 10, 10, 8))
    model.quantize("int8", "--report", tmp_path / "lite.json")
    want = litert.load(model.file, json.loads((tmp_path / "lite.json").read_text()))
    file, report = targets.convert(model.file, "ncnn", tmp_path, "--verify")
    layers = ["BinaryOp", "Clip", *["Convolution"] * 3, "UnaryOp", "BinaryOp"]
    assert ncnn.layers(file) == layers
    assert file.with_suffix(".bin").stat().st_size < model.file.stat().st_size
    got = ncnn.load(file, report)({INPUT: model.x})["y0"]
    assert relative_error(got, want({INPUT: model.x})["y0"]) < 0.01
