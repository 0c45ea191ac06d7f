"""Names, choices of inputs and outputs, refusals, and whole models."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, litert, suite, targets
from harness.command import BINARY, ROOT, refused
from harness.values import floats, ints, weight


def save_pair(folder):
    model = jax.jit(
        lambda left, right: {"sum": left + right, "eigen": jnp.linalg.eigvalsh(left.T @ left)}
    )
    return jax_models.save(model, [floats(2, 3)] * 2, folder, ("b, _", "b, _"))


def test_a_shape_fixes_its_symbol_and_an_output_drops_the_rest(tmp_path):
    flags = ["--input", "left=5x3", "--output", "sum"]
    _, report = targets.convert(save_pair(tmp_path), "tflite", tmp_path, *flags)
    ports = [(port["name"], port["shape"]) for port in report["inputs"] + report["outputs"]]
    assert ports == [("left", [5, 3]), ("right", [5, 3]), ("sum", [5, 3])]


def test_shapes_that_break_a_constraint_are_refused(tmp_path):
    model = jax_models.save(jax.jit(lambda x: x + 1), [floats(4)], tmp_path, ("2*b",))
    message = refused("convert", model, "--input", "x=5", "-o", tmp_path / "m.tflite")
    assert "remainder 1" in message


def test_unknown_calls_are_refused_together(tmp_path):
    model = jax_models.jit(lambda a: (jnp.linalg.eigvals(a), jax.lax.linalg.hessenberg(a)))
    message = refused(
        "convert", jax_models.save(model, [floats(3, 3)], tmp_path), "-o", tmp_path / "m.tflite"
    )
    assert "lapack_sgeev_ffi" in message
    assert "lapack_sgehrd_ffi" in message


def test_any_comparator_sorts_stably(tmp_path):
    (tmp_path / "m.mlir").write_text("""
      func.func @main(%x: tensor<2x11xi32>) -> tensor<2x11xi32> {
        %y = "stablehlo.sort"(%x) ({
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %p = stablehlo.multiply %a, %a : tensor<i32>
          %q = stablehlo.multiply %b, %b : tensor<i32>
          %d = stablehlo.subtract %p, %q : tensor<i32>
          %z = stablehlo.constant dense<0> : tensor<i32>
          %r = stablehlo.compare LT, %d, %z : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %r : tensor<i1>
        }) {dimension = 1 : i64, is_stable = true} : (tensor<2x11xi32>) -> tensor<2x11xi32>
        return %y : tensor<2x11xi32>
      }""")
    x = ints(2, 11, low=-5, high=5)
    want = np.take_along_axis(x, np.argsort(abs(x), 1, kind="stable"), 1)
    suite.check(tmp_path / "m.mlir", [], [({"arg0": x}, {"result0": want})], tmp_path)


def test_a_bilinear_resize_is_one_operator(tmp_path):
    jax_models.check(
        tmp_path, lambda x: jax.image.resize(x, (1, 8, 10, 3), "linear"), floats(1, 4, 5, 3)
    )
    operators = litert.operators(tmp_path / "converted.tflite")
    assert [name for name in operators if name != "DELEGATE"] == ["RESIZE_BILINEAR"]


@pytest.fixture
def convention_of_tensorflow():
    """The newest calling convention that TensorFlow 2.19 can trace."""
    before = jax.config.jax_export_calling_convention_version
    jax.config.update("jax_export_calling_convention_version", 9)
    yield
    jax.config.update("jax_export_calling_convention_version", before)


@pytest.mark.usefixtures("convention_of_tensorflow")
def test_jax2tf_saved_model(tmp_path):
    from harness import tf_models
    from jax.experimental import jax2tf

    layer = jax2tf.convert(
        lambda x: jax.nn.softmax(x @ weight(3, 4)), polymorphic_shapes=["b, _"], with_gradient=False
    )
    concrete = tf_models.trace(layer, {"a": floats(2, 3)}, {"a": (None, 3)})
    model, _ = tf_models.save_model(concrete, tmp_path)
    samples = floats(1, 3), floats(5, 3)
    calls = [({"a": x}, {"y0": np.asarray(jax.nn.softmax(x @ weight(3, 4)))}) for x in samples]
    suite.check(model, [], calls, tmp_path, has_unknown_sizes=True)


def test_the_flax_example_agrees_with_flax(tmp_path):
    example = runpy.run_path(str(ROOT / "examples/flax_to_litert.py"))
    assert example["convert_and_compare"](tmp_path, str(BINARY)) < 1e-5
