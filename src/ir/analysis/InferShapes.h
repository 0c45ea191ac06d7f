// Keeps types up to date with the shape rules. See also `inferShapes` in Rewrite.h.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Improves the result types of `op` from those of its operands.
void refreshTypes(mlir::Operation *op);

/// What is known of a value that is either `a` or `b`. Refuses, naming `what`, different element
/// types or ranks.
Spec eitherOf(const Spec &a, const Spec &b, StringRef what);

/// The sizes that a loop turned out to change. A loop within another is typed each time that one
/// is, and if it started from nothing each time, the work would double with each level.
struct ChangingSizes {
  size_t values = 0;
  /// Each is a value's position and an axis.
  SmallVector<std::pair<size_t, size_t>> places;
};

/// `whileLoop`, which takes `changing` for its first guess, and adds to it.
Vals whileLoop(ArrayRef<Val> inits, function_ref<Val(ArrayRef<Val>)> condition,
               function_ref<Vals(ArrayRef<Val>)> body, ChangingSizes &changing);

/// The types that a loop carries, from a guess that they keep those of the initial values.
class CarriedTypes {
public:
  CarriedTypes(ArrayRef<Spec> inits, ChangingSizes &changing);

  /// Gives the types to the arguments of a loop's region.
  void applyTo(mlir::Block &block) const;
  /// Forgets each size that the body does not hand on as it got it. Returns whether there was one.
  bool widen(mlir::Block &body);
  mlir::Type resultType(size_t index, mlir::MLIRContext *context) const {
    return specs[index].toType(context);
  }

private:
  SmallVector<Spec> specs;
  ChangingSizes &changing;
  int rounds = 0;
};

} // namespace lathe
