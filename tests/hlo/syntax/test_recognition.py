"""Each encoding is known by its content, and gives the same model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness.command import lathe
from harness.compare import assert_close
from harness.hlo_encodings import artifact, saved
from jax import export

WEIGHTS = np.random.default_rng(0).normal(size=(40, 40)).astype("float32")
X = WEIGHTS[:3]


@jax.jit
def model(x):
    state = jax.lax.fori_loop(0, 3, lambda _, h: jnp.tanh(h @ WEIGHTS / 8), x)
    return jax.lax.cond(x[0, 0] > 0, jnp.negative, jnp.abs, state) + state.argmax(1)[:, None]


ENCODINGS = {
    "text": lambda: model.lower(X).as_text(debug_info=True),
    "artifact": lambda: artifact(model.lower(X).as_text(debug_info=True), "1.0.0"),
    "export": lambda: export.export(model)(X).serialize(),
    "hlo": lambda: model.lower(X).compiler_ir("hlo").as_hlo_text(print_large_constants=True),
    "proto": lambda: model.lower(X).compiler_ir("hlo").as_serialized_hlo_module_proto(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_file_without_a_suffix_runs(tmp_path, encoding):
    source = saved(tmp_path / "model", ENCODINGS[encoding]())
    np.savez(tmp_path / "in.npz", **{"arg0" if encoding == "hlo" else "x": X})
    lathe("run", source, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert_close(np.load(tmp_path / "out.npz")["result0"], model(X))
