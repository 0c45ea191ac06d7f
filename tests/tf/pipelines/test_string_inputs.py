"""The flags that a refusal offers for a model that takes strings must work as they stand."""

import json
import shlex

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import suite
from harness.command import lathe, refused
from harness.values import floats, weight

v1 = tf.compat.v1
WORDS = ["red", "green", "blue"]


def offered(folder, model):
    message = refused("convert", model, "-o", folder / "out.tflite")
    return shlex.split(message.partition("to do without the strings, pass ")[2])


def shapes_in(flags):
    """From the name of each input that is offered to its shape."""
    pairs = zip(flags[::2], flags[1::2], strict=True)
    return dict(value.rsplit("=", 1) for flag, value in pairs if flag == "--input")


def save(folder, function, specs, *held):
    root = tf.Module()
    root.held, root.f = held, tf.function(function, specs, autograph=False)
    tf.saved_model.save(root, str(folder / "model"), root.f)
    return folder / "model"


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
def test_text_is_cut_at_its_padded_ids(tmp_path, library):
    tokens = library.layers.TextVectorization(vocabulary=WORDS, output_sequence_length=4)

    def rest(ids):
        return {"y": tf.reduce_mean(tf.gather(weight(5, 3), ids), 1)}

    specs = [tf.TensorSpec([None], "string", "text")]
    model = save(tmp_path, lambda x: rest(tokens(x)), specs, tokens._lookup_layer.lookup_table)
    flags = offered(tmp_path, model)
    [(name, shape)] = shapes_in(flags).items()
    assert shape in ("?x4", "?x?")
    ids = np.asarray(tokens(["Red, blue!", "green grey red red blue"]))
    suite.check(model, flags, [({name: ids}, {"y": rest(ids)["y"].numpy()})], tmp_path, ["tflite"])


def test_each_feature_is_cut_before_its_weights(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(WORDS, [1, 2, 3]), 0)
    # Both calls have an op of the same name.
    find = tf.function(lambda x: table.lookup(x), autograph=False)  # noqa: PLW0108

    def rest(a, b, c, x):
        parts = [tf.gather(weight(4, 2, seed=i), ids) for i, ids in enumerate([a, b, c])]
        return tf.concat([*parts, x], 1) @ weight(8, 3)

    def function(a, b, c, x):
        y = rest(find(a), find(b), tf.strings.to_hash_bucket_fast(c, 4), x)
        return {"y": y, "label": tf.gather(WORDS, tf.argmax(y, 1))}

    specs = [
        *(tf.TensorSpec([None], "string", name) for name in "abc"),
        tf.TensorSpec([None, 2], name="x"),
    ]
    model = save(tmp_path, function, specs, table)
    flags = offered(tmp_path, model)
    assert flags[-2:] == ["--output", "y"]
    [survey] = json.loads(lathe("inspect", model, "--json"))["signatures"]
    assert shlex.split(survey["cut"]) == flags
    assert survey["behind_cut"]["refusals"]["tflite"] is None
    assert "to tflite: converts" in lathe("inspect", model)
    values = [np.int32([1, 0]), np.int32([3, 2]), np.int64([0, 3]), floats(2, 2)]
    inputs = dict(zip([*shapes_in(flags), "x"], values, strict=True))
    suite.check(model, flags, [(inputs, {"y": rest(*values).numpy()})], tmp_path, ["run", "tflite"])


def test_a_frozen_graph_of_examples_records_no_shapes(tmp_path):
    features = {
        "size": tf.io.FixedLenFeature([2], "float32"),
        "word": tf.io.FixedLenFeature([], "string"),
    }
    with tf.Graph().as_default() as graph:
        parsed = tf.io.parse_example(v1.placeholder("string", [None], "examples"), features)
        ids = tf.strings.to_hash_bucket_fast(parsed["word"], 4)
        tf.add(parsed["size"], tf.gather(weight(4, 2), ids), "y")
    (model := tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = offered(tmp_path, model)
    assert list(shapes_in(flags).values()) == ["?x2", "?"]
    inputs = dict(zip(shapes_in(flags), [floats(3, 2), np.int64([3, 0, 1])], strict=True))
    wanted = {"y": floats(3, 2) + weight(4, 2)[[3, 0, 1]]}
    suite.check(model, flags, [(inputs, wanted)], tmp_path, ["run", "tflite"])


def test_an_output_of_labels_is_left_out(tmp_path):
    def function(x):
        return {"y": x * 2, "label": tf.gather(WORDS, tf.argmax(x, 1))}

    model = save(tmp_path, function, [tf.TensorSpec([2, 3], name="x")])
    flags = offered(tmp_path, model)
    assert flags == ["--output", "y"]
    assert "to tflite: converts" in lathe("inspect", model)
    suite.check(model, flags, [({"x": floats(2, 3)}, {"y": floats(2, 3) * 2})], tmp_path, ["run"])


def test_the_flags_choose_their_signature(tmp_path):
    def scaled(factor):
        def function(text):
            return {"y": tf.strings.to_number(text) * factor}

        return tf.function(function, [tf.TensorSpec([2], "string")], autograph=False)

    factors, model = {"serving_default": 2, "it's other": 3}, tmp_path / "model"
    tf.saved_model.save(tf.Module(), str(model), {key: scaled(x) for key, x in factors.items()})
    surveys = json.loads(lathe("inspect", model, "--json"))["signatures"]
    assert len(surveys) == 2
    for survey in surveys:
        flags = shlex.split(survey["cut"])
        [name] = shapes_in(flags)
        wanted = {"y": floats(2) * factors[survey["key"]]}
        suite.check(model, flags, [({name: floats(2)}, wanted)], tmp_path, ["run"])
