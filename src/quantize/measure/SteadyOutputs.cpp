#include "quantize/measure/SteadyOutputs.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::quant {

static void replaceOutputs(Function function) {
  llvm::DenseSet<mlir::Value> unsteady;
  llvm::DenseSet<mlir::Operation *> followed;
  std::vector<std::string> names;
  Vals values;
  for (mlir::Operation &op : function.front().without_terminator()) {
    bool follows = false;
    op.walk([&](mlir::Operation *inner) {
      for (mlir::Value x : inner->getOperands())
        follows |= unsteady.contains(x);
    });
    bool chooses = contains<ArgReduceOp, SortOp, TopKOp, UniqueOp, SuppressBoxesOp, NonzeroOp>(&op);
    if (follows || chooses || contains<RandomOp>(&op))
      unsteady.insert_range(op.getResults());
    if (!chooses || follows || op.getNumRegions() > 0)
      continue;
    // Masks and keys for sorting are made from scores too.
    for (Vals work(op.getOperands()); !work.empty();) {
      Val x = work.pop_back_val();
      auto source = x.getDefiningOp<Computation>();
      if (isFloat(x.dtype())) {
        names.push_back(sourceName(x.getLoc()));
        values.push_back(x);
      } else if (source && !isa<ShapeOp>(source) && followed.insert(source).second) {
        work.append(Vals(source->getOperands()));
      }
    }
  }
  for (auto [port, y] : llvm::zip(outputsOf(function), function.front().back().getOperands()))
    if (!unsteady.contains(y)) {
      names.push_back(port.name);
      values.push_back(y);
    }
  setOutputs(function, names, values);
}

Program withSteadyOutputs(mlir::ModuleOp program) {
  Program copy = program.clone();
  llvm::for_each(copy->getOps<Function>(), replaceOutputs);
  eraseDeadOps(*copy);
  return copy;
}

} // namespace lathe::quant
