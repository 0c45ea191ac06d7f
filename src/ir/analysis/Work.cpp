#include "ir/analysis/Work.h"

#include "ir/dialect/Ops.h"

namespace lathe {

double elementsIn(IntsRef shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= size == kUnknown ? 1 : static_cast<double>(size);
  return count;
}

double multiplicationsOf(mlir::Operation *op) {
  return op->hasTrait<SumsProducts>() ? llvm::cast<Computation>(op).getMultiplications() : 0;
}

double workOf(mlir::Operation *op) {
  if (!isa<Computation>(op))
    return 0;
  double results = elementsIn(Val(op->getResult(0)).shape());
  double inputs = op->hasTrait<MovesElements>() ? 0 : elementsIn(Val(op->getOperand(0)).shape());
  return std::max({2 * multiplicationsOf(op), results, inputs});
}

double placesIn(IntsRef shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count;
}

double placesUnder(const Window &window, IntsRef image, IntsRef extent, bool isSpread) {
  double count = placesIn({image.front(), image.back()});
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    count *= placesIn(image[axis + 1] * (isSpread ? window.strides[axis] : 1)) +
             static_cast<double>(std::abs(window.low[axis]) + std::abs(window.high[axis])) +
             (window.same || isSpread ? 2 * placesIn(window.reach(axis, extent[axis]) - 1) : 0);
  return count;
}

double productSteps(const Spec &result, IntsRef summed) {
  constexpr double kTuned = 1.0 / 16;
  bool isTuned = isFloat(result.dtype) && result.dtype != DType::F64;
  return placesIn(result.sizes()) * placesIn(summed) * (isTuned ? kTuned : 1);
}

double stepsToEvaluate(mlir::Operation *op, ArrayRef<Spec> operands, const Spec &result) {
  if (isa<ShapeOp>(op) || (op->hasTrait<GivesView>() && !isa<ReshapeOp>(op)))
    return 0;
  double steps =
      std::max(placesIn(result.sizes()), llvm::cast<Computation>(op).getSteps(operands, result));
  for (const Spec &operand : operands)
    steps = std::max(steps, placesIn(operand.sizes()));
  // Only sorting takes that many for each element.
  bool sorts = op->hasTrait<Orders>() && op->getNumResults() > 1;
  return sorts ? std::max(steps, placesIn(operands.front().sizes()) * kOrderingSteps) : steps;
}

mlir::Operation *lastUser(mlir::Value value) {
  mlir::Operation *last = value.getDefiningOp();
  if (!last)
    last = &value.getParentBlock()->front();
  for (mlir::Operation *user : value.getUsers())
    if (mlir::Operation *within = last->getBlock()->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(within))
      last = within;
  return last;
}

} // namespace lathe
