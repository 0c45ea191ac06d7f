"""TensorFlow 1 control flow, against a session that runs the same graph."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from harness.tf_files import assert_close, refusal, run, v1, write_graph
from tensorflow.python import pywrap_mlir


@pytest.fixture(autouse=True)
def frames():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def repeat(count, body, x):
    return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, body(i, y)), (0, x))[1]


def one_predicate_in_a_chain(x):
    positive = x > 0
    y = tf.cond(positive, lambda: x + 1, lambda: x * 3)
    return tf.cond(positive, lambda: y * x, lambda: y - 5)


def several_results(x):
    a, b = tf.cond(x > 0, lambda: (x, tf.constant(4.0)), lambda: (tf.sin(x), x * x))
    return a - b


def nested_conditionals(x):
    return tf.cond(x > 0, lambda: tf.cond(x > 2, lambda: x * 2, lambda: -x), lambda: x + 10)


def nested_loops(x):
    return repeat(3, lambda i, y: repeat(i + 1, lambda _, z: z * 0.5 + x, y), x)


def conditional_in_a_loop(x):
    return repeat(4, lambda i, y: tf.cond(i % 2 > 0, lambda: y + x, lambda: y * 2), x)


def invariant_conditional_in_a_loop(x):
    positive = x > 0
    return repeat(2, lambda _, y: y + tf.cond(positive, lambda: x, lambda: 7.0), x)


def loop_in_a_conditional(x):
    return tf.cond(x > 0, lambda: repeat(3, lambda _, y: y * x, x), lambda: x - 1)


def merge_position(x):
    no, yes = tf.raw_ops.Switch(data=x, pred=x > 0)
    value, position = tf.raw_ops.Merge(inputs=[yes * 2, no])
    return value + 100 * tf.cast(position, tf.float32)


def training_flag_hides_a_branch(x):
    def training():
        return tf.strings.to_number(tf.as_string(x + labels))

    labels = v1.placeholder(tf.float32, name="labels")
    return tf.cond(v1.placeholder_with_default(False, []), training, lambda: x * 2)


def build(function):
    with tf.Graph().as_default() as graph:
        tf.identity(function(v1.placeholder(tf.float32, [], "x")), "y")
    assert any(node.type == "Merge" for node in graph.get_operations())
    return graph


@pytest.mark.parametrize(
    "function",
    [
        one_predicate_in_a_chain,
        several_results,
        nested_conditionals,
        nested_loops,
        conditional_in_a_loop,
        invariant_conditional_in_a_loop,
        loop_in_a_conditional,
        merge_position,
        training_flag_hides_a_branch,
    ],
)
def test_agrees_with_a_session(tmp_path, function):
    graph = build(function)
    model = write_graph(tmp_path, graph)
    feeds = {"labels:0": 0} if function is training_flag_hides_a_branch else {}
    with v1.Session(graph=graph) as session:
        for x in np.float32([-1.5, 1.25, 3]):
            want = session.run("y:0", {"x:0": x, **feeds})
            assert_close(run(tmp_path, model, "--output", "y", x=x), y=want)


def test_frames_in_islands_agree_with_a_session(tmp_path):
    graph = build(conditional_in_a_loop)
    source = text_format.MessageToString(graph.as_graph_def())
    text = pywrap_mlir.import_graphdef(source, "", False, ["x"], ["DT_FLOAT"], [""], ["y"])
    assert "tf_executor.NextIteration.Sink" in text
    (tmp_path / "model.mlir").write_text(text)
    with v1.Session(graph=graph) as session:
        want = session.run("y:0", {"x:0": 3})
    assert_close(run(tmp_path, tmp_path / "model.mlir", "--input", "x=", x=np.float32(3)), y=want)


def test_an_output_inside_a_branch_is_refused(tmp_path):
    model = write_graph(tmp_path, build(one_predicate_in_a_chain))
    assert "only inside" in refusal(tmp_path, model, "--output", "cond/mul")
