import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from harness.tf_files import HIDDEN, X, assert_close, dense_graph, refusal, run, v1, write_graph


def test_ends_are_the_default_outputs(tmp_path):
    assert_close(run(tmp_path, write_graph(tmp_path, dense_graph()), x=X), y=-HIDDEN)


def test_text_with_a_byte_order_mark_and_crlf_under_any_name(tmp_path):
    text = "\ufeff# a comment\n" + text_format.MessageToString(dense_graph())
    (tmp_path / "graph.bin").write_text(text, newline="\r\n")
    assert_close(run(tmp_path, tmp_path / "graph.bin", x=X), y=-HIDDEN)


def test_nodes_come_in_any_order(tmp_path):
    graph = v1.GraphDef(node=dense_graph().node[::-1])
    assert_close(run(tmp_path, write_graph(tmp_path, graph), x=X), y=-HIDDEN)


def test_outputs_keep_the_given_names_and_order(tmp_path):
    model = write_graph(tmp_path, dense_graph())
    got = run(tmp_path, model, "--output", "y:0", "--output", "hidden", x=X)
    assert_close(got, **{"y:0": -HIDDEN, "hidden": HIDDEN})


def test_a_cut_drops_what_is_before_it(tmp_path):
    with tf.Graph().as_default() as graph:
        pixels = tf.io.decode_jpeg(v1.placeholder(tf.string, [], "file"), name="pixels")
        tf.cast(pixels, tf.float32, name="y")
    model, image = write_graph(tmp_path, graph), np.uint8([[[1, 2, 250]]])
    assert "--input" in refusal(tmp_path, model)
    assert_close(run(tmp_path, model, "--input", "pixels=1x1x3", pixels=image), y=image)


def test_a_default_is_an_input_only_if_named(tmp_path):
    with tf.Graph().as_default() as graph:
        v1.placeholder(tf.int32, name="unused")
        scale = v1.placeholder_with_default(2.0, [], "scale")
        tf.multiply(v1.placeholder(tf.float32, [2, 3], "x"), scale, "y")
    model = write_graph(tmp_path, graph)
    assert_close(run(tmp_path, model, x=X), y=X * 2)
    assert_close(run(tmp_path, model, "--input", "scale=", x=X, scale=np.float32(5)), y=X * 5)


def test_attributes_with_default_values_may_be_absent(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2, 3], "x")
        tf.raw_ops.ArgMax(input=x, dimension=1, name="y")
    message = graph.as_graph_def()
    del message.node[-1].attr["output_type"], message.node[-1].attr["Tidx"]
    got = run(tmp_path, write_graph(tmp_path, message), x=X)["y"]
    assert got.dtype == np.int64 and got.tolist() == [2, 1]


def test_listed_constants_repeat_their_last_element(tmp_path):
    types = ["float16", "float32", "float64", "int8", "uint16", "int64", "uint64", "complex64"]
    graph, want = v1.GraphDef(), {}
    for name in types:
        for listed in ([3], [1, 2]):
            tensor = tf.make_tensor_proto(listed, name, shape=[2, 2])
            node = graph.node.add(name=f"{name}_{len(listed)}", op="Const")
            node.attr["dtype"].type = tensor.dtype
            node.attr["value"].tensor.CopyFrom(tensor)
            want[node.name] = tf.make_ndarray(tensor)
    assert_close(run(tmp_path, write_graph(tmp_path, graph)), **want)


def test_an_unknown_op_matters_only_if_an_output_needs_it(tmp_path):
    graph = dense_graph()
    graph.node.add(name="odd", op="Unheard", input=["hidden"])
    model = write_graph(tmp_path, graph)
    assert_close(run(tmp_path, model, "--output", "y", x=X), y=-HIDDEN)
    assert "Unheard" in refusal(tmp_path, model, "--output", "odd")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--output", "hiden"], "'hidden'"),
        (["--input", "xx=2x3"], "'x'"),
        (["--input", "x=2x4"], "does not fit"),
        (["--input", "hidden"], "has no shape"),
        (["--output", "hidden:1"], "no result number 1"),
        (["--signature", "other"], "serving_default"),
    ],
)
def test_wrong_choices_are_explained(tmp_path, flags, words):
    assert words in refusal(tmp_path, write_graph(tmp_path, dense_graph()), *flags)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda nodes: nodes[3].input.__setitem__(0, "y"), "cycle"),
        (lambda nodes: nodes.pop(1), "'w' that it does not have"),
        (lambda nodes: nodes.add(name="w", op="NoOp"), "two nodes are named 'w'"),
        (lambda nodes: nodes[2].input.pop(), "needs 2 operands"),
        (lambda nodes: nodes[1].attr["value"].tensor.tensor_shape.dim.add(size=2), "1200 bytes"),
    ],
)
def test_broken_graphs_are_explained(tmp_path, damage, words):
    graph = dense_graph()
    damage(graph.node)
    assert words in refusal(tmp_path, write_graph(tmp_path, graph), "--output", "y")


@pytest.mark.parametrize("encode", [v1.GraphDef.SerializeToString, text_format.MessageToBytes])
def test_a_truncated_file_says_so(tmp_path, encode):
    (tmp_path / "graph.pb").write_bytes(encode(dense_graph())[:700])
    assert "truncated" in refusal(tmp_path, tmp_path / "graph.pb")


def test_a_training_graph_lists_its_ends(tmp_path):
    with tf.Graph().as_default() as graph:
        loss = v1.placeholder(tf.float32, [], "x") * v1.Variable(1.0)
        tf.sigmoid(loss, "score")
        v1.train.GradientDescentOptimizer(0.1).minimize(loss)
    message = refusal(tmp_path, write_graph(tmp_path, graph))
    assert "'score'" in message and "--output" in message
