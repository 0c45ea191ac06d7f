"""On an older runtime a file is right, or does not load and says so beforehand."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, old_runtimes, quantized, targets
from harness.compare import TOLERANCE, assert_outputs
from harness.programs import Program, sample
from harness.tf_models import expected, name_inputs, save_graph, trace
from harness.values import floats, ints, weight

# What each has in TensorFlow's numbers.
VERSIONS = dict(zip(old_runtimes.NAMES, ["2.14.0", "2.19.0", "2.21.0"], strict=True))


def recorded_version(file):
    tables = litert.tables(file)
    (entry,) = (entry for entry in tables.metadata if entry.name == b"min_runtime_version")
    return tables.buffers[entry.buffer].data.tobytes().rstrip(b"\0").decode()


def outputs_of(file, inputs):
    """From each runtime that should load the file, with XNNPACK and without."""
    for name, version in VERSIONS.items():
        for xnnpack in (True, False):
            outputs = old_runtimes.run(name, file, inputs, xnnpack)
            assert (outputs is not None) == (version >= recorded_version(file)), name
            if outputs is None:
                break
            yield f"{name}, {xnnpack=}", outputs


def check(model, folder, inputs, want, *flags, tolerance=TOLERANCE):
    file, _ = targets.convert(model, "tflite", folder, *flags)
    for label, outputs in outputs_of(file, inputs):
        assert_outputs(outputs, want, tolerance, label)


def check_program(p, folder, tolerance=TOLERANCE):
    model = p.save(folder)
    want = targets.load(model, "run", folder)(p.inputs)
    check(model, folder, p.inputs, want, tolerance=tolerance)


def check_function(folder, function, *arrays, shapes=None):
    inputs = name_inputs(arrays)
    model, flags = save_graph(trace(function, inputs, shapes), folder)
    check(model, folder, inputs, expected(tf.function(function, autograph=False), inputs), *flags)


def real(p, x, step, zero=0):
    grid = p.constant(step, "float32"), p.constant(zero, x.dtype)
    return p.op("dequantize", x, *grid, dtype="float32")


def rounded(p, x, step, dtype):
    grid, limits = (p.constant(step, "float32"), p.constant(0, dtype)), np.iinfo(dtype)
    return real(p, p.op("quantize", x, *grid, dtype=dtype, min=limits.min, max=limits.max), step)


def window(rank, dilation=1):
    return {
        "strides": [1] * rank,
        "dilations": [dilation] * rank,
        "low": [0] * rank,
        "high": [0] * rank,
    }


@pytest.mark.parametrize(
    "name, mode, oldest, error",
    [
        ("cnn", "float16", "TensorFlow Lite 2.14", 0.002),
        ("cnn", "int8", "TensorFlow Lite 2.14", 0.05),
        ("cnn", "dynamic", "TensorFlow Lite 2.17", 0.05),
        ("transformer", "int8", "TensorFlow Lite 2.17", 0.05),
        ("transformer", "weights4", "LiteRT 2.1.2", 0.2),
    ],
)
def test_a_quantized_model_names_its_oldest_runtime_and_is_right_from_there_on(
    tmp_path, name, mode, oldest, error
):
    model, report = quantized.Model(tmp_path, *quantized.MODELS[name]), tmp_path / "report.json"
    assert f"needs {oldest} or later" in model.quantize(mode, "--report", report)
    assert json.loads(report.read_text())["oldest_runtime"] == oldest
    for label, outputs in outputs_of(model.file, {quantized.INPUT: model.x}):
        assert quantized.relative_error(outputs["y0"], model.want) < error, label


def test_a_float16_convolution_keeps_its_bias_fused(tmp_path):
    def layer(x):
        return quantized.conv(x, quantized.weights(3, 3, 16, 16)) + quantized.normal(16)

    model = quantized.Model(tmp_path, layer, (1, 6, 6, 16))
    model.quantize("float16")
    assert litert.operators(model.file) == ["DEQUANTIZE", "DEQUANTIZE", "CONV_2D"]
    for label, outputs in outputs_of(model.file, {quantized.INPUT: model.x}):
        assert quantized.relative_error(outputs["y0"], model.want) < 0.002, label


def test_weights_and_biases_of_which_only_one_is_float16(tmp_path):
    p = Program()
    x = p.input(sample("float32", 1, 5, 5, 8))

    def halves(*shape):
        return p.op(
            'cast "float32"', p.constant(sample("float16", *shape)), dtype="float32", shape=shape
        )

    filters = halves(32, 3, 3, 8)
    for bias in (sample("float32", 32), sample("float16", 32), sample("float32", 32) * 1e6):
        y = p.op("conv", x, filters, p.constant(bias, "float32"), groups=1, **window(2))
        p.output(p.op("clamp", y, min=0.0, max=np.inf))
    p.output(p.op("conv", x, halves(256, 3, 3, 1), groups=8, **window(2)))
    p.output(p.op("dense", x, p.constant(sample("float32", 2000, 8)), halves(2000)))
    check_program(p, tmp_path)


def test_a_hybrid_convolution_with_one_scale(tmp_path):
    p = Program()
    p.attributes = "lathe.dynamic_range"
    filters = real(p, p.constant(ints(8, 3, 3, 8, low=0, high=127, dtype="int8")), 0.01)
    p.output(p.op("conv", p.input(floats(2, 5, 5, 8, low=0)), filters, groups=1, **window(2)))
    check_program(p, tmp_path, tolerance=0.01)


def test_integer_products(tmp_path):
    p = Program()
    left, right = (p.input(ints(3, 8, 8, high=100, dtype="int8", seed=i)) for i in range(2))
    product = p.op("matmul", real(p, left, 0.01, 5), real(p, right, 0.01, -89))
    p.output(rounded(p, product, 0.1, "int8"))
    check_program(p, tmp_path, tolerance=0.02)


def test_an_int16_dense_layer_on_three_axes_with_long_sums(tmp_path):
    p = Program()
    x = real(p, p.input(ints(2, 3, 1024, high=30000, dtype="int16")), 1e-4)
    steps = np.linspace(1e-4, 3e-4, 8).reshape(8, 1)
    weights = real(p, p.constant(ints(8, 1024, low=100, high=127, dtype="int8")), steps)
    p.output(rounded(p, p.op("dense", x, weights), 0.01, "int16"))
    check_program(p, tmp_path, tolerance=1e-3)


def test_forms_that_old_kernels_crash_or_err_on(tmp_path):
    p = Program()
    p.output(p.unary("abs", p.input(sample("int32", 9))))
    p.output(
        p.binary(
            "mul", p.input(sample("int32", 2, 1, 2, 1, 2)), p.input(sample("int32", 3, 1, 2, 1))
        )
    )
    a, b = p.input(sample("float32", 3, 4, 4)), p.input(sample("float32", 2, 1, 4, 4))
    p.output(p.op("matmul", a, b, transposeLhs=True, rank=4))
    volume, filters = p.input(sample("float32", 2, 9, 9, 9, 4)), sample("float32", 8, 3, 4, 2, 4)
    p.output(p.op("conv", volume, p.constant(filters), groups=1, **window(3, dilation=2)))
    far = p.input(np.array([np.nan, np.inf, -np.inf, 300.7, -300.7, 3e9, 1e19], "float32"))
    p.output([p.cast(far, dtype) for dtype in ("uint8", "int16", "int32", "uint32", "int64")])
    quotient = p.binary("div", p.constant(1, "float32"), p.input(np.array([0, 2], "float32")))
    p.output([p.unary(test, quotient, "bool") for test in ("isInf", "isFinite")])
    check_program(p, tmp_path)


def test_filters_that_are_shorter_than_their_strides(tmp_path):
    def model(x):
        return (
            tf.nn.conv2d(x, weight(3, 1, 4, 4), 2, "SAME"),
            tf.nn.depthwise_conv2d(x, weight(2, 2, 4, 1), [1, 3, 3, 1], "SAME"),
            tf.nn.conv2d(x, weight(1, 1, 4, 4), 2, "SAME"),
        )

    for shape in ([1, 6, 6, 4], [1, None, None, 4]):
        check_function(tmp_path, model, floats(1, 6, 6, 4), shapes={"a": shape})


def test_nan_and_last_bits_reach_the_tests_of_the_model(tmp_path):
    def model(x, rows):
        tests = [tf.math.is_nan(y) for y in (tf.sign(x), tf.maximum(x, 0.5), tf.minimum(x, 0.5))]
        return *tests, tf.floor(tf.reduce_mean(rows, 1)), tf.floor(tf.sqrt(rows * rows))

    rows = np.arange(1, 100, dtype="float32")[:, None] * np.ones(41, "float32")
    check_function(tmp_path, model, np.float32([np.nan, 1, -1, 0] * 4), rows)


def test_float64_on_its_bits(tmp_path):
    def model(width, height):
        scale = tf.minimum(640 / width, 480 / height)
        return tf.cast(scale * tf.cast(width, "float64"), "int32")

    check_function(tmp_path, model, np.arange(1, 999, dtype="int32"), np.int32(7))


def test_bicubic_resize(tmp_path):
    check_function(tmp_path, lambda x: tf.image.resize(x, [17, 20], "bicubic"), floats(1, 11, 9, 6))


def test_a_frame_without_detections(tmp_path):
    def model(crops, scores, rows):
        kept = tf.boolean_mask(crops, scores > 5)
        features = tf.nn.max_pool2d(
            tf.nn.conv2d(kept, weight(3, 3, 4, 4), 1, "SAME"), 2, 2, "VALID"
        )
        first = tf.cond(tf.shape(kept)[0] > 0, lambda: kept[0], lambda: crops[0])
        totals = tf.reduce_sum(kept, 0), tf.reduce_sum(rows, 0), tf.map_fn(tf.cumsum, rows)
        return features, tf.transpose(features, [0, 3, 1, 2]), first, totals

    arrays = floats(3, 6, 6, 4), floats(3), floats(0, 4)
    check_function(tmp_path, model, *arrays, shapes={"c": [None, 4]})
