#include "passes/loops/BoundedLoops.h"

#include "ir/analysis/Match.h"
#include "ir/build/Build.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/Ranges.h"
#include "passes/loops/StepCost.h"

namespace lathe {
namespace {

/// For all loops together. Every trip is paid for in each call, though few may be needed.
constexpr int64_t kMostOps = 8192;
/// How far a condition is taken apart.
constexpr int kDeepest = 8;

/// Whether the scalar `flag` has this `value` for any inputs.
bool isAlways(Val flag, bool value, Ranges &ranges, int depth = 0) {
  if (std::optional<double> known = flag.splat())
    return (*known != 0) == value;
  mlir::Operation *op = flag.getDefiningOp();
  if (!op || depth > kDeepest)
    return false;
  auto operandIs = [&](unsigned index, bool wanted) {
    return isAlways(op->getOperand(index), wanted, ranges, depth + 1);
  };
  using enum Binary;
  if (isa<ReshapeOp>(op) || computes(op, Unary::Not))
    return operandIs(0, isa<ReshapeOp>(op) == value);
  if (isa<SelectOp>(op))
    return (operandIs(0, false) || operandIs(1, value)) &&
           (operandIs(0, true) || operandIs(2, value));
  if (computes(op, {And, Or}))
    return computes(op, Or) == value ? operandIs(0, value) || operandIs(1, value)
                                     : operandIs(0, value) && operandIs(1, value);
  if (!computes(op, {Less, LessEqual, Greater, GreaterEqual}) ||
      !isInteger(Val(op->getOperand(0)).dtype()))
    return false;
  Range a = ranges.of(op->getOperand(0)), b = ranges.of(op->getOperand(1));
  if (computes(op, {Greater, LessEqual}))
    std::swap(a, b);
  // The op is now a < b, or the denial of that.
  return computes(op, {Less, Greater}) == value ? a.high < b.low : a.low >= b.high;
}

/// The trips run on unselected values, so that counters stay constants.
Replacement unroll(WhileOp loop, int64_t &opsLeft) {
  int64_t opsOfTrip = StepCost(loop).ops + loop.getNumResults();
  Ranges ranges;
  Vals values(loop.getInits()), results = values;
  Val goesOn = scalarOf(DType::Bool, true);
  while (true) {
    Val holds = reemit(loop.getCondition().front(), values).front();
    if (isAlways(holds, false, ranges))
      return results;
    if ((opsLeft -= opsOfTrip) < 0)
      return {};
    goesOn = goesOn & holds;
    values = reemit(loop.getBody().front(), values);
    for (auto [result, value] : llvm::zip(results, values)) {
      if (value.dims() != result.dims())
        return {};
      result = select(goesOn, value, result);
    }
  }
}

} // namespace

bool unrollBoundedLoops(mlir::Operation *root) {
  int64_t opsLeft = kMostOps;
  return rewrite(root, [&](mlir::Operation *op) -> Replacement {
    auto loop = dyn_cast<WhileOp>(op);
    if (!loop || !mlir::isMemoryEffectFree(op))
      return {};
    try {
      return unroll(loop, opsLeft);
    } catch (const Refusal &) {
      // Such as an index out of range, in a trip that the data never lets run.
      return {};
    }
  });
}

} // namespace lathe
