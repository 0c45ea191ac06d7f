#include "ir/analysis/Symbols.h"

namespace lathe {

bool isNonNegative(const Dim &size) {
  if (!size.isSymbolic())
    return size.value() >= 0;
  auto parts = dyn_cast<mlir::AffineBinaryOpExpr>(size.expression(nullptr));
  return !parts ||
         (isNonNegative(Dim(parts.getRHS())) &&
          (parts.getKind() == mlir::AffineExprKind::Mod || isNonNegative(Dim(parts.getLHS()))));
}

} // namespace lathe
