// Keeps types up to date with the shape rules. See also `inferShapes` in Rewrite.h.
#pragma once

#include "ir/Spec.h"

namespace lathe {

/// Improves the result types of `op` from those of its operands.
void refreshTypes(mlir::Operation *op);

/// What is known of a value that is either `a` or `b`. Refuses, naming `what`, different element
/// types or ranks.
Spec eitherOf(const Spec &a, const Spec &b, StringRef what);

/// The types that a loop carries, from a guess that they keep those of the initial values.
class CarriedTypes {
public:
  explicit CarriedTypes(ArrayRef<Spec> inits);

  /// Gives the types to the arguments of a loop's region.
  void applyTo(mlir::Block &block) const;
  /// Forgets each size that the body does not hand on as it got it. Returns whether there was one.
  bool widen(mlir::Block &body);
  mlir::Type resultType(size_t index, mlir::MLIRContext *context) const {
    return specs[index].toType(context);
  }

private:
  SmallVector<Spec> specs;
};

} // namespace lathe
