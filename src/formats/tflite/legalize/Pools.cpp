#include "formats/tflite/legalize/Pools.h"

#include "passes/legalize/PoolNan.h"

namespace lathe::tflite::writer {

/// Where the result of `op` should be NaN.
static Val findNan(PoolOp op) {
  auto anyInWindow = [&](Val flags) {
    return greater(pool(Combiner::Max, cast(flags, DType::F32), op.getExtent(), Window::of(op)), 0);
  };
  Val x = op.getInput(), nan = isNan(x);
  if (op.getCombiner() == Combiner::Max || op.getCombiner() == Combiner::Min)
    return anyInWindow(nan);
  // So is the sum of both infinities.
  return anyInWindow(nan | equal(x, kInfinity)) & anyInWindow(nan | equal(x, -kInfinity));
}

void keepNanInPools(mlir::ModuleOp program) {
  SmallVector<PoolOp> pools;
  Ranges ranges;
  program.walk([&](PoolOp op) {
    if (op.getCombiner() != Combiner::Prod && mustKeepNan(op, ranges))
      pools.push_back(op);
  });
  for (PoolOp op : pools) {
    Emitter before(op);
    Val plain = reemit(op, Val(op.getInput())).front();
    op.getResult().replaceAllUsesWith(select(findNan(op), std::nan(""), plain));
    op.erase();
  }
}

} // namespace lathe::tflite::writer
