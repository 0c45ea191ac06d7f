#include "ir/analysis/InferShapes.h"
#include "ir/ops/Kernels.h"
#include "llvm/ADT/ScopeExit.h"

namespace lathe {

static void endRegion(ArrayRef<Val> values) {
  Emitter &emitter = Emitter::current();
  LATHE_REQUIRE(!llvm::is_contained(values, Val()), "a region gives a value that is missing");
  YieldOp::create(emitter.builder, emitter.location,
                  SmallVector<mlir::Value>(values.begin(), values.end()));
}

static Val asPredicate(Val flag) {
  requireType(flag.spec(), kBool, "a condition");
  return reshape(flag, {});
}

Vals whileLoop(ArrayRef<Val> inits, function_ref<Val(ArrayRef<Val>)> condition,
               function_ref<Vals(ArrayRef<Val>)> body) {
  ChangingSizes changing;
  return whileLoop(inits, condition, body, changing);
}

Vals whileLoop(ArrayRef<Val> inits, function_ref<Val(ArrayRef<Val>)> condition,
               function_ref<Vals(ArrayRef<Val>)> body, ChangingSizes &changing) {
  CarriedTypes carried(llvm::map_to_vector(inits, [](Val init) { return init.spec(); }), changing);
  Emitter &emitter = Emitter::current();
  SmallVector<mlir::Value> operands(inits.begin(), inits.end());
  auto loop = WhileOp::create(emitter.builder, emitter.location,
                              mlir::ValueRange(operands).getTypes(), operands);
  llvm::scope_exit erase([&] { loop.erase(); });
  auto fill = [&](mlir::Region &region,
                  function_ref<Vals(ArrayRef<Val>)> contents) -> mlir::Block & {
    region.dropAllReferences();
    region.getBlocks().clear();
    mlir::Block &block = region.emplaceBlock();
    for (Val init : inits)
      block.addArgument(init.getType(), emitter.location);
    carried.applyTo(block);
    Emitter inside(&block, emitter.location);
    endRegion(contents(Vals(mlir::ValueRange(block.getArguments()))));
    return block;
  };
  while (carried.widen(fill(loop.getBody(), body))) {
  }
  fill(loop.getCondition(), [&](ArrayRef<Val> now) { return Vals(asPredicate(condition(now))); });
  for (mlir::OpResult result : loop->getResults())
    result.setType(carried.resultType(result.getResultNumber(), emitter.context()));
  erase.release();
  return mlir::ValueRange(loop->getResults());
}

Vals forLoop(const Size &count, ArrayRef<Val> inits, function_ref<Vals(Val, ArrayRef<Val>)> body) {
  Val end = count.val();
  Vals results = whileLoop(
      join(Vals(scalarOf(DType::I32, 0)), inits),
      [&](ArrayRef<Val> now) { return less(now[0], end); },
      [&](ArrayRef<Val> now) {
        Vals next = body(now[0], now.drop_front());
        return Vals(join(Vals(now[0] + 1), next));
      });
  results.erase(results.begin());
  return results;
}

Vals ifElse(Val predicate, function_ref<Vals()> whenTrue, function_ref<Vals()> whenFalse) {
  predicate = asPredicate(predicate);
  if (std::optional<double> always = predicate.splat())
    return *always != 0 ? whenTrue() : whenFalse();

  // The branches decide the results, so they are emitted into an op that has none.
  Emitter &emitter = Emitter::current();
  auto draft = IfOp::create(emitter.builder, emitter.location, mlir::TypeRange(), predicate);
  llvm::scope_exit erase([&] { draft.erase(); });
  auto fill = [&](mlir::Region &region, function_ref<Vals()> branch) {
    Emitter inside(&region.emplaceBlock(), emitter.location);
    Vals values = branch();
    endRegion(values);
    return values;
  };
  Vals first = fill(draft.getWhenTrue(), whenTrue), second = fill(draft.getWhenFalse(), whenFalse);
  LATHE_REQUIRE(first.size() == second.size(), "one branch gives {0} values, and the other {1}",
                first.size(), second.size());
  SmallVector<mlir::Type> types;
  for (auto [a, b] : llvm::zip(first, second))
    types.push_back(eitherOf(a.spec(), b.spec(), "both branches").toType(emitter.context()));
  auto choice = IfOp::create(emitter.builder, emitter.location, types, predicate);
  choice.getWhenTrue().takeBody(draft.getWhenTrue());
  choice.getWhenFalse().takeBody(draft.getWhenFalse());
  return mlir::ValueRange(choice->getResults());
}

/// Halves the range, so that the depth of nesting stays small.
static Vals chooseAmong(Val index, int64_t begin, int64_t end, function_ref<Vals(int64_t)> branch) {
  if (end - begin == 1)
    return branch(begin);
  int64_t middle = (begin + end) / 2;
  return ifElse(
      less(index, middle), [&] { return chooseAmong(index, begin, middle, branch); },
      [&] { return chooseAmong(index, middle, end, branch); });
}

Vals switchCase(Val index, int64_t count, function_ref<Vals(int64_t)> branch) {
  LATHE_REQUIRE(count > 0, "there is no branch to choose");
  return chooseAmong(select(less(index, 0), count, index), 0, count, branch);
}

static llvm::LogicalResult verifyFlow(mlir::Operation *op, mlir::TypeRange from, mlir::TypeRange to,
                                      StringRef what) {
  auto fits = [](mlir::Type a, mlir::Type b) {
    return isDataType(a) && isDataType(b) && Spec::of(a).fits(Spec::of(b));
  };
  if (llvm::equal(from, to, fits))
    return llvm::success();
  return op->emitOpError() << "needs " << what << " of types (" << to << "), not (" << from << ")";
}

static llvm::LogicalResult verifyYield(mlir::Region &region, mlir::TypeRange types,
                                       StringRef what) {
  auto yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!yield)
    return region.getParentOp()->emitOpError("has a region that does not end in lathe.yield");
  return verifyFlow(region.getParentOp(), yield.getValues().getTypes(), types, what);
}

static mlir::Type flagType(mlir::MLIRContext *context) {
  return Spec(DType::Bool, {}).toPlainType(context);
}

llvm::LogicalResult WhileOp::verifyRegions() {
  mlir::TypeRange types = getResultTypes();
  return llvm::success(
      llvm::succeeded(verifyFlow(*this, getOperandTypes(), types, "initial values")) &&
      llvm::succeeded(verifyFlow(*this, getCondition().getArgumentTypes(), types, "arguments")) &&
      llvm::succeeded(verifyFlow(*this, getBody().getArgumentTypes(), types, "arguments")) &&
      llvm::succeeded(verifyYield(getCondition(), flagType(getContext()), "a condition")) &&
      llvm::succeeded(verifyYield(getBody(), types, "next values")));
}

llvm::LogicalResult IfOp::verifyRegions() {
  return llvm::success(llvm::succeeded(verifyFlow(*this, getPredicate().getType(),
                                                  flagType(getContext()), "a predicate")) &&
                       llvm::succeeded(verifyYield(getWhenTrue(), getResultTypes(), "results")) &&
                       llvm::succeeded(verifyYield(getWhenFalse(), getResultTypes(), "results")));
}

} // namespace lathe
