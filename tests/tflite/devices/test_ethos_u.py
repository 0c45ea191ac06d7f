"""Vela leaves nothing on the CPU of what is not refused."""

import keras
import pytest
import tensorflow as tf
from harness import micro
from harness.command import within_bounds
from harness.device_models import Model
from harness.quantized import normal, relative_error, weights


def image(x):
    x = tf.nn.relu6(tf.nn.conv2d(x, weights(5, 5, 3, 8), 4, "SAME"))
    x = tf.image.resize(x, [18, 18], "nearest")
    x = tf.nn.depthwise_conv2d(x, weights(5, 5, 8, 1) * 3, [1, 4, 4, 1], "SAME")
    x = tf.nn.conv2d_transpose(x, weights(3, 3, 8, 8), [1, 15, 15, 8], 3, "SAME")
    x = tf.image.resize(x * tf.sigmoid(x), [30, 30])
    return tf.reduce_mean(x, (1, 2)) @ weights(8, 5)


def recurrent(cell):
    keras.utils.set_random_seed(0)
    layer = cell(16)
    layer.build((1, 40, 6))
    return layer


MODELS = {
    "image": (lambda: image, (1, 24, 24, 3)),
    "lstm": (lambda: recurrent(keras.layers.LSTM), (1, 40, 6)),
    "gru": (lambda: recurrent(keras.layers.GRU), (1, 40, 6)),
}


@pytest.mark.parametrize("name", MODELS)
def test_all_runs_on_the_accelerator(tmp_path, name):
    make, shape = MODELS[name]
    model = Model(tmp_path, make(), normal(*shape), quantize="int8", device="ethos-u").convert()
    on_cpu, on_accelerator = micro.vela_counts(model.file)
    assert on_cpu == 0 < on_accelerator
    assert relative_error(model.on_litert()["y0"], model.wanted()["y0"]) < 0.15


def test_state_becomes_ports(tmp_path):
    memory = tf.Variable(tf.zeros([1, 8]))

    def step(x):
        return memory.assign(tf.tanh(x @ weights(8, 8) + memory)) @ weights(8, 4)

    model = Model(tmp_path, step, normal(1, 8), quantize="int8", device="ethos-u").convert()
    assert [port["dtype"] for port in model.report["state"]] == ["int8"]
    assert micro.vela_counts(model.file)[0] == 0


@pytest.mark.parametrize(
    ("function", "mode", "words"),
    [
        (tf.tanh, None, "--quantize int8 --io int8"),
        (lambda x: tf.image.resize(x, [7, 7]), "int8", "RESIZE_BILINEAR"),
        (tf.sin, "int8", "sin"),
    ],
)
def test_what_would_stay_on_the_cpu_is_refused(tmp_path, function, mode, words):
    model = Model(tmp_path, function, normal(1, 5, 5, 2), quantize=mode, device="ethos-u")
    assert words in model.refusal()


def test_routes_that_undo_each_other_are_refused_at_once(tmp_path):
    model = Model(
        tmp_path, lambda x: tf.linalg.svd(x)[0], normal(4, 4), quantize="int8", device="ethos-u"
    )
    done = within_bounds(*model.words, "-o", model.file, seconds=3)
    assert done.returncode == 1 and "no TFLite form for ethos-u" in done.stderr
