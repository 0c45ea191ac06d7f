"""The layouts that DTensor and JAX leave in a model."""

import json

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness import targets
from harness.command import lathe, refused
from harness.compare import assert_outputs
from harness.hlo_encodings import saved
from jax import P, export
from jax.experimental.shard_alike import shard_alike
from tensorflow.dtensor.python import gen_dtensor_ops
from tensorflow.python.compiler.xla.experimental import xla_sharding
from tensorlathe import mesh

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(8, 16)).astype("float32"), RNG.normal(size=(16, 32)).astype("float32")
WANT = {"y": np.maximum(A @ B, 0)}


def layouts(model, folder, inputs, *flags, grid="x=2,y=4", want=WANT):
    """The layout of each port, once the model has proved right both whole and on the mesh."""
    assert_outputs(targets.load(model, "tflite", folder)(inputs), want)
    file, report = targets.convert(model, "stablehlo", folder, "--mesh", grid, *flags)
    assert_outputs(mesh.load(file, folder / "report.json")(inputs), want)
    ports = report["inputs"] + report.get("weights", []) + report["outputs"]
    return [",".join("+".join(axes) or "_" for axes in port["sharding"]) for port in ports]


def on_mesh(spec, names=("x", "y")):
    return jax.NamedSharding(jax.sharding.Mesh(np.reshape(jax.devices(), (2, 4)), names), spec)


def save_jax(folder, jitted, encoding="export"):
    exported = export.export(jitted)(A, B)
    if encoding == "text":
        return saved(folder / "model.mlir", exported.mlir_module())
    return saved(folder / "model.jax", exported.serialize())


def layer(a, b):
    return {"y": jax.nn.relu(a @ b)}


@pytest.mark.parametrize("encoding", ["text", "export"])
def test_jax_arguments_and_results(tmp_path, partitioner, encoding):
    given = on_mesh(P("y", "x")), on_mesh(P(None, "y"))
    jitted = jax.jit(layer, in_shardings=given, out_shardings=on_mesh(P(None, ("y", "x"))))
    model = save_jax(tmp_path, jitted, encoding)
    assert layouts(model, tmp_path, {"a": A, "b": B}) == ["y,x", "_,y", "_,y+x"]


def test_jax_constraint_spreads_to_the_ports(tmp_path, partitioner):
    def constrained(a, b):
        product = jax.lax.with_sharding_constraint(a @ b, on_mesh(P(("x", "y"), P.UNCONSTRAINED)))
        return {"y": jax.nn.relu(product)}

    model = save_jax(tmp_path, jax.jit(constrained))
    assert layouts(model, tmp_path, {"a": A, "b": B}) == ["x+y,_", "_,_", "x+y,_"]


def test_mesh_that_contradicts_the_model_names_the_tensor(tmp_path, partitioner):
    model = save_jax(tmp_path, jax.jit(layer, in_shardings=(on_mesh(P("y")), None)))
    assert "'a'" in refused("convert", model, "--mesh", "x=3", "-o", tmp_path / "out.mlir")


def test_axis_names_are_spelled_with_underscores(tmp_path):
    given = on_mesh(P("data-rows"), ("data-rows", "a,]b"))
    model = save_jax(tmp_path, jax.jit(layer, in_shardings=(given, None)))
    found = layouts(model, tmp_path, {"a": A, "b": B}, grid="data_rows=2,a__b=4")
    assert found[0] == "data_rows,_"


@pytest.mark.parametrize(
    ("attribute", "layout"),
    [
        ('mhlo.sharding = "{devices=[4,2]0,4,1,5,2,6,3,7}"', "y,x"),
        ('mhlo.sharding = "{devices=[1,2,4]<=[8] last_tile_dims={replicated}}"', "_,x"),
        ('sdy.sharding = #sdy.sharding<mesh<["x"=2, "y"=4]>, [{"y", ?}p1, {}]>', "y,_"),
        ('sdy.sharding = #sdy.sharding<mesh<["x"=2, "y"=4]>, [{"y":(1)2}, {}]>', "y.0,_"),
        ('sdy.sharding = #sdy.sharding<mesh<["x"=2, "y"=4]>, [{"y":(2)2}, {"x"}]>', "y.1,x"),
        ('mhlo.sharding = "{devices=[4,2]<=[8]}"', "x+y.0,y.1"),
        ('sdy.sharding = #sdy.sharding<@absent, [{"y"}, {}]>', "_,_"),
        ('mhlo.sharding = "{maximal device=1}"', "_,_"),
        ('mhlo.sharding = "{devices=[4,2]7,6,5,4,3,2,1,0}"', "x+y.0,y.1"),
        ('mhlo.sharding = "{devices=[4,2]<=[2,4]T(1,7)}"', "_,_"),
        ('mhlo.sharding = "{devices=[4,2]0,1}"', "_,_"),
        ('mhlo.sharding = "{devices=[0,99999999999]<=["', "_,_"),
    ],
)
def test_other_spellings_are_read_or_left_out(tmp_path, attribute, layout):
    text = f"""func.func @main(%a: tensor<8x16xf32> {{{attribute}}}) -> tensor<8x16xf32> {{
      %y = stablehlo.negate %a : tensor<8x16xf32>
      return %y : tensor<8x16xf32>
    }}"""
    model = saved(tmp_path / "model.mlir", text)
    assert layouts(model, tmp_path, {"arg0": A}, want={"result0": -A}) == [layout, layout]


def test_an_open_dimension_takes_what_its_neighbours_offer(tmp_path, partitioner):
    def constrained(a, b):
        wish = on_mesh(P("x", P.UNCONSTRAINED))
        return {"y": jax.nn.relu(jax.lax.with_sharding_constraint(a @ b, wish))}

    model = save_jax(tmp_path, jax.jit(constrained))
    assert layouts(model, tmp_path, {"a": A, "b": B}, "--shard", "b=_,y") == ["x,_", "_,y", "x,y"]


def test_tensors_that_jax_shards_alike(tmp_path):
    def alike(a, b):
        first, second = shard_alike(a, b[:, :8].T)
        return {"y": first * 2, "z": second * 3}

    model = save_jax(tmp_path, jax.jit(alike))
    want = {"y": A * 2, "z": B[:, :8].T * 3}
    found = layouts(model, tmp_path, {"a": A, "b": B}, "--shard", "a=_,y", want=want)
    assert found == ["_,y", "y,_", "_,y", "_,y"]


def test_xla_sharding_and_relayout_like_of_tensorflow(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec(A.shape, name=x) for x in "ab"], autograph=False)
    def function(a, b):
        a = xla_sharding.tile(a, np.arange(8).reshape(2, 4), use_sharding_op=True)
        return {"y": -a, "z": -gen_dtensor_ops.relayout_like(b, a)}

    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), function)
    found = layouts(tmp_path / "model", tmp_path, {"a": A, "b": A}, want={"y": -A, "z": -A})
    assert found == ["x,y"] * 4


def dtensor(specs):
    return f"sharding_specs:{specs}, mesh:grid|x=2,y=4|*CPU"


def test_relayout_of_an_input_and_of_a_variable(tmp_path):
    root = tf.Module()
    root.b = tf.Variable(B)

    @tf.function(input_signature=[tf.TensorSpec(A.shape, name="a")], autograph=False)
    def function(a):
        a = gen_dtensor_ops.relayout(a, dtensor("x,unsharded"))
        return {"y": tf.nn.relu(a @ gen_dtensor_ops.relayout(root.b, dtensor("unsharded,y")))}

    tf.saved_model.save(root, str(tmp_path / "model"), function)
    found = layouts(tmp_path / "model", tmp_path, {"a": A}, "--weights", tmp_path / "weights")
    assert found == ["x,_", "_,y", "x,y"]


def tf_text(folder, argument="", product="", result=""):
    text = f"""
    func.func @main(%a: tensor<*xf32> {{tf._global_shape = #tf_type.shape<8x16> {argument}}},
                    %b: tensor<16x32xf32>) -> (tensor<*xf32> {{{result}}})
        attributes {{tf.entry_function = {{inputs = "a,b", outputs = "y"}}}} {{
      %0 = "tf.MatMul"(%a, %b) {{{product}}} : (tensor<*xf32>, tensor<16x32xf32>) -> tensor<*xf32>
      %1 = "tf.Relu"(%0) : (tensor<*xf32>) -> tensor<*xf32>
      return %1 : tensor<*xf32>
    }}"""
    return saved(folder / "model.mlir", text)


@pytest.mark.parametrize(
    ("place", "wanted"),
    [
        ({"argument": f', tf._layout = "{dtensor("y,*")}"'}, ["y,_", "_,_", "y,_"]),
        ({"product": f'_layout = ["{dtensor("x,y")}"]'}, ["x,_", "_,y", "x,y"]),
        ({"result": f'tf._default_layout = "{dtensor("*,x")}"'}, ["_,_", "_,x", "_,x"]),
        ({"product": f'_layout = ["{dtensor("any,match")}"]'}, ["_,_", "_,_", "_,_"]),
        ({"product": f'_layout = ["{dtensor("any,y")}"]'}, ["_,_", "_,y", "_,y"]),
    ],
)
def test_dtensor_attributes(tmp_path, place, wanted):
    assert layouts(tf_text(tmp_path, **place), tmp_path, {"a": A, "b": B}) == wanted


@pytest.mark.parametrize(("specs", "fault"), [("z,*", "'z'"), ("x,x", "twice"), ("x", "rank")])
def test_wrong_layout_matters_only_on_a_mesh(tmp_path, specs, fault):
    model = tf_text(tmp_path, argument=f', tf._layout = "{dtensor(specs)}"')
    lathe("convert", model, "-o", tmp_path / "whole.mlir", "--report", tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["inputs"][0]["shape"] == [8, 16]
    message = refused("convert", model, "--mesh", "x=2,y=4", "-o", tmp_path / "out.mlir")
    assert "'a'" in message and fault in message


def test_constants_and_variables_are_seen_through_layout_ops(tmp_path):
    def layout(value, kind, shape, specs):
        return f""""tf.DTensorLayout"({value}) {{global_shape = #tf_type.shape<{shape}>,
            layout = #dtensor.layout<{dtensor(specs)}>}} : ({kind}) -> {kind}"""

    handle, matrix = "tensor<!tf_type.resource<tensor<8x16xf32>>>", "tensor<8x16xf32>"
    text = f"""func.func @main(%a: {matrix}) -> tensor<16x8xf32> {{
      %order = "tf.Const"() {{value = dense<[1, 0]> : tensor<2xi32>}} : () -> tensor<2xi32>
      %0 = {layout("%order", "tensor<2xi32>", "2", "unsharded")}
      %variable = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {handle}
      %1 = {layout("%variable", handle, "8x16", "x,y")}
      "tf.AssignVariableOp"(%1, %a) : ({handle}, {matrix}) -> ()
      %2 = "tf.ReadVariableOp"(%1) : ({handle}) -> {matrix}
      %3 = "tf.Transpose"(%2, %0) : ({matrix}, tensor<2xi32>) -> tensor<16x8xf32>
      return %3 : tensor<16x8xf32>
    }}"""
    model = saved(tmp_path / "model.mlir", text)
    assert layouts(model, tmp_path, {"arg0": A}, want={"result0": A.T}) == ["x,y", "y,x"]
