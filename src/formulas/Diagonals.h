// Matrices lie in the last two axes. Diagonal d holds the elements whose column is their row plus
// d.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// The diagonals from `high` down to `low`, packed as rows of one length. One alone is a vector.
struct Band {
  /// `padding` fills the rows of the shorter diagonals.
  Val read(Val a, const Operand &padding) const;
  /// Matrices with these diagonals, and `elsewhere` around them.
  Val write(Val packed, const Size &rows, const Size &columns, const Operand &elsewhere) const;

  int64_t low = 0, high = 0;
  /// Whether the shorter diagonals above the main one, and those below, end with their rows.
  bool upperAtEnd = false, lowerAtEnd = false;
};

/// The main diagonal of square matrices.
Val diagonal(Val a);
/// `a` with zeros but for so many diagonals below and above the main one. A negative width keeps
/// the whole triangle.
Val bandPart(Val a, Val below, Val above);

} // namespace lathe
