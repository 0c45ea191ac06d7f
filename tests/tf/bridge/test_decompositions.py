"""Vectors are compared by what they must satisfy, since their signs are free."""

import numpy as np
import pytest
import tensorflow as tf
from harness import targets
from harness.tf_models import check, check_sizes, name_inputs, refusal, save_graph, trace
from harness.values import floats
from tensorflow.compiler.tf2xla.python import xla

linalg, raw = tf.linalg, tf.raw_ops
WITH_LOOPS = ["run", "tflite", "onnx", "stablehlo"]


def hard_matrices(m, n):
    """One batch, whose members converge at different times."""
    k = min(m, n)
    u, _, v = np.linalg.svd(floats(m, n, dtype="float64"), full_matrices=False)
    plain, graded = floats(m, n), np.logspace(0, -12, n)
    return np.float32(
        [
            *(plain, plain * 1e30, plain * 1e-30, plain * graded),
            plain * np.logspace(-12, 0, m)[:, None],
            (u * np.logspace(0, -9, k)) @ v,
            (u * (1 + 1e-6 * np.arange(k))) @ v,
            (u * (np.arange(k) < (k + 1) // 2)) @ v,
            *(np.ones((m, n)), np.zeros((m, n)), np.eye(m, n)[::-1], np.eye(m, n, 1)),
            1 / (1 + np.add.outer(np.arange(m), np.arange(n))),
        ]
    )


def results_on_targets(folder, function, a):
    inputs = name_inputs([a])
    model, flags = save_graph(trace(function, inputs), folder)
    for target in filter(targets.is_chosen, WITH_LOOPS):
        got = targets.load(model, target, folder, *flags)(inputs)
        yield [np.float64(got[f"y{i}"]) for i in range(len(got))]


def assert_small(errors, a=None):
    """Within 2e-5 of each matrix's norm."""
    norms = 1 if a is None else np.linalg.norm(np.float64(a), 2, axis=(1, 2))
    worst = np.abs(errors).reshape(len(errors), -1).max(1)
    assert (worst <= 2e-5 * norms).all(), worst / np.maximum(norms, 1e-300)


def assert_orthonormal(columns):
    assert_small(columns.swapaxes(1, 2) @ columns - np.eye(columns.shape[2]))


@pytest.mark.parametrize(
    ("m", "n", "full"),
    [(1, 1, False), (2, 5, True), (9, 4, True), (33, 47, False), (64, 64, False)],
)
def test_singular_values_of_hard_matrices(tmp_path, m, n, full):
    a, k = hard_matrices(m, n), min(m, n)
    for s, u, v in results_on_targets(tmp_path, lambda x: linalg.svd(x, full), a):
        assert (u.shape[1:], v.shape[1:]) == (((m, m), (n, n)) if full else ((m, k), (n, k)))
        assert_small(s - np.linalg.svd(np.float64(a), compute_uv=False), a)
        assert_small((u[..., :k] * s[:, None]) @ v[..., :k].swapaxes(1, 2) - a, a)
        assert_orthonormal(u)
        assert_orthonormal(v)


@pytest.mark.parametrize("n", [1, 2, 7, 64])
def test_eigenvalues_of_hard_matrices(tmp_path, n):
    a = hard_matrices(n, n)
    a = np.concatenate([a + a.swapaxes(1, 2), a[3:] @ a[3:].swapaxes(1, 2)])
    unread = np.triu(np.full((n, n), np.nan, "float32"), 1)
    for e, v in results_on_targets(tmp_path, linalg.eigh, a + unread):
        assert_small(e - np.linalg.eigvalsh(np.float64(a)), a)
        assert_small(a @ v - v * e[:, None], a)
        assert_orthonormal(v)


def test_qr_of_hard_matrices(tmp_path):
    a = hard_matrices(12, 9)
    for q, r in results_on_targets(tmp_path, linalg.qr, a):
        assert_small(q @ r - a, a)
        assert_orthonormal(q)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_itself(tmp_path, bad):
    a = np.float32([np.diag([3, 2, 1])] * 3)
    a[1, 2, 0] = a[2, 1, 1] = bad
    for results in results_on_targets(tmp_path, lambda x: [*linalg.svd(x), *linalg.eigh(x)], a):
        assert results[0][0].tolist() == pytest.approx([3, 2, 1])
        assert all(np.isfinite(x[0]).all() and np.isnan(x[1:]).all() for x in results)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)], ids=str)
def test_empty_matrices(tmp_path, shape):
    def model(a, b):
        square = tf.matmul(a, a, transpose_a=shape[1] == 0, transpose_b=shape[0] == 0)
        solution = linalg.lstsq(a, b, fast=False)
        return linalg.svd(a), linalg.eigh(square), linalg.pinv(a), tf.shape(solution)

    check(tmp_path, model, floats(*shape), floats(shape[0], 2), on=WITH_LOOPS)


def test_decompositions_of_any_size(tmp_path):
    def model(a):
        s, u, v = linalg.svd(a)
        e, w = linalg.eigh(tf.matmul(a, a, transpose_b=True) + 1)
        return s, tf.matmul(u, v, transpose_b=True), linalg.pinv(a), tf.sin(e), (w * w)[..., -1]

    check_sizes(tmp_path, model, [floats(2, 4, 3)], [floats(1, 2, 5)], tolerance=1e-3)


@pytest.mark.parametrize("dtype", ["complex64", "float64"])
def test_other_types(tmp_path, dtype):
    def model(a, b):
        z = tf.complex(a, b) if dtype == "complex64" else a + b
        s, u, v = linalg.svd(z)
        e, w = linalg.eigh(z[:3] + linalg.adjoint(z[:3]))
        results = [
            (s, linalg.svd(z, compute_uv=False), linalg.eigvalsh(z[1:4] + linalg.adjoint(z[1:4]))),
            tf.matmul(u, v, adjoint_b=True),
            tf.matmul(w * tf.exp(e), w, adjoint_b=True),
            linalg.lstsq(z, z[::-1], fast=False),
        ]
        return [tf.math.real(x) + 2 * tf.math.imag(x) for x in tf.nest.flatten(results)]

    parts = [floats(5, 3, seed=i, dtype=np.finfo(dtype).dtype) for i in (0, 1)]
    exact = {"on": ["run", "stablehlo"], "tolerance": 1e-11} if dtype == "float64" else {}
    check(tmp_path, model, *parts, **exact)


@pytest.mark.parametrize("shape", [(6, 3), (3, 6)], ids=str)
def test_least_squares_of_any_rank(tmp_path, shape):
    a = floats(3, *shape)
    a[1], a[2] = np.outer(np.arange(shape[0]), np.arange(1, shape[1] + 1)), 0
    check(tmp_path, lambda a, b: linalg.lstsq(a, b, fast=False), a, floats(3, shape[0], 2))


def test_the_decompositions_of_xla(tmp_path):
    def model(a):
        s, u, v = xla.svd(a, 100, 1e-7)
        e, w = xla.self_adjoint_eig(a[:3], False, 100, 1e-7)
        return s, tf.matmul(u[:, :3], v, transpose_b=True), u[:, 3] ** 2, e, w * w

    check(tmp_path, model, floats(4, 3), reference=tf.function(model, jit_compile=True))


def test_tridiagonal_systems(tmp_path):
    def model(bands, b):
        return linalg.tridiagonal_solve(bands, b), linalg.tridiagonal_matmul(bands, b)

    samples = [[floats(2, 3, n), floats(2, n, 2)] for n in (4, 1, 2, 40)]
    # Elimination must exchange rows here.
    samples[0][0][0, 1] = 0
    check_sizes(tmp_path, model, *samples, tolerance=1e-3)


def test_a_singular_tridiagonal_system_gives_nan(tmp_path):
    bands = np.float32([[1, 0, 0], [1, 1, 2], [0, 1, 0]])
    check(tmp_path, linalg.tridiagonal_solve, bands, floats(3, 1), on=WITH_LOOPS)


def test_perturbing_is_refused(tmp_path):
    def model(bands, b):
        return linalg.tridiagonal_solve(bands, b, perturb_singular=True)

    assert "perturb_singular" in refusal(tmp_path, model, floats(3, 4), floats(4, 1))
