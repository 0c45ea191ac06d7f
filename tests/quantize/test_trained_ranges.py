"""Ranges from fake quantization, and from the flags of tflite_convert."""

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, tf_models
from harness.command import lathe
from harness.quantized import normal, relative_error, weights

X = normal(8, 64).clip(-1, 0.99)
INT16_OPS = "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
fake = tf.quantization.fake_quant_with_min_max_args


def plain(x):
    return tf.nn.relu(x @ weights(64, 64))


def trained(x):
    kernel = fake(weights(64, 64), -0.5, 0.5, narrow_range=True)
    return fake(tf.nn.relu(fake(x, -1, 127 / 128) @ kernel), 0, 5.1)


def graph_of(function, folder):
    return tf_models.save_graph(tf_models.trace(function, {"a": X}), folder)


def tflite_convert(function, folder, flags):
    file = folder / "m.tflite"
    names = "--input_arrays=a", "--output_arrays=y0", f"--output_file={file}"
    lathe(
        "tflite_convert", "--graph_def_file", graph_of(function, folder)[0], *names, *flags.split()
    )
    return file


@pytest.mark.parametrize("has_samples", [False, True])
def test_trained_ranges_are_kept(tmp_path, has_samples):
    graph, flags = graph_of(trained, tmp_path)
    np.savez(tmp_path / "s.npz", a=X / 10)
    flags += ["--calibration", tmp_path / "s.npz"] if has_samples else []
    file = tmp_path / "m.tflite"
    assert "in float" not in lathe("convert", graph, "-o", file, "--quantize", "int8", *flags)
    assert litert.operators(file) == ["QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE"]
    got = litert.load(file)({"a": X})["y0"]
    np.testing.assert_allclose(got, trained(X), atol=0.0201)
    assert np.mean(np.abs(got - trained(X)) > 1e-4) < 0.01


@pytest.mark.parametrize(("flags", "width"), [("", 1), ("--quantize_to_float16", 2)])
def test_post_training_flags_shrink_the_weights(tmp_path, flags, width):
    file = tflite_convert(plain, tmp_path, f"--post_training_quantize {flags}")
    assert 4096 * width < file.stat().st_size < 4096 * (width + 1)
    assert relative_error(litert.load(file)({"a": X})["y0"], plain(X)) < 0.02


@pytest.mark.parametrize(
    ("function", "flags"),
    [(trained, ""), (plain, "--default_ranges_min=0 --default_ranges_max=5.1")],
)
def test_an_integer_inference_type_takes_the_given_ranges(tmp_path, function, flags):
    flags += " --inference_type=QUANTIZED_UINT8 --mean_values=128 --std_dev_values=128"
    file = tflite_convert(function, tmp_path, flags)
    got = litert.load(file)({"a": np.round(X * 128 + 128).astype("uint8")})["y0"]
    assert got.dtype == "uint8"
    np.testing.assert_allclose(got * 0.02, function(X), atol=0.04)


@pytest.mark.parametrize(
    ("function", "flags", "types"),
    [
        (trained, "--target_ops=TFLITE_BUILTINS_INT8", "float32 float32"),
        (trained, "--inference_type=UINT8 --inference_input_type=FLOAT 128", "float32 uint8"),
        (trained, "--inference_type=UINT8 --inference_input_type=INT8 0", "int8 uint8"),
        (plain, "--inference_input_type=UINT8 128", "uint8 float32"),
        (plain, "--inference_input_type=INT8 --post_training_quantize 0", "int8 float32"),
        (plain, "--inference_type=INT8 --post_training_quantize 0", "float32 float32"),
        (plain, "--inference_type=INT8 --inference_input_type=FLOAT SAMPLES", "float32 int8"),
        (plain, f"--target_ops={INT16_OPS} SAMPLES", "float32 float32"),
    ],
)
def test_each_side_has_the_type_that_its_flag_asks_for(tmp_path, function, flags, types):
    np.save(tmp_path / "s.npy", X)
    flags, _, last = flags.rpartition(" ") if " " in flags else (flags, "", "")
    if last == "SAMPLES":
        flags += f" --calibration={tmp_path / 's.npy'}"
    elif last:
        flags += f" --mean_values={last} --std_dev_values=128"
    file = tflite_convert(function, tmp_path, flags)
    source, result = types.split()
    x = X if source == "float32" else np.round(X * 128 + int(last)).astype(source)
    got = litert.load(file)({"a": x})["y0"]
    assert got.dtype == result
    if result != "float32":
        scale, zero = litert.interpreter(file).get_output_details()[0]["quantization"]
        got = (got.astype("float32") - zero) * scale
    np.testing.assert_allclose(got, function(X), atol=0.04)


def test_only_a_float_op_set_lets_an_op_stay_in_float(tmp_path):
    wavy = lambda x: tf.sin(trained(x))  # noqa: E731
    with pytest.raises(AssertionError, match="SIN"):
        tflite_convert(wavy, tmp_path, "--target_ops=TFLITE_BUILTINS_INT8")
    file = tflite_convert(wavy, tmp_path, "--target_ops=TFLITE_BUILTINS_INT8,TFLITE_BUILTINS")
    assert litert.operators(file) == ["QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE", "SIN"]


def limits(kernel):
    peaks = np.abs(kernel).max((0, 1, 2)) * np.float32(1.2)
    return -peaks, peaks


def by_variables(x, low, high, **options):
    return tf.quantization.fake_quant_with_min_max_vars(x, low, high, **options)


ROUNDINGS = {
    "plain": by_variables,
    "narrow": lambda x, low, high: by_variables(x, low, high, narrow_range=True),
    "symmetric": lambda x, low, high: tf.quantization.quantize_and_dequantize_v2(
        x, -high, high, range_given=True
    ),
}
IMAGE = normal(1, 8, 8, 4).clip(-1, 1)
KERNELS = weights(3, 3, 4, 8), weights(1, 1, 8, 8)


def trained_network(x, rounded):
    """As the model optimization toolkit leaves one: weights by channel, and ranges after ReLU."""
    first, second = (
        tf.quantization.fake_quant_with_min_max_vars_per_channel(k, *limits(k), narrow_range=True)
        for k in KERNELS
    )
    x = rounded(x, -1.0, 1.0)
    x = rounded(tf.nn.relu(tf.nn.conv2d(x, first, 1, "SAME") + normal(8) / 8), 0.0, 3.0)
    y = rounded(tf.nn.conv2d(x, second, 1, "SAME"), -2.0, 2.5)
    x = tf.nn.max_pool2d(rounded(tf.nn.relu(x + y), 0.0, 5.0), 2, 2, "VALID")
    return tf.reshape(x, (1, -1))


@pytest.mark.parametrize("has_samples", [False, True])
@pytest.mark.parametrize("kind", ROUNDINGS)
def test_nothing_is_left_of_fake_quantization_but_its_scales(tmp_path, kind, has_samples):
    network = lambda x: trained_network(x, ROUNDINGS[kind])  # noqa: E731
    graph, flags = tf_models.save_graph(tf_models.trace(network, {"a": IMAGE}), tmp_path)
    np.savez(tmp_path / "s.npz", a=normal(4, *IMAGE.shape) / 10)
    flags += ["--calibration", tmp_path / "s.npz"] if has_samples else []
    file = tmp_path / "m.tflite"
    lathe("convert", graph, "-o", file, "--quantize", "int8", *flags)
    integer = ["CONV_2D", "CONV_2D", "ADD", "MAX_POOL_2D", "RESHAPE"]
    assert litert.operators(file) == ["QUANTIZE", *integer, "DEQUANTIZE"]

    model = litert.tables(file).subgraphs[0]
    scales = lambda tensor: model.tensors[tensor].quantization.scale  # noqa: E731
    for op, kernel in zip(model.operators[1:3], KERNELS, strict=True):
        np.testing.assert_allclose(scales(op.inputs[1]), limits(kernel)[1] / 127, rtol=1e-5)
    step = {"plain": 5 / 255, "narrow": 5 / 254, "symmetric": 5 / 127}[kind]
    np.testing.assert_allclose(scales(model.operators[3].outputs[0]), step, rtol=1e-5)
    got = litert.load(file)({"a": IMAGE})["y0"]
    np.testing.assert_allclose(got, network(IMAGE), atol=2.01 * step)
