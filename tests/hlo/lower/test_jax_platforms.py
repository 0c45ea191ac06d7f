"""JAX makes other calls for linear algebra on each platform. All must give what its CPU gives.

tests/tf/bridge/test_decompositions.py takes the same formulas to each runtime.
"""

import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, suite
from harness.values import floats
from jax import export
from jax.lax import linalg

PLATFORMS = ["cpu", "cuda", "rocm", "tpu"]


def check_on(platform, folder, function, *arrays):
    jitted = jax_models.jit(function)
    unstable = [export.DisabledSafetyCheck.custom_call("hipsparse_gtsv2_ffi")]
    exported = export.export(jitted, platforms=[platform], disabled_checks=unstable)(*arrays)
    (folder / "model.jax").write_bytes(exported.serialize())
    wanted = {name: np.asarray(y) for name, y in jitted(*arrays).items()}
    calls = [(jax_models.name_inputs(arrays), wanted)]
    suite.check(folder / "model.jax", [], calls, folder, on=["run"], tolerance=1e-3)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_decompositions(tmp_path, platform):
    def model(a):
        u, s, vh = jnp.linalg.svd(a, full_matrices=False)
        left, _, right = jnp.linalg.svd(a[0].T)
        v, e = linalg.eigh(a[:, :3], lower=False, symmetrize_input=False)
        return s, u @ vh, left @ right[:3], right[3] ** 2, jnp.linalg.svdvals(a[1]), e, v * v

    check_on(platform, tmp_path, model, floats(2, 4, 3))


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_complex_decompositions(tmp_path, platform):
    def model(a, b):
        z = a + 1j * b
        v, e = linalg.eigh(z[:, :3])
        return [x.real + 2 * x.imag for x in (jnp.linalg.pinv(z), (v * jnp.exp(e)) @ v.conj().T)]

    check_on(platform, tmp_path, model, floats(3, 4), floats(3, 4, seed=1))


@pytest.mark.parametrize("platform", PLATFORMS)
def test_solving(tmp_path, platform):
    def model(a, b):
        below, above = a[0].at[0].set(0), a[2].at[-1].set(0)
        return (
            (linalg.lu(a[:, :3]), jnp.linalg.qr(a), jnp.linalg.solve(a, b)),
            jnp.linalg.cholesky(a @ a.T + jnp.eye(4)),
            jnp.linalg.lstsq(a[:, :3], b)[0],
            linalg.tridiagonal_solve(below, a[1] + 4, above, b),
        )

    check_on(platform, tmp_path, model, floats(4, 4), floats(4, 2))
