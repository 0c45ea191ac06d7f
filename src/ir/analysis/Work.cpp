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
  if (!isa<ConvOp, DenseOp, ConvTransposeOp, MatMulOp, ContractOp>(op))
    return 0;
  IntsRef x = Val(op->getOperand(0)).shape(), w = Val(op->getOperand(1)).shape();
  double results = elementsIn(Val(op->getResult(0)).shape());
  if (isa<ConvTransposeOp>(op))
    return elementsIn(x.drop_back()) * elementsIn(w);
  if (auto product = dyn_cast<MatMulOp>(op))
    return results * elementsIn(x[x.size() - (product.getTransposeLhs() ? 2 : 1)]);
  auto general = dyn_cast<ContractOp>(op);
  if (!general)
    return results * elementsIn(w.drop_front());
  for (auto [label, size] : llvm::zip(general.getLhsLabels(), x))
    if (!llvm::is_contained(general.getResultLabels(), label))
      results *= elementsIn(size);
  return results;
}

double workOf(mlir::Operation *op) {
  if (!isa<Computation>(op))
    return 0;
  double results = elementsIn(Val(op->getResult(0)).shape());
  double inputs = op->hasTrait<MovesElements>() ? 0 : elementsIn(Val(op->getOperand(0)).shape());
  return std::max({2 * multiplicationsOf(op), results, inputs});
}

bool sizesDependOnData(mlir::Operation *op) {
  return isa<NonzeroOp, UniqueOp, SuppressBoxesOp>(op);
}

bool givesView(mlir::Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ReverseOp>(op);
}

/// A kernel may loop over the other axes of an empty tensor, so 0 counts as 1.
static double placesIn(IntsRef shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count;
}

/// The places of `image` once it is padded, or else spread out, for windows of `extent`.
static double placesUnder(const Window &window, IntsRef image, IntsRef extent, bool isSpread) {
  double count = placesIn({image.front(), image.back()});
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    count *= placesIn(image[axis + 1] * (isSpread ? window.strides[axis] : 1)) +
             static_cast<double>(std::abs(window.low[axis]) + std::abs(window.high[axis])) +
             (window.same || isSpread ? 2 * placesIn(window.reach(axis, extent[axis]) - 1) : 0);
  return count;
}

/// A transform takes this many steps for each point.
static int64_t sumOfPrimeFactors(int64_t number) {
  int64_t sum = 0;
  for (int64_t factor = 2; factor * factor <= number; ++factor)
    for (; number % factor == 0; number /= factor)
      sum += factor;
  return sum + number;
}

double stepsToEvaluate(mlir::Operation *op, ArrayRef<Spec> operands, const Spec &result) {
  // Ordering an element, starting a loop over a tensor, and a multiplication in a tuned kernel.
  constexpr double kOrdering = 32, kStarting = 256, kTuned = 1.0 / 16;
  if (isa<ShapeOp>(op) || (givesView(op) && !isa<ReshapeOp>(op)))
    return 0;
  Ints x = operands.front().sizes(), y = result.sizes();
  double inputs = 0, first = placesIn(x), results = placesIn(y);
  for (const Spec &operand : operands)
    inputs = std::max(inputs, placesIn(operand.sizes()));
  auto products = [&](IntsRef summed) {
    bool isTuned = isFloat(result.dtype) && result.dtype != DType::F64;
    return results * placesIn(summed) * (isTuned ? kTuned : 1);
  };
  double own =
      llvm::TypeSwitch<mlir::Operation *, double>(op)
          .Case([&](DenseOp) { return products(x.back()); })
          .Case([&](MatMulOp own) { return products(x.end()[own.getTransposeLhs() ? -2 : -1]); })
          .Case([&](ContractOp own) {
            Ints summed;
            for (auto [label, size] : llvm::zip(own.getLhsLabels(), x))
              summed.push_back(llvm::is_contained(own.getResultLabels(), label) ? 1 : size);
            return products(summed);
          })
          .Case<ConvOp, ConvTransposeOp>([&](auto own) {
            Ints filter = operands[1].sizes();
            IntsRef summed = IntsRef(filter).drop_front();
            return products(summed) +
                   placesUnder(Window::of(own), x, summed, isa<ConvTransposeOp>(op));
          })
          .Case([&](PoolOp own) {
            return (results + kStarting) * placesIn(own.getExtent()) +
                   placesUnder(Window::of(own), x, own.getExtent(), false);
          })
          .Case([&](ResizeOp) { return 4 * placesIn({x[0], std::max(x[1], y[1]), y[2], x[3]}); })
          .Case([&](LocalNormOp own) {
            return first * placesIn(std::min(2 * own.getRadius() + 1, x.back()));
          })
          .Case([&](FftOp own) { return first * placesIn(sumOfPrimeFactors(own.getLength())); })
          .Case<SortOp, TopKOp, UniqueOp>([&](auto) { return first * kOrdering; })
          .Case([&](NonzeroOp) { return first * kOrdering * placesIn(std::ssize(x)); })
          .Case([&](SuppressBoxesOp) { return first * placesIn(x.front()); })
          .Default(0.0);
  return std::max({inputs, results, own});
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
