// What is known of the symbols in sizes, beyond their formulas.
#pragma once

#include "ir/analysis/Dim.h"

namespace lathe {

/// The parts of the formula of `size`, and of those that its capped symbols stand for.
SmallVector<mlir::AffineExpr> partsOf(const Dim &size);
/// The symbols among the parts of `sizes`, as often as they occur.
SmallVector<mlir::AffineExpr> symbolsOf(ArrayRef<Dim> sizes);

/// Whether it is proved so. A symbol stands for a size, and is never negative.
bool isNonNegative(const Dim &size);
/// For a reader whose source fails, whatever else it does, if `size` is smaller.
void assumeAtLeast(const Dim &size, int64_t least);

/// The smaller of the two, which no formula can say, as a symbol that is the same each time.
/// It is unknown unless `size` is symbolic and not negative, and `most` positive.
Dim capped(const Dim &size, int64_t most);
/// The `size` of such a symbol. Of anything else it is unknown.
Dim uncapped(const Dim &symbol);
/// The `most` of such a symbol, or else kUnknown.
int64_t capOf(const Dim &symbol);

} // namespace lathe
