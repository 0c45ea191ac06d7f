// Eigenvalues and singular values of real or complex matrices, which lie in the last two axes. The
// ops are the same for any size: a loop that runs until all matrices of the batch have converged.
//
// A vector is defined only up to its sign or phase, on which libraries differ. Here its first large
// element is real and positive, so that all targets agree.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// a = vectors diag(values) vectors*
struct Eigensystem {
  /// Real, [..., n].
  Val values;
  Val vectors;
};
/// Reads one triangle of a Hermitian matrix. The values ascend if `sorted`. Otherwise a row that is
/// zero but for the diagonal keeps its place.
Eigensystem hermitianEigen(Val a, bool lower = true, bool sorted = true);

/// a = u diag(values) v*
struct SingularSystem {
  /// Real and descending, [..., min(m, n)].
  Val values;
  /// With orthonormal columns, whatever the rank.
  Val u, v;
};
/// `u` and `v` are square if `full`, and otherwise have a column for each value.
SingularSystem singularSystem(Val a, bool full = false);

/// The difference between 1 and the next number that factorizations of `dtype` compute with.
double roundingOf(DType dtype);

/// Singular values of at most `cutoff` times the greatest count as zero. It is real, and a scalar
/// or [..., 1].
Val pseudoInverse(Val a, Val cutoff);

} // namespace lathe
