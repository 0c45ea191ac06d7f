import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from harness.tf_files import HIDDEN, X, assert_close, dense_graph, refusal, run, save_v2
from tensorflow.python import pywrap_mlir

TEXT = """
func @main(%x: tensor<*xf32>) -> tensor<*xf32>
    attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
  %0 = "tf.Abs"(%x) : (tensor<*xf32>) -> tensor<*xf32> loc("size")
  %1 = "tf.Neg"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
"""


def write(folder, text):
    (folder / "model.txt").write_text("\ufeff" + text, newline="\r\n")
    return folder / "model.txt"


def test_inputs_and_outputs_can_be_chosen(tmp_path):
    model = write(tmp_path, TEXT)
    assert_close(run(tmp_path, model, "--input", "x=2x3", x=X), y=-abs(X))
    assert_close(run(tmp_path, model, "--input", "size=2x3", size=X), y=-X)
    assert_close(run(tmp_path, model, "--input", "x=2x3", "--output", "size", x=X), size=abs(X))


def test_islands_as_tensorflow_writes_them(tmp_path):
    text = pywrap_mlir.import_graphdef(
        text_format.MessageToString(dense_graph()), "", False, ["x"], ["DT_FLOAT"], ["2,3"], ["y"]
    )
    assert "tf_executor.island" in text
    assert_close(run(tmp_path, write(tmp_path, text), x=X), y=-HIDDEN)


def test_a_saved_model_as_tensorflow_writes_it(tmp_path):
    text = tf.mlir.experimental.convert_saved_model_v1(
        str(save_v2(tmp_path / "saved")), "", "serve", True, False
    )
    assert "tf_saved_model.global_tensor" in text
    assert_close(run(tmp_path, write(tmp_path, text), x=X), y=-HIDDEN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT, "has no shape"),
        (TEXT[:-40], "is truncated"),
        (TEXT.replace('"x"', '"x,z"'), "names 2 inputs"),
        (TEXT.replace("tf.Neg", "tf.AddV2"), "needs 2 operands"),
        (TEXT.replace('"y"', "[" * 5000), "nested more than 512 deep"),
    ],
    ids=["unranked", "cut", "names", "operands", "depth"],
)
def test_bad_text_is_explained(tmp_path, text, words):
    assert words in refusal(tmp_path, write(tmp_path, text))


def large_constant(digits):
    return f"""func.func @main(%x: tensor<1000xf32>) -> tensor<1000xf32> {{
      %w = "tf.Const"() {{device = "", value = dense<"0x{digits}"> : tensor<1000xf32>}}
        : () -> tensor<1000xf32>
      %y = "tf.AddV2"(%x, %w) : (tensor<1000xf32>, tensor<1000xf32>) -> tensor<1000xf32>
      return %y : tensor<1000xf32>
    }}"""


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_a_large_constant_is_decoded_from_the_file(tmp_path, case):
    w = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    model = write(tmp_path, large_constant(case(w.tobytes().hex())))
    assert_close(run(tmp_path, model, arg0=w), result0=2 * w)


@pytest.mark.parametrize(
    ("digits", "words"),
    [("0" * 7999 + "g", "no hexadecimal digit"), ("0" * 7992, "cannot hold")],
    ids=["letter", "count"],
)
def test_a_large_constant_with_wrong_digits_is_refused(tmp_path, digits, words):
    assert words in refusal(tmp_path, write(tmp_path, large_constant(digits)))
