"""Each encoding, read and written, against jaxlib's own readers and writers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness.command import lathe, refused
from harness.compare import assert_close
from harness.hlo_encodings import (
    artifact,
    decoding,
    printed,
    run_on_replicas,
    run_on_xla,
    saved,
    transcode,
)
from jax.sharding import NamedSharding, PartitionSpec
from jaxlib.mlir.dialects import stablehlo

SUFFIXES = [".mlir", ".mlirbc", ".pb"]
# One for each version of the container, and those that changed an op in the program.
RELEASES = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.0.0", "1.1.0", "1.6.0", "1.10.0"]


def assert_computes(path, program):
    for got, want in zip(run_on_xla(path, program.arguments), program.results, strict=True):
        if want.dtype == jnp.bfloat16:
            got, want = got.view("uint16"), want.view("uint16")
        assert_close(got, want)


def as_portable(path):
    """Printed after a trip through VHLO, which orders constants and drops default attributes."""
    content = artifact(path.read_text(), stablehlo.get_current_version())
    return printed(saved(path.with_suffix(".portable.mlirbc"), content))


def proto_of(text):
    computation = jax._src.lib._jax.mlir.mlir_module_to_xla_computation(text)
    return computation.as_serialized_hlo_module_proto()


@pytest.mark.parametrize("generic", [False, True])
def test_text_keeps_every_op_and_attribute(program, tmp_path, generic):
    original = saved(tmp_path / "original.mlir", program.text)
    text = printed(original, print_generic_op_form=generic, enable_debug_info=True)
    written = transcode(saved(tmp_path / "in.mlir", text), tmp_path / "out.mlir")
    assert as_portable(written) == as_portable(original)
    assert 'loc("matrix")' in written.read_text()


def test_text_with_a_byte_order_mark_and_crlf_is_the_same(program, tmp_path):
    plain = saved(tmp_path / "plain.mlir", program.text)
    windows = saved(tmp_path / "windows.mlir", "\ufeff" + program.text.replace("\n", "\r\n"))
    assert lathe(*decoding(windows)) == lathe(*decoding(plain))


@pytest.mark.parametrize("release", [*RELEASES, stablehlo.get_current_version()])
def test_artifact_of_each_release_is_read_as_jaxlib_reads_it(program, tmp_path, release):
    source = saved(tmp_path / "in.mlirbc", artifact(program.text, release))
    written = transcode(source, tmp_path / "out.mlir")
    assert as_portable(written) == printed(source)
    assert 'loc("matrix")' in written.read_text()


def test_written_artifact_is_the_same_module_for_jaxlib(program, tmp_path):
    source = saved(tmp_path / "in.mlir", program.text)
    written = transcode(source, tmp_path / "out.mlirbc")
    assert as_portable(saved(tmp_path / "read.mlir", printed(written))) == as_portable(source)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_written_file_runs_on_xla(program, tmp_path, suffix):
    source = saved(tmp_path / "in.mlir", program.text)
    assert_computes(transcode(source, tmp_path / f"out{suffix}"), program)


@pytest.mark.parametrize("suffix", [".mlirbc", ".pb"])
def test_written_file_is_read_back_with_its_names(program, tmp_path, suffix):
    written = transcode(saved(tmp_path / "in.mlir", program.text), tmp_path / f"out{suffix}")
    text = transcode(written, tmp_path / "back.mlir").read_text()
    assert 'loc("matrix")' in text
    assert 'jax.result_info = "result[1]"' in text
    assert_computes(transcode(written, tmp_path / "again.pb"), program)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_output_is_the_same_on_every_run(program, tmp_path, suffix):
    source = saved(tmp_path / "in.mlir", program.text)
    first, second = (transcode(source, tmp_path / f"{name}{suffix}") for name in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_proto_from_xla_computes_the_same(program, tmp_path):
    source = saved(tmp_path / "in.pb", proto_of(program.text))
    assert_computes(transcode(source, tmp_path / "out.mlir"), program)


def test_module_inside_an_hlo_proto_is_found(tmp_path):
    module = proto_of(jax.jit(jnp.tanh).lower(1.0).as_text())
    assert 128 <= len(module) < 128**2
    header = bytes([0x0A, len(module) % 128 + 128, len(module) // 128])
    assert "stablehlo.tanh" in lathe(*decoding(saved(tmp_path / "in.pb", header + module)))


def test_constant_of_a_proto_is_read_in_its_layout(tmp_path):
    text = "HloModule m\nENTRY e { ROOT c = f32[2,3]{0,1} constant({{1,2,3},{4,5,6}}) }"
    module = jax._src.lib._jax.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    written = transcode(saved(tmp_path / "in.pb", module), tmp_path / "out.mlir")
    assert_close(run_on_xla(written, [])[0], np.float32([[1, 2, 3], [4, 5, 6]]))


def test_chlo_is_refused_in_an_artifact(tmp_path):
    source = saved(tmp_path / "in.mlir", jax.jit(jax.lax.lgamma).lower(1.0).as_text())
    message = refused(*decoding(source), f"--hlo-encode=path={tmp_path}/out.mlirbc")
    assert "chlo.lgamma cannot be written as bytecode" in message
    assert not (tmp_path / "out.mlirbc").exists()


@pytest.fixture(scope="module")
def sharded():
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y"))

    def exchange(block):
        block = jax.lax.all_to_all(block, "x", 1, 0, tiled=True)
        block = jax.lax.ppermute(jax.lax.psum(block, "y"), "x", [(0, 1), (1, 0)])
        return jax.lax.all_gather(block, "x", axis=1, tiled=True)

    def function(x):
        x = jax.lax.with_sharding_constraint(x, NamedSharding(mesh, PartitionSpec(("x", "y"))))
        spec = PartitionSpec("x", "y")
        return jax.shard_map(exchange, mesh=mesh, in_specs=spec, out_specs=spec)(x)

    layout = NamedSharding(mesh, PartitionSpec("x", None))
    return jax.jit(function, in_shardings=layout).lower(np.zeros((8, 8), "float32")).as_text()


@pytest.mark.parametrize("portable", [False, True])
def test_shardings_and_collectives_are_kept(sharded, tmp_path, portable):
    original = saved(tmp_path / "original.mlir", sharded)
    content = artifact(sharded, stablehlo.get_current_version()) if portable else sharded
    written = transcode(saved(tmp_path / "in", content), tmp_path / "out.mlir")
    assert "sdy.manual_computation" in sharded
    assert as_portable(written) == as_portable(original)


@pytest.mark.parametrize(("split", "concat", "shape"), [(0, 2, "2x6x16"), (2, 0, "8x6x4")])
def test_all_to_all_between_axes_joins_the_pieces_in_order(tmp_path, split, concat, shape):
    text = f"""func.func @main(%x: tensor<4x6x8xf32>) -> tensor<{shape}xf32> {{
      %0 = "stablehlo.all_to_all"(%x) {{
        split_dimension = {split}, concat_dimension = {concat}, split_count = 2,
        replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>
      }} : (tensor<4x6x8xf32>) -> tensor<{shape}xf32>
      return %0 : tensor<{shape}xf32>
    }}"""
    written = transcode(saved(tmp_path / "in.mlir", text), tmp_path / "out.pb")
    blocks = np.arange(2 * 4 * 6 * 8, dtype="float32").reshape(2, 4, 6, 8)
    for replica, got in enumerate(run_on_replicas(written, blocks)):
        pieces = [np.split(block, 2, split)[replica] for block in blocks]
        assert_close(got, np.concatenate(pieces, concat))


def test_if_takes_its_branches_in_order_through_a_proto(tmp_path):
    text = """func.func @main(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
      %0 = "stablehlo.if"(%p) ({
        stablehlo.return %x : tensor<f32>
      }, {
        %1 = stablehlo.negate %x : tensor<f32>
        stablehlo.return %1 : tensor<f32>
      }) : (tensor<i1>) -> tensor<f32>
      return %0 : tensor<f32>
    }"""
    written = transcode(saved(tmp_path / "in.mlir", text), tmp_path / "out.pb")
    for path in (written, transcode(written, tmp_path / "back.mlir")):
        assert run_on_xla(path, [np.True_, np.float32(2)]) == [2]
        assert run_on_xla(path, [np.False_, np.float32(2)]) == [-2]
