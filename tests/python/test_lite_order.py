"""Scripts reach ports by index, so the drop-in converters must order them as TensorFlow's does."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter
from harness.command import lathe
from harness.compare import assert_close
from harness.values import floats
from tensorlathe import lite

SPECS = [tf.TensorSpec([1, width]) for width in (1, 2, 3, 4)]


def twelve(query, key, Value, *, mask):  # noqa: N803
    total = sum(tf.reduce_sum(x) * x.shape[1] for x in (query, key, Value, mask))
    return [total * tf.ones([1, width + 1]) for width in range(12)]


def concrete(function=twelve):
    return tf.function(function).get_concrete_function(*SPECS[:3], mask=SPECS[3])


def by_index(content):
    """The inputs' shapes, and the outputs."""
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    shapes = [tuple(port["shape"]) for port in interpreter.get_input_details()]
    for port, shape in zip(interpreter.get_input_details(), shapes, strict=True):
        interpreter.set_tensor(port["index"], floats(*shape))
    interpreter.invoke()
    return shapes, [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def assert_alike(ours, theirs):
    (our_shapes, got), (their_shapes, want) = by_index(ours), by_index(theirs)
    assert our_shapes == their_shapes
    for y, wanted in zip(got, want, strict=True):
        assert_close(y, wanted)
    if signatures := Interpreter(model_content=theirs).get_signature_list():
        found = Interpreter(model_content=ours).get_signature_list()
        assert list(found) == list(signatures)
        for key, ports in signatures.items():
            assert {side: sorted(names) for side, names in found[key].items()} == ports


def check(constructor, *arguments):
    converters = (getattr(module.TFLiteConverter, constructor) for module in (lite, tf.lite))
    assert_alike(*(make(*arguments).convert() for make in converters))


@pytest.mark.parametrize("owner", [None, tf.Module()])
def test_concrete_function(owner):
    check("from_concrete_functions", [concrete()], owner)


@pytest.mark.parametrize("owner", [None, tf.Module()])
def test_dict_of_unnamed_specs(owner):
    function = tf.function(lambda d: tf.concat([d["query"], -d["key"], d["mask"] * 2], 1))
    specs = dict(zip(["query", "key", "mask"], SPECS, strict=False))
    check("from_concrete_functions", [function.get_concrete_function(specs)], owner)


def test_concrete_function_that_its_owner_cannot_save():
    gain = tf.Variable(2.0)

    def named(query, key, value, *, mask):
        return {"zeta": query * gain, "alpha": key, "mid": value + 1, "beta": -mask}

    check("from_concrete_functions", [concrete(named)], tf.Module())


def test_saved_model_from_python_and_from_the_command(tmp_path):
    other = concrete(lambda a, b, c, *, mask: {"low": -a, "high": b * 2, "rest": c + 1, "m": mask})
    tf.saved_model.save(tf.Module(), tmp_path, {"serving_default": concrete(), "encode": other})
    check("from_saved_model", str(tmp_path), ["serving_default"])
    theirs = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    assert_alike(lite.TFLiteConverter.from_saved_model(tmp_path).convert(), theirs)
    lathe("tflite_convert", f"--saved_model_dir={tmp_path}", f"--output_file={tmp_path}/m.tflite")
    assert_alike((tmp_path / "m.tflite").read_bytes(), theirs)


def functional(library):
    inputs = [
        library.Input((i + 1,), name=name) for i, name in enumerate(["query", "key", "Value"])
    ]
    joined = library.layers.Concatenate()(inputs)
    names = ["scores", "boxes", "count", "classes"]
    heads = [library.layers.Dense(i + 1, name=name)(joined) for i, name in enumerate(names)]
    return library.Model(inputs, heads)


def subclassed(library):
    class Model(library.Model):
        def call(self, xs):
            return twelve(*xs[:3], mask=xs[3])

    model = Model()
    model([floats(*spec.shape) for spec in SPECS])
    return model


@pytest.mark.parametrize("library", [keras, tf_keras])
@pytest.mark.parametrize("build", [functional, subclassed])
def test_keras_model(library, build):
    check("from_keras_model", build(library))


def test_lists_of_samples_are_in_the_order_of_the_files_inputs():
    converter = lite.TFLiteConverter.from_keras_model(functional(keras))
    shapes, want = by_index(converter.convert())
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[floats(*shape) for shape in shapes]]
    for y, wanted in zip(by_index(converter.convert())[1], want, strict=True):
        np.testing.assert_allclose(y, wanted, atol=0.05)


def test_jax_function_keeps_its_own_order():
    inputs = [[("query", floats(1, 2)), ("key", floats(1, 1))]]
    converter = lite.TFLiteConverter.experimental_from_jax(
        [lambda query, key: [query * i - key for i in range(12)]], inputs
    )
    shapes, got = by_index(converter.convert())
    assert shapes == [(1, 2), (1, 1)]
    assert_close(got, np.stack([floats(1, 2) * i - floats(1, 1) for i in range(12)]))


def test_names_of_any_length_are_in_the_order_of_their_fingerprints():
    names = [("output_of_a_layer_" * 12)[:length] for length in [*range(1, 70), 127, 128, 129, 200]]
    module = tf.Module()
    module.call = tf.function(lambda x: {name: x * tf.ones(len(name)) for name in names})
    function = module.call.get_concrete_function(tf.TensorSpec([1]))
    check("from_concrete_functions", [function], module)
