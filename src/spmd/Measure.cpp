#include "spmd/Measure.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/MeshOps.h"
#include "spmd/Propagate.h"

namespace lathe::spmd {

/// The most bytes that are alive at once, where arguments and constants always are.
static int64_t peakBytes(mlir::Block &block) {
  int64_t fixed = 0, alive = 0, peak = 0;
  llvm::DenseMap<mlir::Operation *, int64_t> freedAfter;
  for (mlir::Value argument : block.getArguments())
    fixed += bytesOf(argument);
  for (mlir::Operation &op : block) {
    for (mlir::Value result : op.getResults()) {
      (isa<ConstantOp>(op) ? fixed : alive) += bytesOf(result);
      freedAfter[lastUser(result)] += isa<ConstantOp>(op) ? 0 : bytesOf(result);
    }
    peak = std::max(peak, alive);
    for (mlir::Region &region : op.getRegions())
      peak = std::max(peak, alive + peakBytes(region.front()));
    alive -= freedAfter.lookup(&op);
  }
  return fixed + peak;
}

void measure(Function function, Plan &plan) {
  plan.peakBytes = peakBytes(function.front());
  function.walk([&](mlir::Operation *op) {
    plan.flops += workOf(op);
    if (isCollective(op))
      plan.transfers.push_back(
          {kindOf(op), sourceName(op->getLoc()),
           Ints(op->getAttrOfType<mlir::DenseI64ArrayAttr>("axes").asArrayRef()),
           bytesOf(op->getResult(0))});
  });
}

int64_t Plan::transferredBytes() const {
  return llvm::sum_of(
      llvm::map_range(transfers, [](const Transfer &transfer) { return transfer.bytes; }));
}

} // namespace lathe::spmd
