#include "passes/legalize/types/Origins.h"

#include "ir/analysis/Match.h"
#include "ir/dialect/Program.h"
#include "passes/legalize/types/Ratios.h"

namespace lathe {

static bool isWide(Val x) { return partOf(x.dtype()) == DType::F64; }

Origins::Origins(mlir::Operation *program, Ranges &ranges) {
  program->walk([&](mlir::Operation *op) {
    if (auto function = dyn_cast<Function>(op))
      for (mlir::Value input : function.getArguments())
        raise(input, Origin::Input);
    if (isa<ReadOp, CustomOp>(op))
      for (mlir::Value result : op->getResults())
        raise(result, Origin::Input);
    if (!isa<CastOp, BitcastOp, BinaryOp>(op) || !isWide(op->getResult(0)))
      return;
    Val x = op->getOperand(0), y = op->getResult(0);
    // Float64Bits gives its results as int64. Unsigned bits are how random fractions are made.
    if (isa<BitcastOp>(op) ? x.dtype() == DType::I64
                           : x.dtype() == DType::F64 && hasLargeOffset(op))
      raise(y, Origin::WideIntegers);
    else if (isa<CastOp>(op) && isInteger(x.dtype()) && bitWidth(x.dtype()) > 16)
      raise(y, ranges.of(x).peak() > kLargestExact ? Origin::WideIntegers : Origin::SmallIntegers);
  });
  while (!raised.empty())
    for (mlir::OpOperand &use : raised.pop_back_val().getUses())
      follow(use);
}

Origin Origins::ofOperands(mlir::Operation *op) const {
  Origin least = Origin::Input, most = Origin::Float32;
  for (Val x : op->getOperands())
    if (isWide(x) && !x.constant() && !x.splat()) {
      least = std::min(least, origins.lookup(x));
      most = std::max(most, origins.lookup(x));
    }
  return least == Origin::Float32 && most != Origin::Input ? least : most;
}

void Origins::raise(mlir::Value value, Origin origin) {
  if (!isWide(value) || origins.lookup(value) >= origin)
    return;
  origins[value] = origin;
  raised.push_back(value);
}

void Origins::follow(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  Origin origin = origins.at(use.get());
  if (isa<YieldOp, WhileOp>(op)) {
    mlir::Operation *flow = isa<YieldOp>(op) ? op->getParentOp() : op;
    raise(flow->getResult(use.getOperandNumber()), origin);
    if (isa<WhileOp>(flow))
      for (mlir::Region &region : flow->getRegions())
        raise(region.getArgument(use.getOperandNumber()), origin);
    return;
  }
  if (op->getNumResults() == 0)
    return;
  // A product has only as many digits as its coarsest factor.
  bool isProduct = computes(op, {Binary::Mul, Binary::Div}) || op->hasTrait<SumsProducts>();
  for (mlir::Value result : op->getResults())
    raise(result, isProduct ? ofOperands(op) : origin);
}

} // namespace lathe
