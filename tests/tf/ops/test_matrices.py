import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check, check_sizes, node
from harness.values import floats, weight

raw = tf.raw_ops

linalg = tf.linalg


def well_conditioned(*shape):
    """Its rows are out of order, so that elimination must pivot."""
    return np.roll(floats(*shape, low=-1) + 4 * np.eye(*shape[-2:], dtype="float32"), 1, -2)


def test_products(tmp_path):
    def model(a, b):
        return (
            tf.matmul(a[0, 0], b[0], transpose_b=True),
            raw.SparseMatMul(a=a[0, 0], b=a[0, 0], transpose_a=True),
            raw.BatchMatMul(x=b, y=b, adj_x=True),
            tf.matmul(a, b, adjoint_b=True),
            raw.BatchMatMulV3(x=b, y=weight(4, 2), Tout="float32"),
        )

    check_sizes(tmp_path, model, *[[floats(n, 1, 3, 4), floats(n + 1, 5, 4)] for n in (2, 1)])


def test_einstein_summation(tmp_path):
    def model(a, b):
        def both(equation):
            return raw.Einsum(inputs=[a, b], equation=equation)

        def one(equation):
            return raw.Einsum(inputs=[a], equation=equation)

        pairs = "bij,cjk->kbic", "...ij,...jk->...ik", "bii,cjk->bk", "bij,cjk->"
        return [both(x) for x in pairs], [one(x) for x in ("...ii->...i", "bij->jb", "bij->ibi")]

    check_sizes(
        tmp_path, model, [floats(2, 3, 3), floats(1, 3, 4)], [floats(1, 3, 3), floats(3, 3, 4)]
    )


def test_xla_einsum(tmp_path):
    def model(a):
        return node("XlaEinsum", [a, a], equation="ij,kj->ik", T=tf.float32)

    check(tmp_path, model, floats(2, 3), reference=lambda a: tf.einsum("ij,kj->ik", a, a))


def test_main_diagonals(tmp_path):
    def model(a):
        main = raw.MatrixDiagPart(input=a)
        square = raw.Diag(diagonal=main)
        return (
            (main, square, raw.DiagPart(input=square), raw.MatrixDiag(diagonal=main)),
            raw.MatrixSetDiag(input=a, diagonal=-main),
            (linalg.band_part(a, 1, 0), linalg.band_part(a, -1, 1)),
        )

    check_sizes(tmp_path, model, [floats(2, 3, 4)], [floats(1, 5, 2)])


@pytest.mark.parametrize("k", [1, -2, (-1, 2), (1, 2)], ids=str)
def test_bands_of_diagonals(tmp_path, k):
    def model(a):
        band = raw.MatrixDiagPartV2(input=a, k=k, padding_value=9.0)
        results = [
            band,
            raw.MatrixSetDiagV2(input=a, diagonal=-band, k=k),
            raw.MatrixDiagV2(diagonal=band, k=k, num_rows=-1, num_cols=-1, padding_value=7.0),
        ]
        for align in ("RIGHT_LEFT", "LEFT_RIGHT"):
            results += [
                linalg.diag_part(a, k=k, padding_value=9, align=align),
                linalg.set_diag(a, -band, k=k, align=align),
                linalg.diag(band, k=k, num_rows=7, align=align),
            ]
        return results

    check(tmp_path, model, floats(2, 4, 5))
    check(tmp_path, model, floats(5, 3))


def test_solving(tmp_path):
    def model(a, b):
        positive = tf.matmul(a, a, transpose_b=True)
        return (
            (linalg.inv(a), linalg.det(a), list(linalg.slogdet(a)), list(linalg.lu(a))),
            (linalg.solve(a, b, adjoint=True), linalg.cholesky(positive)),
            linalg.triangular_solve(positive, b[0]),
            linalg.triangular_solve(positive, b, lower=False, adjoint=True),
        )

    check_sizes(
        tmp_path,
        model,
        *[[well_conditioned(m, n, n), floats(m, n, 2)] for m, n in ((2, 3), (1, 10))],
    )


@pytest.mark.parametrize("shape", [(2, 4, 3), (3, 4)], ids=str)
def test_qr_and_least_squares(tmp_path, shape):
    def model(a):
        fitted = raw.MatrixSolveLs(matrix=a, rhs=tf.sin(a), l2_regularizer=np.float64(0.1))
        return list(linalg.qr(a)), list(linalg.qr(a, full_matrices=True)), fitted

    check(tmp_path, model, well_conditioned(*shape))


def test_complex_matrices(tmp_path):
    def model(a, b):
        z = tf.complex(a, b)
        results = (
            linalg.inv(z, adjoint=True),
            linalg.det(z),
            linalg.cholesky(z @ linalg.adjoint(z)),
            *linalg.qr(z),
        )
        return [tf.stack([tf.math.real(x), tf.math.imag(x)]) for x in results]

    check(tmp_path, model, well_conditioned(3, 3), floats(3, 3))


def test_a_singular_matrix_has_determinant_zero(tmp_path):
    check(tmp_path, linalg.det, np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]]))
