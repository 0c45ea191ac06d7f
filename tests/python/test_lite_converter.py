"""Scripts written for tf.lite.TFLiteConverter."""

import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from harness.compare import assert_close
from harness.values import floats
from tensorlathe import Refusal, UsageError, lite

X = floats(1, 40)
WIDE = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(64, "relu"), keras.layers.Dense(5)]
    return keras.Sequential([keras.Input((40,)), *layers])


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    model.export(folder, verbose=False)
    return folder


def samples():
    for seed in range(40):
        yield [floats(1, 40, seed=seed)]


def invoke(content, x=X):
    """As scripts do, by index. It returns the result as floats, and the types of all tensors."""
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    [given], [made] = interpreter.get_input_details(), interpreter.get_output_details()
    if (step := given["quantization"])[0]:
        limits = np.iinfo(given["dtype"])
        x = np.clip(np.round(x / step[0]) + step[1], limits.min, limits.max).astype(given["dtype"])
    interpreter.set_tensor(given["index"], x)
    interpreter.invoke()
    y, (scale, zero) = interpreter.get_tensor(made["index"]), made["quantization"]
    types = {np.dtype(tensor["dtype"]).name for tensor in interpreter.get_tensor_details()}
    return (y.astype("float32") - zero) * (scale or 1), (given["dtype"], made["dtype"]), types


def test_each_constructor_gives_the_model(model, saved):
    function = tf.function(model).get_concrete_function(tf.TensorSpec([1, 40]))
    for converter in (
        lite.TFLiteConverter.from_keras_model(model),
        lite.TFLiteConverter.from_saved_model(saved, signature_keys=["serving_default"]),
        lite.TFLiteConverter.from_saved_model(saved, tags="serve"),
        lite.TFLiteConverter.from_concrete_functions([function], model),
    ):
        assert_close(invoke(converter.convert())[0], model(X))
    converter = lite.TFLiteConverter.experimental_from_jax([jnp.tanh], [[("x", X)]])
    assert_close(invoke(converter.convert())[0], np.tanh(X))


def test_several_functions_become_signatures():
    @tf.function
    def encode(x):
        return x + 1

    @tf.function
    def decode(code):
        return code * 2

    functions = [f.get_concrete_function(tf.TensorSpec([1, 40])) for f in (encode, decode)]
    content = lite.TFLiteConverter.from_concrete_functions(functions).convert()
    runner = Interpreter(model_content=content).get_signature_runner
    assert_close(runner("encode")(x=X)["output_0"], X + 1)
    assert_close(runner("decode")(code=X)["output_0"], X * 2)


@pytest.mark.parametrize(
    ("dataset", "ops", "types", "ports", "stored"),
    [
        (None, [], [], (tf.float32, tf.float32), "int8"),
        (None, [], [tf.float16], (tf.float32, tf.float32), "float16"),
        (samples, [], [], (tf.float32, tf.float32), "int8"),
        (samples, [tf.lite.OpsSet.TFLITE_BUILTINS_INT8], [], (tf.uint8, tf.int8), "int8"),
        (lite.RepresentativeDataset(samples), [WIDE], [], (tf.int16, tf.float32), "int16"),
    ],
)
def test_quantization_settings_mean_what_they_do_in_tensorflow(
    model, saved, dataset, ops, types, ports, stored
):
    converter = lite.TFLiteConverter.from_saved_model(saved)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = dataset
    converter.target_spec.supported_ops = ops or converter.target_spec.supported_ops
    converter.target_spec.supported_types = types
    converter.inference_input_type, converter.inference_output_type = ports
    y, found, held = invoke(converter.convert())
    assert found == tuple(port.as_numpy_dtype for port in ports)
    assert stored in held
    assert np.linalg.norm(y - model(X)) < 0.05 * np.linalg.norm(model(X))


def test_saved_model_gives_all_its_signatures(tmp_path):
    signatures = {
        op.__name__: tf.function(lambda x, op=op: op(x)).get_concrete_function(tf.TensorSpec([1]))
        for op in (tf.sin, tf.cos)
    }
    tf.saved_model.save(tf.Module(), tmp_path, signatures)
    content = lite.TFLiteConverter.from_saved_model(tmp_path).convert()
    assert sorted(lite.Interpreter(model_content=content).get_signature_list()) == ["cos", "sin"]


def function_converter(function):
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(X.shape))
    converter = lite.TFLiteConverter.from_concrete_functions([concrete])
    converter.optimizations = [lite.Optimize.DEFAULT]
    return converter


def test_model_trained_with_fake_quantization_computes_in_integers():
    def layer(x):
        fake = tf.quantization.fake_quant_with_min_max_args
        return fake(fake(x, -4, 4) @ fake(floats(40, 5) / 8, -1, 1, narrow_range=True), -4, 4)

    interpreter = Interpreter(model_content=function_converter(layer).convert())
    [product] = [op for op in interpreter._get_ops_details() if op["op_name"] == "FULLY_CONNECTED"]
    assert interpreter.get_tensor_details()[product["outputs"][0]]["dtype"] == np.int8


def test_float_ops_are_allowed_as_they_are_in_tensorflow():
    converter = function_converter(tf.sin)
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8, "SELECT_TF_OPS"]
    assert np.abs(invoke(converter.convert())[0] - np.sin(X)).max() < 0.05
    converter.target_spec = lite.TargetSpec(supported_ops=None, supported_types=[tf.int8])
    with pytest.raises(Refusal, match="SIN|sin"):
        converter.convert()


def test_ruined_quantization_is_mended_aloud_or_refused():
    converter = function_converter(lambda x: tf.concat([x * 640, tf.sigmoid(x)], 1))
    converter.representative_dataset = samples
    with pytest.warns(UserWarning, match="stay in float"):
        assert_close(invoke(converter.convert())[0][:, 40:], tf.sigmoid(X), 0.03)
    converter.inference_output_type = tf.int8
    with pytest.raises(Refusal, match="an error of"):
        converter.convert()
    converter.max_error = np.inf
    with pytest.warns(UserWarning, match="one scale"):
        converter.convert()


def test_model_with_only_its_weights_trained_gets_int8_weights():
    def layer(x):
        return x @ tf.quantization.fake_quant_with_min_max_args(floats(40, 64), -1, 1)

    y, _, held = invoke(function_converter(layer).convert())
    assert "int8" in held
    assert np.linalg.norm(y - layer(X)) < 0.05 * np.linalg.norm(y)


def test_settings_of_tutorials_are_taken(model, saved):
    converter = lite.TFLiteConverter.from_saved_model(saved)
    converter.target_spec.supported_ops = ["TFLITE_BUILTINS", "SELECT_TF_OPS"]
    theirs = vars(tf.lite.TFLiteConverter([]))
    for name, default in lite.WITHOUT_EFFECT.items():
        assert getattr(converter, name) == theirs[name]
        setattr(converter, name, not default)
    assert_close(invoke(converter.convert())[0], model(X))


@pytest.mark.parametrize(
    ("dataset", "setting", "scales"),
    [
        (samples, "", [1, 1]),
        (samples, "_quantization_for_dense_layers", [32, 1]),
        (None, "_quantization_for_dense_layers", [32, 1]),
    ],
)
def test_per_channel_scales_can_be_switched_off(dataset, setting, scales):
    def layers(x):
        x = tf.nn.conv2d(tf.reshape(x, [1, 1, 1, 40]), floats(1, 1, 40, 32), 1, "SAME")
        return tf.reshape(tf.tanh(x / 4), [1, 32]) @ floats(32, 48)

    converter = function_converter(layers)
    converter.representative_dataset = dataset
    setattr(converter, "_experimental_disable_per_channel" + setting, True)
    content = converter.convert()
    tensors = Interpreter(model_content=content).get_tensor_details()
    found = {x["shape"].prod(): len(x["quantization_parameters"]["scales"]) for x in tensors}
    assert [found[40 * 32], found[32 * 48]] == scales
    assert np.linalg.norm(invoke(content)[0] - layers(X)) < 0.05 * np.linalg.norm(layers(X))


def test_option_that_is_lacking_raises(saved):
    converter = lite.TFLiteConverter.from_saved_model(saved)
    with pytest.raises(AttributeError, match="_experimental_calibrate_only"):
        converter._experimental_calibrate_only = True
    with pytest.raises(AttributeError, match="experimental_supported_backends"):
        converter.target_spec.experimental_supported_backends = ["GPU"]
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    with pytest.raises(UsageError, match="EXPERIMENTAL_SPARSITY"):
        converter.convert()
    converter.optimizations, converter.inference_input_type = [], tf.int8
    with pytest.raises(UsageError, match="Optimize.DEFAULT"):
        converter.convert()
    converter.optimizations = [lite.Optimize.DEFAULT]
    with pytest.raises(Refusal):
        converter.convert()
