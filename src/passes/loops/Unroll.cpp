#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Loops.h"
#include "passes/loops/Rehearsal.h"
#include "passes/loops/StepCost.h"
#include "support/Limits.h"

namespace lathe {

/// Whether a size is unknown only because the loop changes it.
static bool changesShapes(WhileOp loop) {
  return llvm::all_of(loop.getInits(), [](Val init) { return init.isStatic(); }) &&
         !llvm::all_of(loop.getResults(), [](Val result) { return result.isStatic(); });
}

/// `opsLeft` pays for the copies, and for each trip that is counted.
static Replacement unroll(WhileOp loop, int64_t opsOfTrip, int64_t maxTrips, int64_t &opsLeft) {
  maxTrips = std::max<int64_t>(std::min(maxTrips, opsLeft / opsOfTrip), 1);
  int64_t counted = 0;
  std::optional<int64_t> trips = Rehearsal(loop).finish([&] { return ++counted <= maxTrips; });
  opsLeft -= trips ? *trips * opsOfTrip : counted;
  if (!trips)
    return {};
  Vals values(loop.getInits());
  for (int64_t trip = 0; trip < *trips; ++trip)
    values = reemit(loop.getBody().front(), values);
  return values;
}

/// A chain of updates that overwrite all rows, as an unrolled list is, is their concatenation.
static Replacement joinUpdates(UpdateSliceOp last) {
  Val whole = last.getResult();
  auto continuesChain = [](mlir::OpOperand &use) {
    return isa<UpdateSliceOp>(use.getOwner()) && use.getOperandNumber() == 0;
  };
  if (whole.rank() == 0 || !whole.dim(0).isStatic() ||
      llvm::any_of(whole.getUses(), continuesChain))
    return {};
  std::map<int64_t, Val> pieces;
  for (auto op = last; op; op = op.getInput().getDefiningOp<UpdateSliceOp>()) {
    Val piece = op.getUpdate();
    std::optional<Ints> starts = Val(op.getStarts()).ints();
    if (!starts || !piece.dim(0).isStatic() ||
        ArrayRef<Dim>(piece.dims()).drop_front() != ArrayRef<Dim>(whole.dims()).drop_front())
      return {};
    if (!pieces.try_emplace(starts->front(), piece).second)
      return {};
  }
  int64_t end = 0;
  for (auto [start, piece] : pieces)
    if (start != std::exchange(end, end + piece.shape()[0]))
      return {};
  if (end != whole.shape()[0])
    return {};
  return concat(llvm::to_vector(llvm::make_second_range(pieces)), 0);
}

/// The copies of an inner loop may be unrolled in turn, so all loops together have `maxOps`.
static bool unrollLoops(mlir::Operation *root, int64_t maxOps,
                        function_ref<int64_t(WhileOp, const StepCost &)> maxTrips) {
  bool changed = rewrite(root, [&](mlir::Operation *op) -> Replacement {
    auto loop = dyn_cast<WhileOp>(op);
    if (!loop)
      return {};
    StepCost cost(loop);
    return unroll(loop, cost.ops, maxTrips(loop, cost), maxOps);
  });
  if (changed)
    rewrite(root, [](mlir::Operation *op) {
      auto update = dyn_cast<UpdateSliceOp>(op);
      return update ? joinUpdates(update) : Replacement();
    });
  return changed;
}

bool unrollSmallLoops(mlir::Operation *root) {
  constexpr int64_t kMaxOps = 200'000;
  return unrollLoops(root, kMaxOps, [](WhileOp loop, const StepCost &cost) {
    return changesShapes(loop) ? kMaxOpsForShapes / cost.ops : cost.mostCopies(kMaxBytesUnrolled);
  });
}

bool unrollChangingLoops(mlir::Operation *root) {
  return unrollLoops(root, limits::kOperations, [](WhileOp loop, const StepCost &cost) {
    return changesShapes(loop) ? kMaxOpsForShapes / cost.ops : 1;
  });
}

bool unrollAllLoops(mlir::Operation *root) {
  return unrollLoops(root, limits::kOperations,
                     [](WhileOp, const StepCost &) { return limits::kOperations; });
}

} // namespace lathe
