"""Whole models: their layouts, sizes, state and files."""

import os
import random
import re
import runpy
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import lathe_text, ncnn, targets
from harness.command import BINARY, ROOT, attempt, lathe, refused
from harness.compare import assert_close
from harness.tf_models import save_graph, save_model, trace
from harness.values import normal
from keras import layers


def convert(folder, function, x, *flags, shape=None):
    concrete = trace(function, {"a": x}, {"a": shape or x.shape})
    model, names = (save_model if concrete.variables else save_graph)(concrete, folder)
    return targets.convert(model, "ncnn", folder, *names, *flags)


def checked_layers(folder, function, x):
    file, report = convert(folder, function, x, "--verify")
    assert_close(ncnn.load(file, report)({"a": x})["y0"], function(x))
    return ncnn.layers(file)


def sequential(x, *stack):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(batch_shape=x.shape), *stack])
    model.set_weights([normal(*weight.shape) / 3 for weight in model.weights])
    return model


def classifier(x):
    x = tf.nn.relu(tf.nn.conv2d(x, normal(3, 3, 3, 8), 1, "SAME") + normal(8))
    x = tf.nn.max_pool(x, 2, 2, "VALID")
    return tf.nn.softmax(tf.reshape(x, [-1, 4 * 3 * 8]) @ normal(96, 100) / 30)


IMAGE = normal(1, 8, 6, 3)


def test_classifier_moves_no_data(tmp_path):
    wanted = ["Convolution", "Pooling", "InnerProduct", "Softmax"]
    assert checked_layers(tmp_path, classifier, IMAGE) == wanted


def test_model_written_with_channels_first_needs_no_permute(tmp_path):
    def model(x):
        y = tf.nn.conv2d(tf.transpose(tf.sin(x), [0, 2, 3, 1]), normal(3, 3, 8, 2), 1, "SAME")
        return tf.transpose(y, [0, 3, 1, 2])

    assert checked_layers(tmp_path, model, IMAGE) == ["UnaryOp", "Convolution"]


@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_recurrent_loops_are_single_layers(tmp_path, cell):
    x, kind = normal(1, 40, 5), getattr(layers, cell)
    model = sequential(x, layers.Bidirectional(kind(6, return_sequences=True)), kind(4))
    written = checked_layers(tmp_path, model, x)
    assert written.count(cell) == 3
    assert len(written) < 12


def test_other_loop_is_unrolled_with_its_weights_stored_once(tmp_path):
    x = normal(1, 40, 5)
    model = sequential(x, layers.GRU(32, reset_after=False))
    assert "GRU" not in checked_layers(tmp_path, model, x)
    assert (tmp_path / "converted.bin").stat().st_size < 2 * 4 * model.count_params()


def test_cell_that_feeds_itself_is_not_a_layer(tmp_path):
    cell = layers.LSTMCell(4)
    cell.build((1, 4))

    def generate(x):
        def step(trip, x, h, c):
            _, (h, c) = cell(x, [h, c])
            return trip + 1, tf.sin(h), h, c

        return tf.while_loop(lambda trip, *_: trip < 30, step, [0, x, x, x])[2]

    assert "LSTM" not in checked_layers(tmp_path, generate, normal(1, 4))


def test_unknown_image_sizes_stay_unknown_and_the_batch_is_one(tmp_path):
    def model(x):
        y = tf.nn.max_pool(tf.nn.conv2d(x, normal(3, 3, 3, 4), 2, "SAME"), 3, 1, "SAME")
        y = tf.image.resize(y - tf.reduce_mean(y, [1, 2], keepdims=True), tf.shape(y)[1:3] * 2)
        y = tf.slice(y, [0, 1, 0, 0], [-1] * 4)
        return tf.nn.depth_to_space(tf.nn.conv2d(y, normal(1, 1, 4, 8), 1, "VALID"), 2)

    file, report = convert(tmp_path, model, IMAGE, shape=[None, None, None, 3])
    assert report["inputs"][0]["shape"] == [1, None, None, 3]
    for x in (IMAGE, normal(1, 11, 17, 3)):
        for run in (ncnn.load(file, report), targets.load(file, "run", tmp_path)):
            assert_close(run({"a": x})["y0"], model(x))


def test_state_is_fed_back_in_its_own_layout(tmp_path):
    total = tf.Variable(IMAGE)

    def model(x):
        return total.assign(tf.nn.conv2d(x, normal(1, 1, 3, 3), 1, "SAME") + total) * 2

    run = ncnn.load(*convert(tmp_path, model, IMAGE, "--verify"))
    for _ in range(3):
        assert_close(run({"a": IMAGE})["y0"], model(IMAGE))


def test_float16_halves_the_weights(tmp_path):
    convert(tmp_path, classifier, IMAGE)
    full = (tmp_path / "converted.bin").stat().st_size
    file, report = convert(tmp_path, classifier, IMAGE, "--quantize", "float16")
    assert file.with_suffix(".bin").stat().st_size < 0.51 * full
    assert_close(ncnn.load(file, report)({"a": IMAGE})["y0"], classifier(IMAGE), 2e-2)


@pytest.mark.parametrize(
    ("function", "shape", "release"),
    [
        (classifier, IMAGE.shape, "20231027"),
        (lambda x: x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, True) + 1e-3), (2, 8), "20240820"),
        (tf.exp, (2, 3, 4), "20231027"),
        (tf.exp, (2, 3, 4, 5), "20260526"),
    ],
)
def test_report_names_the_oldest_release(tmp_path, function, shape, release):
    assert convert(tmp_path, function, normal(*shape))[1]["oldest_runtime"] == release


def test_blob_names_are_legal_and_unique(tmp_path):
    text = lathe_text.DIFFERENCE.replace('"x"', '"a b"').replace('"h"', '"a\\0Ab"')
    text = text.replace('"gap"', '"' + "é" * 300 + '"').replace('"y"', '""')
    file, report = targets.convert(lathe_text.save(tmp_path, text), "ncnn", tmp_path)
    assert [port["blob"] for port in report["inputs"]] == ["a_b", "a_b_1"]
    x, h = normal(2, 1, 3)
    assert_close(ncnn.load(file, report)({"a b": x, "a\nb": h})["é" * 300], np.sin(x) - h)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x + tf.random.normal([3], name="noise"), "no random numbers"),
        (lambda x: tf.floor(tf.pow(x, x, "noise")), "inexact"),
    ],
)
def test_refusal_names_the_op_and_leaves_no_file(tmp_path, function, words):
    model, flags = save_graph(trace(function, {"a": IMAGE}), tmp_path)
    message = refused("convert", model, *flags, "-o", tmp_path / "m.param")
    assert "noise" in message
    assert words in message
    assert not list(tmp_path.glob("m.*"))


def test_damaged_files_cause_no_crash(tmp_path):
    file, _ = convert(tmp_path, classifier, IMAGE)
    words, choose = re.split(r"([ =,\n])", file.read_text()), random.Random(0)
    for _ in range(80):
        changed = list(words)
        changed[choose.randrange(len(words))] = choose.choice(["", "0", "-1", "7", "1e30", "x"])
        file.write_text("".join(changed))
        assert attempt("inspect", file).returncode in (0, 1)
    file.write_text("".join(words))
    os.truncate(file.with_suffix(".bin"), 1000)
    assert "cut short" in refused("inspect", file)


def test_mlir2ncnn_has_its_default_file_names(tmp_path):
    (tmp_path / "in.mlir").write_text("""
      func @main(%x: tensor<1x4xf32>) -> tensor<1x4xf32>
          attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
        %0 = "tf.Sigmoid"(%x) : (tensor<1x4xf32>) -> tensor<1x4xf32>
        %1 = "tf.Mul"(%x, %0) : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
        return %1 : tensor<1x4xf32>
      }""")
    (tmp_path / "mlir2ncnn").symlink_to(BINARY)
    subprocess.run([tmp_path / "mlir2ncnn", "in.mlir"], cwd=tmp_path, check=True)
    assert ncnn.layers(tmp_path / "ncnn.param") == ["Swish"]
    lathe("mlir2ncnn", tmp_path / "in.mlir", tmp_path / "a.txt", tmp_path / "b.dat")
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "ncnn.param").read_text()
    assert (tmp_path / "b.dat").read_bytes() == (tmp_path / "ncnn.bin").read_bytes()


def test_python_snippet_of_the_manual_feeds_a_model(tmp_path, monkeypatch):
    model, flags = save_graph(trace(classifier, {"a": IMAGE}), tmp_path)
    monkeypatch.chdir(tmp_path)
    lathe("convert", model, *flags, "-o", "model.param", "--report", "model.json")
    snippet = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/reference/ncnn.md").read_text(), re.DOTALL
    )
    (tmp_path / "snippet.py").write_text(snippet[1])
    assert_close(runpy.run_path("snippet.py", {"image": IMAGE})["scores"], classifier(IMAGE), 2e-2)
