#include "spmd/Measure.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/MeshOps.h"
#include "spmd/Blocks.h"
#include "spmd/Cost.h"

namespace lathe::spmd {

/// Short lists of integers are sizes and positions, which become part of the code.
static int64_t heldBytes(Val x) {
  constexpr int64_t kMostPositions = 8;
  bool isCode =
      x.dtype() == DType::I32 && x.rank() <= 1 && elementCount(x.shape()) <= kMostPositions;
  return isCode ? 0 : bytesOf(x);
}

int64_t peakBytes(mlir::Block &block) {
  int64_t fixed = 0, alive = 0, peak = 0;
  llvm::DenseMap<mlir::Operation *, int64_t> freedAfter;
  for (mlir::Value argument : block.getArguments())
    fixed += heldBytes(argument);
  for (mlir::Operation &op : block) {
    for (mlir::Value result : op.getResults()) {
      (isa<ConstantOp>(op) ? fixed : alive) += heldBytes(result);
      freedAfter[lastUser(result)] += isa<ConstantOp>(op) ? 0 : heldBytes(result);
    }
    peak = std::max(peak, alive);
    for (mlir::Region &region : op.getRegions())
      peak = std::max(peak, alive + peakBytes(region.front()));
    alive -= freedAfter.lookup(&op);
  }
  return fixed + peak;
}

/// The axes of `mesh` along which a collective works. The model's own may see another mesh.
static Ints axesCrossedBy(mlir::Operation *op, const Mesh &mesh) {
  Mesh own = meshOf(op);
  Ints axes(meshAxesOf(op));
  if (own.sizes == mesh.sizes)
    return axes;
  Ints group = own.groups(axes).front(), crossed = range(mesh.sizes.size());
  llvm::erase_if(crossed, [&](int64_t axis) {
    return llvm::all_of(group, [&](int64_t device) { return mesh.position(device, axis) == 0; });
  });
  return crossed;
}

void measure(Function function, Plan &plan) {
  plan.cost = costOf(function.front());
  plan.peakBytes = peakBytes(function.front());
  function.walk([&](mlir::Operation *op) {
    plan.flops += workOf(op);
    if (isCollective(op))
      plan.transfers.push_back({kindOf(op), sourceName(op->getLoc()), axesCrossedBy(op, plan.mesh),
                                bytesOf(op->getResult(0))});
  });
}

int64_t Plan::transferredBytes() const {
  return llvm::sum_of(
      llvm::map_range(transfers, [](const Transfer &transfer) { return transfer.bytes; }));
}

} // namespace lathe::spmd
