#include "spmd/Varying.h"

#include "ir/dialect/MeshOps.h"
#include "support/Names.h"

namespace lathe::spmd {

mlir::Value controlOf(mlir::Operation *op) {
  return (isa<WhileOp>(op) ? op->getRegion(0).front().getTerminator() : op)->getOperand(0);
}

Varying::Varying(Function function) {
  SmallVector<mlir::Value> pending;
  auto mark = [&](mlir::ValueRange more) {
    llvm::copy_if(more, std::back_inserter(pending),
                  [&](mlir::Value value) { return values.insert(value).second; });
  };
  auto markSlot = [&](mlir::Operation *op, unsigned slot) {
    mark(op->getResult(slot));
    if (isa<WhileOp>(op))
      mark({op->getRegion(0).getArgument(slot), op->getRegion(1).getArgument(slot)});
  };
  function.walk([&](mlir::Operation *op) {
    if (isCollective(op) || isa<DeviceIdOp, ToBlocksOp>(op))
      mark(op->getResults());
  });
  while (!pending.empty())
    for (mlir::OpOperand &use : pending.pop_back_val().getUses()) {
      mlir::Operation *user = use.getOwner(), *op = isa<YieldOp>(user) ? user->getParentOp() : user;
      LATHE_REQUIRE((!isa<mlir::func::ReturnOp, AssignOp, ToBlocksOp>(op)),
                    "{0} differs from device to device, so the model is partitioned already",
                    quoted(sourceName(use.get().getLoc())));
      if (op->getNumRegions() == 0 && !isa<FromBlocksOp>(op))
        mark(op->getResults());
      else if (op->getNumRegions() > 0 && use.get() == controlOf(op))
        llvm::for_each(range(op->getNumResults()), [&](int64_t slot) { markSlot(op, slot); });
      else if (op->getNumRegions() > 0)
        markSlot(op, use.getOperandNumber());
    }
}

bool Varying::computes(mlir::Operation *op) const {
  if (isa<WhileOp, IfOp>(op))
    return contains(controlOf(op));
  return op->getNumResults() > 0 && contains(op->getResult(0));
}

} // namespace lathe::spmd
