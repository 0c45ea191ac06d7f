"""What a jax.export file says beside its module."""

import flatbuffers
import jax
import jax.numpy as jnp
import numpy as np
from harness.command import refused
from harness.compare import assert_close
from harness.hlo_encodings import run_on_xla, saved, transcode
from jax import export
from jax._src.export import serialization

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


def with_unique_types(exported, indices):
    """The file as JAX will write it once `in_avals` is gone."""
    builder = flatbuffers.Builder()
    unique = list(dict.fromkeys(exported.in_avals))
    vectors = {
        9: serialization._serialize_array(builder, lambda b, x: b.CreateString(x), ["cpu"]),
        13: builder.CreateByteVector(exported.mlir_module_serialized),
        15: builder.CreateNumpyVector(np.uint16(exported.module_kept_var_idx)),
        19: serialization._serialize_array(builder, serialization._serialize_aval, unique),
        22: builder.CreateNumpyVector(np.uint32(indices)),
    }
    builder.StartObject(23)
    for slot, vector in vectors.items():
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
    builder.PrependUint16Slot(0, 13, 0)
    builder.PrependUint16Slot(14, exported.calling_convention_version, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())


def test_types_of_inputs_may_be_stored_once_each(tmp_path):
    arguments = X, np.int32([1]), 2 * X
    exported = export.export(jax.jit(lambda x, unused, y: x - y))(*arguments)
    file = saved(tmp_path / "model.jax", with_unique_types(exported, [0, 1, 0]))
    assert_close(run_on_xla(transcode(file, tmp_path / "out.mlir"), arguments)[0], -X)
    assert "damaged" in refused("inspect", saved(file, with_unique_types(exported, [0, 2, 0])))
