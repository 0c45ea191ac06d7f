#pragma once

#include "ir/analysis/Dim.h"

namespace lathe {

/// The symbols in the formulas of `sizes`, as often as they occur.
inline SmallVector<mlir::AffineExpr> symbolsOf(ArrayRef<Dim> sizes) {
  SmallVector<mlir::AffineExpr> symbols;
  for (const Dim &size : sizes)
    if (size.isSymbolic())
      size.expression(nullptr).walk([&](mlir::AffineExpr part) {
        if (isa<mlir::AffineSymbolExpr>(part))
          symbols.push_back(part);
      });
  return symbols;
}

/// Whether it is proved so. A symbol stands for a size, and is never negative.
bool isNonNegative(const Dim &size);

} // namespace lathe
