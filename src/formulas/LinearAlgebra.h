// Factorizations of real or complex matrices, which lie in the last two axes. The axes before them
// are a batch. Small matrices give straight code, and others a loop.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Each refuses any other tensor.
void requireMatrices(Val a);
void requireSquare(Val a);

/// The real part of a complex tensor, or a real one as it is.
Val realPart(Val x);
Val divideByReal(Val x, Val divisor);
/// What to divide `x` by so that its squares along `axes` neither overflow nor all vanish. It is
/// real, and keeps those axes.
Val unitOf(Val x, IntsRef axes);
/// The conjugate of a complex tensor, or a real one as it is.
Val conjugate(Val x);
/// The conjugate transpose.
Val adjoint(Val a);
Val identityMatrix(DType dtype, const Size &rows, const Size &columns);
/// `a` with zeros in place of all but the diagonal and one triangle.
Val triangle(Val a, bool lower);

/// The x of a x = b, reading only one triangle of `a`. The batches broadcast.
Val triangularSolve(Val a, Val b, bool lower, bool unitDiagonal = false);

/// The lower factor, from the lower triangle of `a`. It holds NaN if `a` is not positive definite.
Val cholesky(Val a);

/// LU with partial pivoting, as LAPACK's getrf gives it, but counting from zero.
struct LuFactors {
  /// U, and below the diagonal L, whose own diagonal is 1.
  Val packed;
  /// int32 [..., min(m, n)]: step k exchanged rows k and swaps[k].
  Val swaps;
  /// int32 [..., m]: row i of L U is row permutation[i] of the matrix.
  Val permutation;
};
LuFactors luFactors(Val a);
/// The permutation of `length` rows that such swaps make.
Val permutationOfSwaps(Val swaps, const Size &length);
/// The x of a x = b, for a square `a` with the batch of `b`.
Val linearSolve(Val a, Val b);

/// Householder QR, as LAPACK's geqrf gives it.
struct QrFactors {
  /// R, and below the diagonal the reflectors' vectors.
  Val packed;
  /// [..., min(m, n)]
  Val taus;
};
QrFactors qrFactors(Val a);
/// The first `columns` columns of Q, as LAPACK's orgqr gives them.
Val householderProduct(const QrFactors &factors, const Size &columns);

// A tridiagonal matrix is three bands [..., n], each with an element for every row. The first of
// `below` and the last of `above` are not read.

struct TridiagonalSolution {
  Val x;
  /// [..., n]: the matrix is singular if one is zero.
  Val pivots;
};
/// By elimination with partial pivoting, as LAPACK's gtsv does it.
TridiagonalSolution tridiagonalSolve(Val below, Val main, Val above, Val b);
Val tridiagonalProduct(Val below, Val main, Val above, Val b);

/// Numbers whose product is the determinant: the pivots, negated where rows were exchanged.
Val signedPivots(Val a);

} // namespace lathe
