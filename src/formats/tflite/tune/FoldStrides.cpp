// XNNPACK's integer kernels take the channels of each tap eight at a time, so a first layer on one
// or three channels mostly multiplies zeros. The pixels within a stride can be channels too.
#include "formats/tflite/tune/Rules.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"

namespace lathe::tflite {
namespace {

constexpr int64_t kLanes = 8;

/// Blocks of `down` by `across` pixels of an image or a filter, as channels.
Val folded(Val x, int64_t down, int64_t across) {
  if (down > 1)
    return spaceToDepth(x, down);
  return reshape(x, {x.size(0), x.size(1), x.shape()[2] / across, x.shape()[3] * across});
}

} // namespace

Replacement foldStrides(mlir::Operation *op) {
  constexpr double kFewestMultiplications = 1 << 17, kLargestShare = 0.6;
  auto layer = dyn_cast<ConvOp>(op);
  if (!layer || layer.getGroups() != 1 || layer.getDilations() != IntsRef(Ints{1, 1}) ||
      layer.getSame())
    return {};
  Val x = layer.getInput(), filter = layer.getFilter(), y = layer.getResult();
  if (!filter.constant() || x.dtype() != DType::F32 || x.getDefiningOp<DequantizeOp>() ||
      llvm::is_contained(x.shape().drop_front(), kUnknown) || x.shape()[3] >= kLanes ||
      multiplicationsOf(op) < kFewestMultiplications)
    return {};
  Window window = Window::of(layer);
  auto costOf = [&](IntsRef block) {
    return llvm::divideCeil(filter.shape()[1], block[0]) *
           llvm::divideCeil(filter.shape()[2], block[1]) *
           llvm::alignTo(x.shape()[3] * block[0] * block[1], kLanes);
  };
  // Along a row, it is only a reshape.
  Ints best = {1, 1};
  for (int64_t across = 2; across <= std::min(window.strides[1], 4 * kLanes); ++across)
    for (const Ints &block : {Ints{1, across}, Ints{across, across}})
      if (window.strides[0] % block[0] == 0 && window.strides[1] % across == 0 &&
          costOf(block) < costOf(best))
        best = block;
  if (static_cast<double>(costOf(best)) > kLargestShare * static_cast<double>(costOf({1, 1})))
    return {};

  Ints low(4), high(4), spare(4);
  for (int64_t i : range(2)) {
    if (best[i] == 1)
      continue;
    int64_t taps = llvm::alignTo(filter.shape()[i + 1], best[i]);
    spare[i + 1] = taps - filter.shape()[i + 1];
    low[i + 1] = std::exchange(window.low[i], 0);
    high[i + 1] = (y.shape()[i + 1] - 1) * window.strides[i] + taps - low[i + 1] - x.shape()[i + 1];
    window.high[i] = 0;
    window.strides[i] /= best[i];
  }
  return conv(folded(pad(x, low, high), best[0], best[1]),
              folded(pad(filter, Ints(4), spare), best[0], best[1]), window, 1, layer.getBias());
}

} // namespace lathe::tflite
