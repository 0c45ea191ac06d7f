#include "verify/Subject.h"

#include "ir/analysis/Match.h"
#include "ir/analysis/Quantizer.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/boundary/ChannelsLast.h"
#include "verify/Verify.h"

namespace lathe {
namespace {

/// Whether the integers of `y` come from sums or from rounded reals, and from no choice of a place.
bool holdsAmounts(Val y) {
  bool found = false;
  llvm::SetVector<mlir::Value> sources;
  sources.insert(y);
  for (size_t next = 0; next < sources.size(); ++next) {
    Val x = sources[next];
    mlir::Operation *op = x.getDefiningOp();
    if (x.dtype() == DType::Bool || x.constant() || llvm::isa_and_present<ShapeOp>(op))
      continue;
    if (!op)
      found |= isFloat(x.dtype());
    else if (op->hasTrait<MovesElements>() && !isa<ConcatOp>(op))
      sources.insert(op->getOperand(0));
    else if (isa<CastOp, ConcatOp, SelectOp, PadOp>(op) ||
             (op->hasTrait<Pointwise>() && !isFloat(x.dtype())))
      sources.insert_range(op->getOperands());
    else if (combinerOf(op) == Combiner::Sum || op->hasTrait<SumsProducts>() ||
             (isFloat(x.dtype()) && op->getNumRegions() == 0))
      found = true;
    else
      return false;
  }
  return found;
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

std::optional<quant::Grid> gridOf(mlir::Value value) { return quant::Grid::of(quantizerOf(value)); }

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
    outputs.push_back({port, gridOf(y), !!moved.getResultAttr(outputs.size(), kPortOrder), isRandom,
                       holdsAmounts(y)});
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
