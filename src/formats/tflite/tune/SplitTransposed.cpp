// XNNPACK runs a strided TRANSPOSE_CONV with a kernel of as many rows as the batch has, and leaves
// it to LiteRT if a size is unknown. The results whose places are equal modulo the stride meet the
// same taps, so they are a plain convolution, and all of those together do no more work.
#include "formats/tflite/tune/Rules.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"

namespace lathe::tflite {
namespace {

/// The results at `phase` modulo the stride, for `extra` more places than the input has.
Val convolvePhase(ConvTransposeOp op, IntsRef phase, IntsRef extra) {
  Val filter = op.getFilter();
  int64_t stride = op.getStrides()[0];
  Window window = Window::plain(2);
  for (int64_t i : range(2)) {
    // Result j * stride + phase meets tap first + t * stride at the input's place j + ahead - t.
    int64_t first = (phase[i] + op.getLow()[i]) % stride,
            ahead = (phase[i] + op.getLow()[i]) / stride;
    int64_t taps = llvm::divideCeilSigned(filter.shape()[i + 1] - first, stride);
    filter = reverse(sliceAxis(filter, i + 1, first, taps, stride), i + 1);
    window.low[i] = taps - 1 - ahead;
    window.high[i] = ahead + extra[i];
  }
  Val x = op.getInput();
  if (llvm::all_of(join(window.low, window.high), [](int64_t amount) { return amount >= 0; }))
    return conv(x, filter, window, 1, op.getBias());
  x = pad(x, {0, window.low[0], window.low[1], 0}, {0, window.high[0], window.high[1], 0});
  return conv(x, filter, Window::plain(2), 1, op.getBias());
}

} // namespace

Replacement splitTransposed(mlir::Operation *op) {
  constexpr int64_t kWidestStride = 4, kFullBatch = 4;
  constexpr double kFewestMultiplications = 1 << 18;
  auto layer = dyn_cast<ConvTransposeOp>(op);
  if (!layer || layer.getGroups() != 1 || layer.getDilations() != IntsRef(Ints{1, 1}))
    return {};
  Val x = layer.getInput(), filter = layer.getFilter();
  int64_t stride = layer.getStrides()[0];
  if (!filter.constant() || x.dtype() != DType::F32 || layer.getStrides()[1] != stride ||
      stride < 2 || stride > kWidestStride || (x.isStatic() && x.shape()[0] >= kFullBatch))
    return {};
  // An image of unknown size is taken to be 16 by 16 at least.
  double work = multiplicationsOf(op);
  Ints extra, surplus;
  for (int64_t i : range(2)) {
    int64_t size = filter.shape()[i + 1], low = layer.getLow()[i];
    if (size < stride || low < 0)
      return {};
    int64_t beyond = size - stride - low - layer.getHigh()[i];
    extra.push_back(llvm::divideCeilSigned(beyond, stride));
    surplus.push_back(extra.back() * stride - beyond);
    work *= x.dim(i + 1).isStatic() ? 1 : 16;
  }
  if (work < kFewestMultiplications)
    return {};

  Vals phases;
  forEachIndex({stride, stride},
               [&](IntsRef phase) { phases.push_back(convolvePhase(layer, phase, extra)); });
  return pad(depthToSpace(concat(phases, -1), stride), Ints(4), {0, -surplus[0], -surplus[1], 0});
}

} // namespace lathe::tflite
