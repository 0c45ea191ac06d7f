"""A damaged file is read or refused. `attempt` fails on a crash."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness.command import attempt, lathe, refused
from harness.hlo_encodings import artifact, decoding, saved
from jax import export
from jax._src.interpreters import mlir

RELEASE = "1.8.0"


@pytest.fixture(scope="module")
def files():
    def function(x, ids):
        return jax.lax.scan(lambda h, row: (h + row[ids].max(), h), 0.0, x @ np.ones((3, 30)))

    arguments = np.zeros((2, 3), "float32"), np.int32([0, 1])
    lowered = jax.jit(function).lower(*arguments)
    return {
        "text": lowered.as_text().encode(),
        "artifact": artifact(lowered.as_text(), RELEASE),
        "export": bytes(export.export(jax.jit(function))(*arguments).serialize()),
        "proto": lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
    }


@pytest.mark.parametrize("kind", ["text", "artifact", "export", "proto"])
def test_changed_bytes_cause_no_crash(files, tmp_path, kind):
    choose = random.Random(0)
    statuses = set()
    for _ in range(60):
        content = bytearray(files[kind])
        content[choose.randrange(len(content))] ^= 1 << choose.randrange(8)
        statuses.add(attempt(*decoding(saved(tmp_path / "model", content))).returncode)
    assert statuses <= {0, 1}
    assert 1 in statuses


@pytest.mark.parametrize(
    ("kind", "words"),
    [("artifact", f"StableHLO {RELEASE}"), ("export", "cut short"), ("proto", "cut short")],
)
def test_file_that_is_cut_short_says_so(files, tmp_path, kind, words):
    content = files[kind]
    for size in range(len(content) // 5, len(content) - 60, len(content) // 7):
        assert words in refused(*decoding(saved(tmp_path / "model", content[:size])))


def relabelled(content, release):
    return content.replace(f"v{RELEASE}".encode(), f"v{release}".encode(), 1)


def test_newer_artifact_is_read_if_all_its_ops_are_known(files, tmp_path):
    newer = saved(tmp_path / "model", relabelled(files["artifact"], "1.99.0"))
    assert "stablehlo.while" in lathe(*decoding(newer))


def test_newer_op_is_refused_with_both_versions(files, tmp_path):
    content = relabelled(files["artifact"], "1.99.0").replace(b"while_v1", b"while_v2")
    message = refused(*decoding(saved(tmp_path / "model", content)))
    assert "StableHLO 1.99.0" in message
    assert "vhlo.while_v2" in message
    assert "newest known version is 1.20.0" in message


def test_next_major_version_is_refused(files, tmp_path):
    newer = saved(tmp_path / "model", relabelled(files["artifact"], "2.0.0"))
    assert "StableHLO 2.0.0: it is too new" in refused(*decoding(newer))


def test_bytecode_that_is_not_portable_names_the_way_out(tmp_path):
    content = mlir.module_to_bytecode(jax.jit(jnp.tanh).lower(1.0).compiler_ir())
    assert "serialize_portable_artifact" in refused(*decoding(saved(tmp_path / "model", content)))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('%0 = "stablehlo.add"(%x) : (!t) -> !t', "it has 1 operands, and must have 2"),
        ("%0 = stablehlo.add %0, %x : !t", "used before it is defined"),
        ("%0 = stablehlo.reverse %x, axes = [0] : !t", "has no 'axes'"),
        ("%0 = stablehlo.compare MORE, %x, %x : (!t, !t) -> !t", "'MORE' is no comparison"),
        ("%0 = stablehlo.constant dense_resource<__elided__> : !t", "without eliding"),
    ],
    ids=["operands", "cycle", "keyword", "enum", "elided"],
)
def test_malformed_text_names_its_fault(tmp_path, body, words):
    text = f"!t = tensor<2xf32>\nfunc.func @main(%x: !t) -> !t {{\n{body}\nreturn %0 : !t\n}}"
    assert words in refused(*decoding(saved(tmp_path / "model.mlir", text)))
