"""Small TensorFlow models for the readers' tests, and a way to run them."""

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from harness.command import lathe, refused

v1 = tf.compat.v1
X = np.array([[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]], np.float32)
WEIGHTS = np.random.default_rng(0).normal(size=(3, 100)).astype(np.float32)
HIDDEN = np.maximum(X @ WEIGHTS, 0)


def run(folder, model, *flags, **inputs):
    """The outputs by name, in the model's order."""
    np.savez(folder / "in.npz", **inputs)
    lathe("run", model, *flags, "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    return dict(np.load(folder / "out.npz"))


def refusal(folder, model, *flags):
    message = refused("convert", model, *flags, "-o", folder / "out.tflite")
    assert not (folder / "out.tflite").exists()
    return message


def assert_close(got, **want):
    assert list(got) == list(want)
    for name, value in want.items():
        np.testing.assert_allclose(got[name], value, rtol=1e-5, atol=1e-5, err_msg=name)


def write_graph(folder, graph):
    message = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    (folder / "graph.pb").write_bytes(message.SerializeToString())
    return folder / "graph.pb"


def layers(x, weights):
    return tf.negative(tf.nn.relu(tf.matmul(x, weights), name="hidden"), name="y")


def dense_graph():
    with tf.Graph().as_default() as graph:
        layers(v1.placeholder(tf.float32, [None, 3], "x"), tf.constant(WEIGHTS, name="w"))
    return graph.as_graph_def()


def save_v2(path, **options):
    root = tf.Module()
    root.w = tf.Variable(WEIGHTS, name="w")
    spec = [tf.TensorSpec([2, 3], name="x")]
    signatures = {
        "serving_default": tf.function(lambda x: {"y": layers(x, root.w)}, spec, autograph=False),
        "other": tf.function(lambda x: {"b": x + 1, "a": x * 2}, spec, autograph=False),
    }
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(**options))
    return path


def save_v1(path, *, as_text=False, tags=("serve",), **variable):
    """A model with an optimizer, whose weights differ from their initializer's."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 3], "pixels")
        weights = v1.get_variable("w", WEIGHTS.shape, **variable)
        y = layers(x, weights)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        parts = v1.trainable_variables()
        for part, value in zip(parts, np.array_split(WEIGHTS, len(parts), 1), strict=True):
            session.run(part.assign(value))
        builder = v1.saved_model.Builder(str(path))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder.add_meta_graph_and_variables(session, tags[:1], {"serving_default": signature})
        for tag in tags[1:]:
            builder.add_meta_graph([tag], {"serving_default": signature})
        builder.save()
    if as_text:
        # TensorFlow's own text comes from str(), which leaves quotes in bytes unescaped.
        message = parse_saved_model(str(path))
        (path / "saved_model.pbtxt").write_text(text_format.MessageToString(message))
        (path / "saved_model.pb").unlink()
    return path
