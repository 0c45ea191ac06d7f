"""What is said about ops that cannot be converted."""

import tensorflow as tf
from harness.command import lathe, refused
from harness.tf_models import save_graph, save_model, trace
from harness.values import floats


def refusal(folder, function, save=save_graph):
    model, flags = save(trace(function, {"a": floats(3)}), folder)
    return refused("convert", model, *flags, "-o", folder / "out.tflite")


def test_all_needed_ops_are_listed_with_a_cut(tmp_path):
    def model(x):
        tf.strings.length(tf.as_string(x), name="unneeded")
        return tf.strings.to_number(tf.as_string(x, name="print"), name="parse") + 1

    message = refusal(tmp_path, model)
    assert "2 operations" in message
    assert message.index("'print'") < message.index("'parse'") < message.index("--input parse=")
    assert "unneeded" not in message


def test_an_unknown_write_to_live_state_is_refused(tmp_path):
    v = tf.Variable(floats(3))

    def model(x):
        y = v + x
        tf.raw_ops.DestroyResourceOp(resource=v.handle)
        return y

    assert "DestroyResourceOp" in refusal(tmp_path, model, save_model)


def convert_text(folder, body, run, *flags):
    (folder / "model.mlir").write_text(f"""
      func.func @main(%a: tensor<3xf32>) -> tensor<3xf32> {{
        %0 = {body} : (tensor<3xf32>) -> tensor<3xf32>
        return %0 : tensor<3xf32>
      }}
      func.func private @again(%a: tensor<3xf32>) -> tensor<3xf32> {{
        %0 = "tf.PartitionedCall"(%a) {{f = @again}} : (tensor<3xf32>) -> tensor<3xf32>
        return %0 : tensor<3xf32>
      }}""")
    return run("convert", folder / "model.mlir", "--to", "mlir", "-o", folder / "out.mlir", *flags)


def test_endless_recursion_is_refused(tmp_path):
    assert "recursive" in convert_text(tmp_path, '"tf.PartitionedCall"(%a) {f = @again}', refused)


def test_an_unknown_op_may_become_a_custom_op(tmp_path):
    op = '"tf.Mine"(%a) {level = 7}'
    assert "Mine" in convert_text(tmp_path, op, refused)
    convert_text(tmp_path, op, lathe, "--allow-custom-ops")
    assert "level = 7" in (tmp_path / "out.mlir").read_text()
