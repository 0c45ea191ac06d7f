#include "quantize/activations/Exact.h"

#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"

namespace lathe::quant {
namespace {

using Values = llvm::DenseSet<mlir::Value>;

/// What `x` is computed from, across the edges of loops and conditions too.
Vals sourcesOf(mlir::Value x) {
  auto argument = dyn_cast<mlir::BlockArgument>(x);
  mlir::Operation *op = argument ? x.getParentBlock()->getParentOp() : x.getDefiningOp();
  if (!isa<WhileOp, IfOp>(op))
    return Vals(op->getOperands());
  unsigned position =
      argument ? argument.getArgNumber() : llvm::cast<mlir::OpResult>(x).getResultNumber();
  auto yielded = [&](unsigned region) {
    return op->getRegion(region).front().back().getOperand(position);
  };
  return {isa<WhileOp>(op) ? op->getOperand(position) : yielded(0), yielded(1)};
}

/// Goes back from `work` through the values that it `passes`, and adds those to `found`. Returns
/// the values at which it stopped.
Vals traceBack(Vals work, Values &found, function_ref<bool(Val)> passes) {
  Vals ends;
  while (!work.empty())
    if (Val x = work.pop_back_val(); !passes(x))
      ends.push_back(x);
    else if (found.insert(x).second)
      work.append(sourcesOf(x));
  return ends;
}

bool isFewFloats(Val x) {
  return isFloat(x.dtype()) && x.isStatic() && elementCount(x.shape()) <= 8 &&
         !llvm::isa_and_present<DenseOp, ConvOp>(x.getDefiningOp());
}

/// Rounded, a count may stop growing and an error stop falling, and then the loop never ends. So
/// unless it also tests an integer, all its floats that lead to its test are `found`. Returns the
/// other values that the test depends on.
Vals traceTest(WhileOp loop, Values &found) {
  Values truths, inside;
  Vals tested = traceBack(Vals(loop.getCondition().front().back().getOperands()), truths,
                          [](Val x) { return x.dtype() == DType::Bool; });
  if (llvm::any_of(tested, [](Val x) { return isInteger(x.dtype()); }))
    return tested;
  Vals others = traceBack(tested, inside, [&](Val x) {
    return isFloat(x.dtype()) && loop->isAncestor(x.getParentBlock()->getParentOp());
  });
  found.insert_range(inside);
  return others;
}

/// Such a variable outgrows any range that samples show.
bool countsCalls(AssignOp assign) {
  mlir::Operation *sum = assign.getValue().getDefiningOp();
  auto isOld = [&](Val x) {
    auto read = x.getDefiningOp<ReadOp>();
    return read && read.getVariable() == assign.getVariable();
  };
  return computes(sum, {Binary::Add, Binary::Sub}) && llvm::any_of(sum->getOperands(), isOld) &&
         llvm::any_of(sum->getOperands(), [](Val x) { return bool(x.constant()); });
}

} // namespace

Values findExactValues(mlir::ModuleOp program) {
  Values found, few;
  Vals work;
  program.walk([&](mlir::Operation *op) {
    if (auto loop = dyn_cast<WhileOp>(op))
      work.append(traceTest(loop, found));
    else if (auto conversion = dyn_cast<CastOp>(op); conversion && isInteger(conversion.getTo()))
      work.push_back(conversion.getInput());
    else if (auto assign = dyn_cast<AssignOp>(op); assign && countsCalls(assign))
      work.push_back(assign.getValue());
  });
  traceBack(work, few, isFewFloats);
  found.insert_range(few);
  return found;
}

} // namespace lathe::quant
