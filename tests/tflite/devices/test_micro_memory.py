"""The plan, the strips and the arena's size. None of them may change a bit of the results."""

import re

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, micro
from harness.command import lathe
from harness.device_models import Model
from harness.quantized import normal, relative_error, weights


def random_layer(rng, shape):
    """A function of an image of `shape`."""
    _, height, width, channels = shape

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    extent = [min(pick(1, 2, 3, 3, 5), size) for size in (height, width)]
    stride = pick(1, 1, 2, 3) if width > 12 else 1
    padding, wide = pick("SAME", "SAME", "VALID"), pick(5, 8, 24)
    dilation = pick(1, 2) if stride == 1 and padding == "SAME" else 1
    full, each = weights(*extent, channels, wide), weights(*extent, channels, 1) * channels**0.5
    same = weights(3, 3, channels, channels)
    layers = [
        lambda x: tf.nn.relu(tf.nn.conv2d(x, full, stride, padding, dilations=dilation)),
        lambda x: tf.nn.depthwise_conv2d(x, each, [1, stride, stride, 1], padding),
        lambda x: tf.nn.max_pool2d(x, extent, stride, padding),
        lambda x: tf.nn.avg_pool2d(x, extent, stride, padding),
        lambda x: x + tf.tanh(tf.nn.conv2d(x, same, 1, "SAME")),
        lambda x: tf.concat([x, tf.nn.conv2d(x, full, 1, "SAME")], 3),
        lambda x: tf.nn.leaky_relu(tf.pad(x, [[0, 0], [min(height - 1, 3), 0], [1, 2], [0, 0]])),
    ]
    if 1 < height < 30:
        taps, spread = pick(2, 3, 4), weights(4, 4, wide, channels)
        grown = [1, *(2 * size + (padding == "VALID") * (taps - 2) for size in shape[1:3]), wide]
        layers += [
            lambda x: tf.nn.conv2d_transpose(x, spread[:taps, :taps], grown, 2, padding),
            lambda x: tf.image.resize(x, [2 * height, 2 * width], "nearest"),
        ]
    return pick(*layers)


def random_network(seed, shape):
    """It is narrow at both ends, so strips pay."""
    rng = np.random.default_rng(seed)
    layers = [lambda x: tf.nn.conv2d(x, weights(1, 3, shape[3], 24), 1, "SAME")]
    x = layers[0](tf.zeros(shape))
    for _ in range(5):
        layers.append(random_layer(rng, x.shape.as_list()))
        x = layers[-1](x)
    last = weights(1, 1, x.shape[3], 2)

    def network(x):
        for layer in layers:
            x = layer(x)
        return tf.nn.conv2d(x, last, 1, "SAME")

    return network


def without_plan(file):
    """The same file, for the interpreter to plan."""
    bare = file.with_name("bare.tflite")
    bare.write_bytes(file.read_bytes().replace(b"OfflineMemoryAllocation", b"x" * 23))
    return bare


def least_arena(model):
    return int(re.search(r"least that was found is (\d+)", model.refusal("--memory", "1kB"))[1])


@pytest.mark.parametrize("seed", range(12))
def test_strips_and_overlaps_change_no_bit(tmp_path, seed):
    shape = (1, 1, 900, 2) if seed % 6 == 5 else (1, 41 + seed, 37, 2)
    mode = ["int8", None, "int8", "int16"][seed % 4]
    model = Model(tmp_path, random_network(seed, shape), normal(*shape), quantize=mode)
    model.convert("--memory", "1GB")
    whole = model.call(micro.load(without_plan(model.file), {"arena_bytes": 1 << 24}))["y0"]
    assert relative_error(whole, model.wanted()["y0"]) < 0.15
    assert np.array_equal(model.on_micro()["y0"], whole)
    assert model.has_true_arena()
    before = model.report["arena_bytes"]

    assert np.array_equal(model.convert("--memory", least_arena(model)).on_micro()["y0"], whole)
    assert model.has_true_arena()
    assert model.report["arena_bytes"] < 0.8 * before
    assert relative_error(model.on_litert()["y0"], whole) < 0.1


def separable(channels):
    def network(x):
        for seed in range(2):
            x = tf.nn.depthwise_conv2d(x, weights(3, 3, channels, 1) * 8, [1] * 4, "SAME")
            x = tf.nn.relu(tf.nn.conv2d(x, weights(1, 1, channels, channels, seed=seed), 1, "SAME"))
        return x

    return network


def offsets(file):
    model = litert.tables(file)
    entry = next(one for one in model.metadata if one.name == b"OfflineMemoryAllocation")
    return model.buffers[entry.buffer].data.view("int32")[3:]


def test_results_lie_over_operands_in_ways_that_cmsis_nn_bears(tmp_path):
    x = normal(1, 40, 5, 136)
    model = Model(tmp_path, separable(136), x, quantize="int8").convert()
    assert model.report["arena_bytes"] < 1.5 * x.size
    assert relative_error(model.on_micro()["y0"], model.wanted()["y0"]) < 0.1
    places = offsets(model.file)
    operators = litert.tables(model.file).subgraphs[0].operators
    for name, op in zip(litert.operators(model.file), operators, strict=False):
        lead = places[op.inputs[0]] - places[op.outputs[0]]
        assert 0 < lead < x.size
        if name == "CONV_2D":
            assert op.builtinOptions.dilationWFactor == 2
        else:
            assert lead % 136 == 0


def test_no_optimize_lets_nothing_overlap(tmp_path):
    x = normal(1, 40, 5, 16)
    model = Model(tmp_path, separable(16), x, quantize="int8").convert("--no-optimize")
    places = offsets(model.file)
    for op in litert.tables(model.file).subgraphs[0].operators:
        assert abs(places[op.inputs[0]] - places[op.outputs[0]]) >= x.size


def test_memory_fits_a_limit_or_names_the_least(tmp_path):
    shape = (1, 64, 48, 2)
    model = Model(tmp_path, random_network(0, shape), normal(*shape), quantize="int8")
    want = model.convert("--memory", "1GB").on_micro()["y0"]
    whole, count = model.report["arena_bytes"], len(litert.operators(model.file))
    least = least_arena(model)
    counts = []
    for limit in ((whole + least) // 2, least):
        assert model.convert("--memory", limit).report["arena_bytes"] <= limit
        assert np.array_equal(model.on_micro()["y0"], want)
        counts.append(len(litert.operators(model.file)))
    assert count < counts[0] < counts[1]
    assert model.convert().report["arena_bytes"] < 0.6 * whole
    assert "matches" in lathe(*model.words, "-o", model.file, "--verify")
