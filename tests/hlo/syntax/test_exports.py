"""What a jax.export file says beside its module."""

import jax
import jax.numpy as jnp
import numpy as np
from harness.compare import assert_close
from harness.hlo_encodings import run_on_xla, saved, transcode
from jax import export

X = np.float32([1, 2, 3])


def as_text(tmp_path, exported):
    return transcode(saved(tmp_path / "model.jax", exported.serialize()), tmp_path / "out.mlir")


def signature(path):
    return next(line for line in path.read_text().splitlines() if "@main" in line)


def test_inputs_that_jax_dropped_are_declared_again(tmp_path):
    function = jax.jit(lambda key, x, *, state: x + 1)
    state = {"steps": np.zeros((2, 2), "int32")}
    exported = export.export(function)(jax.random.key(0), X, state=state)
    assert exported.module_kept_var_idx == (1,)
    text = as_text(tmp_path, exported)
    assert "tensor<2x2xi32> loc(\"state['steps']\")" in signature(text)
    assert_close(run_on_xla(text, [np.uint32([0, 0]), X, state["steps"]])[0], X + 1)


def test_module_for_several_platforms_takes_the_branch_of_the_cpu(tmp_path):
    def function(x):
        return jax.lax.platform_dependent(x, cpu=jnp.negative, default=jnp.square)

    exported = export.export(jax.jit(function), platforms=["tpu", "cpu", "cuda"])(X)
    assert_close(run_on_xla(as_text(tmp_path, exported), [X])[0], -X)


def test_symbolic_sizes_keep_their_formulas(tmp_path):
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("b, 2*b, 3"), "float32")
    main = signature(as_text(tmp_path, export.export(jax.jit(jnp.sin))(shape)))
    assert 'tensor<?x?x3xf32> {jax.shape = ["b", "2*b", "3"]}' in main
