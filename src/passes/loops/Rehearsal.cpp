#include "passes/loops/Rehearsal.h"

#include "ir/analysis/Work.h"
#include "ir/build/Bounds.h"

namespace lathe {

/// One unit of work is an op, or this many steps of its kernel.
static constexpr int64_t kStepsPerUnit = 256;
static constexpr int64_t kMaxWork = 50'000;
/// Of a larger tensor only the shape is followed.
static constexpr int64_t kMaxElements = 16 << 10;

Rehearsal::Rehearsal(WhileOp loop, mlir::ValueRange watched) : loop(loop) {
  mlir::Block &condition = loop.getCondition().front(), &body = loop.getBody().front();
  llvm::SetVector<mlir::Value> values(watched.begin(), watched.end());
  values.insert(condition.getTerminator()->getOperand(0));
  llvm::DenseSet<mlir::Operation *> ops;
  for (size_t next = 0; next < values.size(); ++next) {
    mlir::Value value = values[next];
    if (value.getParentBlock()->getParentOp() != loop)
      continue;
    if (auto argument = dyn_cast<mlir::BlockArgument>(value))
      values.insert(body.getTerminator()->getOperand(argument.getArgNumber()));
    else if (auto op = value.getDefiningOp<Computation>(); op && ops.insert(op).second)
      values.insert_range(op->getOperands());
  }
  for (mlir::Block *block : {&condition, &body})
    for (mlir::Operation &op : *block)
      if (ops.contains(&op))
        needed[block].push_back(llvm::cast<Computation>(op));
  for (mlir::Value init : loop.getInits())
    carried.push_back(factOf(init));
}

Rehearsal::Fact Rehearsal::factOf(mlir::Value value) const {
  if (auto found = facts.find(value); found != facts.end())
    return found->second;
  // Symbols are left out, as one symbol may stand for another size in each iteration.
  Val own = value;
  Tensor tensor = own.constant();
  return {tensor ? Spec::of(tensor) : Spec::of(own.dtype(), own.shape()), tensor};
}

void Rehearsal::compute(Computation op) {
  SmallVector<Spec> specs;
  SmallVector<Tensor> tensors;
  for (mlir::Value operand : op->getOperands()) {
    Fact fact = factOf(operand);
    specs.push_back(fact.spec);
    if (fact.tensor)
      tensors.push_back(fact.tensor);
  }
  ++work;
  Specs results = op.inferResults(specs);
  const Spec &first = results.front();
  requireWithinLimits(first.sizes());
  Tensors values;
  if (tensors.size() == specs.size() && !isa<RandomOp>(op) &&
      (!first.isStatic() || elementCount(first.sizes()) <= kMaxElements)) {
    double steps = stepsToEvaluate(op, specs, first);
    for (const Tensor &tensor : tensors)
      steps += static_cast<double>(tensor.size());
    LATHE_REQUIRE(steps <= (kMaxWork - work) * kStepsPerUnit, "the loop takes too long");
    work += static_cast<int64_t>(steps) / kStepsPerUnit;
    values = evaluate(op, tensors);
  } else if (isa<ShapeOp>(op) && allStatic(first.values)) {
    values = {Tensor::of<int64_t>(valuesOf(first.values)).cast(first.dtype)};
  }
  for (auto [index, result] : llvm::enumerate(op->getResults()))
    facts[result] = values.empty() ? Fact{Spec::of(results[index].dtype, results[index].sizes())}
                                   : Fact{Spec::of(values[index]), values[index]};
}

bool Rehearsal::run(mlir::Block &block) {
  for (auto [argument, fact] : llvm::zip(block.getArguments(), carried))
    facts[argument] = fact;
  try {
    for (Computation op : needed[&block])
      compute(op);
  } catch (const Refusal &) {
    return false;
  }
  // Each carried value is copied in each iteration.
  work += 1 + std::ssize(carried) / 16;
  return work <= kMaxWork;
}

std::optional<bool> Rehearsal::goesOn() {
  mlir::Block &condition = loop.getCondition().front();
  Tensor answer =
      run(condition) ? factOf(condition.getTerminator()->getOperand(0)).tensor : Tensor();
  return answer ? std::optional(answer.toVector<int64_t>().front() != 0) : std::nullopt;
}

std::optional<int64_t> Rehearsal::finish(function_ref<bool()> afterBody) {
  for (mlir::Operation &op : loop.getCondition().front().without_terminator())
    if (!mlir::wouldOpBeTriviallyDead(&op))
      return std::nullopt;
  mlir::Block &body = loop.getBody().front();
  for (int64_t trips = 0;; ++trips) {
    std::optional<bool> runs = goesOn();
    if (runs == false)
      return trips;
    if (!runs || !run(body) || !afterBody())
      return std::nullopt;
    for (auto [fact, next] : llvm::zip(carried, body.getTerminator()->getOperands()))
      fact = factOf(next);
  }
}

} // namespace lathe
