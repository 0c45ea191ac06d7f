"""The command line of TensorFlow's tflite_convert."""

import argparse
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from harness import litert
from harness.command import BINARY, ROOT, lathe, refused
from harness.compare import assert_outputs
from harness.values import floats
from tensorflow.lite.python import tflite_convert

X = floats(2, 3)


@pytest.fixture(scope="module")
def graph():
    with tf.Graph().as_default() as made:
        x, k = (tf.compat.v1.placeholder(tf.float32, name=name) for name in "xk")
        tf.multiply(tf.sin(x, name="sine"), k, name="y")
    return made.as_graph_def()


@pytest.fixture
def frozen(tmp_path, graph):
    (tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    return [
        "tflite_convert",
        f"--graph_def_file={tmp_path / 'frozen.pb'}",
        f"--output_file={tmp_path / 'out.bin'}",
        *("--input_arrays=x,k", "--input_shapes=-1,3:", "--output_arrays=y"),
    ]


def assert_converted(folder):
    got = litert.load(folder / "out.bin")({"x": X, "k": np.array(2, "float32")})
    assert_outputs(got, {"y": 2 * np.sin(X)})


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--enable_v1_converter --drop_control_dependency --output_format tflite",
        "--inference_type=FLOAT --inference_input_type=float --change_concat_input_ranges=FALSE",
        "--target_ops=TFLITE_BUILTINS,SELECT_TF_OPS --experimental_new_converter True",
        "--post_training_quantize --nopost_training_quantize --allow_custom_ops=false",
        "--output_arrays=sine --output_arr y --input_shapes -1,3:",
    ],
)
def test_frozen_graph_converts(tmp_path, frozen, flags):
    lathe(*frozen, *flags.split())
    assert_converted(tmp_path)


def test_binary_answers_to_the_name(tmp_path, frozen):
    (tmp_path / "tflite_convert").symlink_to(BINARY)
    subprocess.run([tmp_path / "tflite_convert", *frozen[1:]], check=True)
    assert_converted(tmp_path)


def test_saved_model_gives_the_chosen_signatures(tmp_path):
    spec = tf.TensorSpec([None, 3], name="x")
    signatures = {
        op.__name__: tf.function(lambda x, op=op: {"y": op(x)}).get_concrete_function(spec)
        for op in (tf.sin, tf.cos, tf.exp)
    }
    tf.saved_model.save(tf.Module(), str(tmp_path / "saved"), signatures)
    out = tmp_path / "out.tflite"
    words = ["tflite_convert", "--saved_model_dir", tmp_path / "saved", "--output_file", out]
    words.append("--saved_model_signature_key=sin,exp")
    lathe(*words, "--saved_model_tag_set=serve")
    assert sorted(Interpreter(model_path=str(out)).get_signature_list()) == ["exp", "sin"]
    assert_outputs(litert.load(out, signature="exp")({"x": X}), {"y": np.exp(X)})
    assert "train" in refused(*words, "--saved_model_tag_set=train")


def test_signatures_that_are_left_out_are_named(tmp_path):
    function = tf.function(lambda x: -x).get_concrete_function(tf.TensorSpec([3], name="x"))
    tf.saved_model.save(tf.Module(), tmp_path, {"serving_default": function, "train": function})
    words = "convert", tmp_path, "-o", tmp_path / "m.tflite"
    assert "without the signatures 'train'" in lathe(*words)
    assert "signature train" in lathe(*words, "--all-signatures")


def test_unknown_op_becomes_a_custom_op(tmp_path, frozen, graph):
    changed = type(graph).FromString(graph.SerializeToString())
    sine = next(node for node in changed.node if node.name == "sine")
    sine.op, sine.attr["order"].i = "Mystery", 7
    sine.attr["_output_shapes"].list.shape.append(tf.TensorShape([None, 3]).as_proto())
    (tmp_path / "frozen.pb").write_bytes(changed.SerializeToString())
    assert "Mystery" in refused(*frozen)
    lathe(*frozen, "--allow_custom_ops")
    root = schema.ModelT.InitFromPackedBuf((tmp_path / "out.bin").read_bytes(), 0)
    first = root.subgraphs[0].operators[0]
    assert root.operatorCodes[first.opcodeIndex].customCode == b"Mystery"
    assert flexbuffers.Loads(bytes(first.customOptions))["order"] == 7


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--keras_model_file=m.h5", "model.export"),
        ("--quantize_to_float16", "needs --post_training_quantize"),
        ("--inference_type=QUANTIZED_UINT8", "needs --mean_values"),
        ("--default_ranges_min -6", "one number each"),
        ("--target_ops=INT4", "it takes TFLITE_BUILTINS"),
        ("--target_ops=SELECT_TF_OPS", "no Flex ops"),
        ("--output_format=GRAPHVIZ_DOT", "--to mlir"),
        ("--experimental_new_converter=false", "TOCO"),
        ("--mean_values=0 --dump_graphviz_dir=d", "--dump_graphviz_dir is refused"),
        ("--input_file=g.pb", "use --graph_def_file"),
        ("--input=x", "could be any of"),
        ("--colour", "no flag '--colour'"),
        ("--allow_custom_ops=perhaps", "true or false"),
        ("--input_shapes=1,3", "1 shapes"),
        ("--input_shapes=1,x:", "'x'"),
        ("--output_arrays=", "needs --input_arrays and --output_arrays"),
        ("--saved_model_dir=d", "give one of"),
        ("--saved_model_tag_set=serve", "takes no tags"),
        ("--output_file", "needs a value"),
        ("stray", "not a flag"),
    ],
)
def test_flag_is_refused_with_a_reason(tmp_path, frozen, flags, reason):
    assert reason in refused(*frozen, *flags.split(), status=2)
    assert not (tmp_path / "out.bin").exists()


@pytest.mark.parametrize("is_tf2", [False, True])
def test_each_of_tensorflows_flags_is_in_the_help_and_the_manual(is_tf2):
    parser: argparse.ArgumentParser = tflite_convert._get_parser(is_tf2)
    flags = {name for action in parser._actions[1:] for name in action.option_strings}
    assert flags <= set(lathe("tflite_convert", "--help").split())
    manual = (ROOT / "docs/reference/tflite-convert.md").read_text()
    assert [flag for flag in flags if f"`{flag}`" not in manual] == []
