#include "ir/analysis/Reach.h"

#include "ir/dialect/Ops.h"

namespace lathe {

SmallVector<bool> findReachedOutputs(Function function,
                                     function_ref<bool(mlir::Operation *)> isStart) {
  llvm::DenseSet<mlir::Value> reached;
  llvm::StringSet<> variables;
  size_t known = 0;
  do {
    known = variables.size();
    for (mlir::Operation &op : function.front()) {
      bool isReached = false;
      op.walk([&](mlir::Operation *inner) {
        auto read = dyn_cast<ReadOp>(inner);
        isReached |= isStart(inner) || (read && variables.contains(read.getVariable())) ||
                     llvm::any_of(inner->getOperands(),
                                  [&](mlir::Value value) { return reached.contains(value); });
      });
      if (!isReached)
        continue;
      reached.insert_range(op.getResults());
      op.walk([&](AssignOp assign) { variables.insert(assign.getVariable()); });
    }
  } while (variables.size() > known);
  return llvm::map_to_vector(function.front().getTerminator()->getOperands(),
                             [&](mlir::Value value) { return reached.contains(value); });
}

} // namespace lathe
