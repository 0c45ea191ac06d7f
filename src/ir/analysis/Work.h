// What running a program costs.
#pragma once

#include "ir/analysis/Spec.h"
#include "mlir/IR/Operation.h"

namespace lathe {

/// An unknown size counts as 1.
double elementsIn(IntsRef shape);

/// The multiplications in a product or a convolution, and 0 for any other op. An unknown size
/// counts as 1.
double multiplicationsOf(mlir::Operation *op);

/// The arithmetic operations of any op, at one for each element unless it is a product.
double workOf(mlir::Operation *op);

/// A bound on the time and memory that the op's kernel takes for operands of static shape, in steps
/// of about one element. It counts what the kernel makes on the way, such as a padded image.
double stepsToEvaluate(mlir::Operation *op, ArrayRef<Spec> operands, const Spec &result);

// For the ops' own `getSteps`.
constexpr double kOrderingSteps = 32;
/// A kernel may loop over the other axes of an empty tensor, so 0 counts as 1.
double placesIn(IntsRef shape);
/// The places of `image` once it is padded, or else spread out, for windows of `extent`.
double placesUnder(const struct Window &window, IntsRef image, IntsRef extent, bool isSpread);
/// For a result of which each element is a sum over the shape `summed`.
double productSteps(const Spec &result, IntsRef summed);

/// The last op in the block of `value` that needs it. If none does, it is the op that computes it,
/// or for an argument the first.
mlir::Operation *lastUser(mlir::Value value);

} // namespace lathe
