"""The ops that inspect says a file has, against each format's own tools."""

import json
from collections import Counter

import jax
import onnx
import pytest
from harness import jax_models, lathe_text, litert, onnx_models, tf_files
from harness.command import lathe
from harness.values import floats

X = floats(2, 3)


def file_ops(model, *flags):
    return json.loads(lathe("inspect", model, "--json", *flags))["signatures"][0]["file_ops"]


def test_onnx_has_its_nodes_and_those_of_its_branches(tmp_path):
    def branching(g, x):
        then, otherwise = (
            onnx_models.body(lambda h, f=f: getattr(h, f)(x)) for f in ("Sin", "Neg")
        )
        flag = g.Greater(g.ReduceSum(g.Gelu(x), keepdims=0), 0.0)
        return g.If(flag, then_branch=then, else_branch=otherwise)

    onnx.save(onnx_models.build(branching, X), tmp_path / "m.onnx")
    once = dict.fromkeys(["Gelu", "ReduceSum", "Greater", "If", "Sin", "Neg"], 1)
    assert file_ops(tmp_path / "m.onnx") == once | {"Identity": 3}
    assert "\n  file    3 Identity, 1 Gelu, 1 Greater," in lathe("inspect", tmp_path / "m.onnx")


def test_a_graph_def_has_its_nodes(tmp_path):
    graph = tf_files.dense_graph()
    assert file_ops(tf_files.write_graph(tmp_path, graph)) == Counter(x.op for x in graph.node)


def test_a_saved_model_has_the_nodes_of_the_signature_alone(tmp_path):
    model = tf_files.save_v2(tmp_path / "m")
    ops = file_ops(model, "--signature", "serving_default")
    assert (ops["MatMul"], ops["Relu"], ops["ReadVariableOp"]) == (1, 1, 1)
    assert not {"SaveV2", "RestoreV2", "AddV2"} & ops.keys()
    assert file_ops(model, "--signature", "other")["AddV2"] == 1


def test_tflite_and_ncnn_have_their_operators(tmp_path):
    source, shapes = lathe_text.save(tmp_path), ("--input", "x=2x3", "--input", "h=2x3")
    for name in "m.tflite", "m.param":
        lathe("convert", source, *shapes, "-o", tmp_path / name)
    assert file_ops(tmp_path / "m.tflite") == Counter(litert.operators(tmp_path / "m.tflite"))
    layers = (tmp_path / "m.param").read_text().splitlines()[2:]
    assert file_ops(tmp_path / "m.param") == Counter(line.split()[0] for line in layers)
    assert file_ops(source) == {"sin": 1, "sub": 1, "exp": 1}


def test_stablehlo_and_hlo_have_their_own_names(tmp_path):
    jitted = jax.jit(lambda x: jax.numpy.tanh(x @ x.T))
    assert file_ops(jax_models.save(jitted, [X], tmp_path)) == {
        f"stablehlo.{name}": 1 for name in ("transpose", "dot_general", "tanh")
    }
    module = jitted.lower(X).compiler_ir("hlo")
    (tmp_path / "m.txt").write_text(module.as_hlo_text())
    (tmp_path / "m.pb").write_bytes(module.as_serialized_hlo_module_proto())
    want = dict.fromkeys(["parameter", "transpose", "dot", "tanh"], 1)
    assert file_ops(tmp_path / "m.txt") == file_ops(tmp_path / "m.pb") == want


@pytest.mark.parametrize("kind", ["mhlo.tanh", "tf.Tanh"])
def test_mlir_text_keeps_its_dialect(tmp_path, kind):
    text = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %y = "{kind}"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      return %y : tensor<2xf32> }}"""
    assert file_ops(lathe_text.save(tmp_path, text)) == {kind: 1}
