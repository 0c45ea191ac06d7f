#include "quantize/weights/DynamicRange.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe::quant {

static bool hasFixedGrids(mlir::Operation *layer) {
  mlir::Operation *last = layer;
  while (last->hasOneUse() && isa<ClampOp, QuantizeOp>(*last->user_begin()))
    last = *last->user_begin();
  return layer->getOperand(0).getDefiningOp<DequantizeOp>() && isa<QuantizeOp>(last);
}

Program withRoundingInsideLayers(mlir::ModuleOp program) {
  Program copy = program.clone();
  copy->walk([](mlir::Operation *op) {
    if (!op->hasTrait<HasWeights>())
      return;
    Val x = op->getOperand(0), weights = op->getOperand(1);
    while (auto reshape = weights.getDefiningOp<ReshapeOp>())
      weights = reshape.getInput();
    auto image = dyn_cast<ConvOp>(op);
    if (!weights.getDefiningOp<DequantizeOp>() || x.dtype() != DType::F32 || hasFixedGrids(op) ||
        (image && image.getGroups() > 1))
      return;
    Emitter before(op);
    Ints axes = range(isa<DenseOp>(op) ? x.rank() - 1 : 1, x.rank());
    Val span =
        max(reduce(Combiner::Max, x, axes, true), 0) - min(reduce(Combiner::Min, x, axes, true), 0);
    Val step = max(span / UINT8_MAX, 1e-30);
    op->setOperand(0, roundAway(x / step) * step);
  });
  return copy;
}

} // namespace lathe::quant
