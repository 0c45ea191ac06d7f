#include "verify/Subject.h"

#include "ir/dialect/CompositeOps.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/boundary/ChannelsLast.h"
#include "verify/Verify.h"

namespace lathe {
namespace {

/// Whether the result of `op` is on the grid of its first operand.
bool keepsLevels(mlir::Operation *op) {
  return op && (op->hasTrait<MovesElements>() || isa<PadOp, PoolOp, ClampOp>(op)) &&
         Val(op->getOperand(0)).dtype() == Val(op->getResult(0)).dtype();
}

Program copyOf(Function function) {
  Program program = function->getParentOfType<mlir::ModuleOp>().clone();
  for (Function other : llvm::make_early_inc_range(program->getOps<Function>()))
    if (other.getName() != function.getName())
      other.erase();
  expandComposites(*program);
  eraseDeadOps(*program);
  return program;
}

} // namespace

std::optional<quant::Grid> gridOf(mlir::Value value) {
  constexpr int kMostMoves = 16;
  if (!isInteger(Val(value).dtype()))
    return std::nullopt;
  mlir::Value x = value;
  for (int moves = 0; moves < kMostMoves && keepsLevels(x.getDefiningOp()); ++moves)
    x = x.getDefiningOp()->getOperand(0);
  if (auto rounding = x.getDefiningOp<QuantizeOp>())
    return quant::Grid::of(rounding);
  SmallVector<mlir::Value> pending = {value};
  for (size_t next = 0; next < pending.size() && next < kMostMoves; ++next)
    for (mlir::OpOperand &use : pending[next].getUses()) {
      if (use.getOperandNumber() == 0 && isa<DequantizeOp>(use.getOwner()))
        return quant::Grid::of(use.getOwner());
      if (use.getOperandNumber() == 0 && keepsLevels(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
    }
  return std::nullopt;
}

Subject::Subject(Function source, ArrayRef<NamedTensor> initial)
    : program(copyOf(source)), function(*program->getOps<Function>().begin()), fresh(*program) {
  for (const NamedTensor &one : initial)
    state.push_back(one.tensor.resident());
  LATHE_REQUIRE(state.size() <= std::min(function.getNumArguments(), function.getNumResults()),
                "it has other inputs or outputs than the model");
  Program probe = program->clone();
  Function moved = *probe->getOps<Function>().begin();
  moveChannelsLast(moved);
  for (auto [port, x] : llvm::zip(inputsOf(function), function.getArguments()))
    inputs.push_back({port, gridOf(x), !!moved.getArgAttr(x.getArgNumber(), kPortOrder)});
  for (auto [port, y, isRandom] : llvm::zip(
           outputsOf(function), function.front().back().getOperands(), findRandomOutputs(function)))
    outputs.push_back(
        {port, gridOf(y), !!moved.getResultAttr(outputs.size(), kPortOrder), isRandom});
  inputs.resize(inputs.size() - state.size());
  outputs.resize(outputs.size() - state.size());
}

bool Subject::hasState() const {
  return !state.empty() || !mlir::ModuleOp(*program).getOps<VariableOp>().empty();
}

Tensors Subject::run(ArrayRef<Tensor> given, int calls,
                     function_ref<void(Interpreter &, mlir::Operation &)> step) const {
  Interpreter interpreter = fresh;
  Function entry = function;
  Tensors results(outputs.size());
  for (auto [initial, x] : llvm::zip(state, entry.getArguments().take_back(state.size())))
    results.push_back(initial.cast(Val(x).dtype()));
  while (calls-- > 0) {
    interpreter.begin(entry, join(given, ArrayRef(results).take_back(state.size())));
    for (mlir::Operation &op : entry.front().without_terminator())
      if (step && calls == 0)
        step(interpreter, op);
      else
        interpreter.step(op);
    results = interpreter.end(entry);
  }
  results.truncate(outputs.size());
  return results;
}

} // namespace lathe
