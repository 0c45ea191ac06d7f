#include "quantize/Weights.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "quantize/Roles.h"
#include "tensor/Loops.h"

namespace lathe::quant {
namespace {

/// Calls `visit` with each position along the first axis and its elements, on all cores.
void forEachChannel(const Tensor &weights, function_ref<void(int64_t, ArrayRef<float>)> visit) {
  Tensor dense = weights.dense();
  int64_t length = elementCount(weights.shape().drop_front());
  ArrayRef<float> all = dense.values<float>();
  parallelRanges(weights.dim(0), length, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel)
      visit(channel, all.slice(channel * length, length));
  });
  weights.evict();
}

/// NaN counts as infinite.
float peakOf(ArrayRef<float> values) {
  uint32_t bits = 0;
  for (float x : values)
    bits = std::max(bits, std::bit_cast<uint32_t>(std::abs(x)));
  return std::bit_cast<float>(std::min(bits, 0x7f800000U));
}

float peakOf(const Tensor &weights) {
  float peak = peakOf(weights.dense().values<float>());
  weights.evict();
  return peak;
}

std::vector<float> channelScales(const Tensor &weights) {
  // A dead channel still needs a step whose product with the input's is a normal float.
  constexpr float kLeastScale = 1e-12F;
  std::vector<float> scales(weights.dim(0));
  forEachChannel(weights, [&](int64_t channel, ArrayRef<float> row) {
    scales[channel] = std::max(peakOf(row) / INT8_MAX, kLeastScale);
  });
  return scales;
}

float levelOf(float weight, float scale) { return std::nearbyint(weight / scale); }

Val levels(const Tensor &weights, const std::vector<float> &scales) {
  return constant(Tensor::deferred(DType::I8, weights.shape(), weights, [scales](auto sources) {
    Tensor stored = Tensor::empty(DType::I8, sources[0].shape());
    int8_t *out = stored.template values<int8_t>().data();
    forEachChannel(sources[0], [&](int64_t channel, ArrayRef<float> row) {
      llvm::transform(row, out + channel * row.size(), [scale = scales[channel]](float x) {
        return static_cast<int8_t>(levelOf(x, scale));
      });
    });
    return stored;
  }));
}

Val column(ArrayRef<float> scales, int64_t rank) {
  Ints shape(rank, 1);
  shape[0] = std::ssize(scales);
  return constant(Tensor::of<float>(scales, shape));
}

/// Puts back the scale that fake quantization trained with, for each channel that is on its grid.
void takeTrainedScales(Val source, const Tensor &weights, MutableArrayRef<float> scales) {
  while (llvm::isa_and_present<TransposeOp, ReshapeOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  auto op = source.getDefiningOp<DequantizeOp>();
  Tensor given = op ? Val(op.getScale()).constant() : Tensor();
  if (!given)
    return;
  SmallVector<float, 6> trained = given.toVector<float>();
  forEachChannel(weights, [&](int64_t channel, ArrayRef<float> row) {
    float scale = trained[channel % trained.size()];
    if (scale > 0 && llvm::all_of(row, [&](float x) {
          return levelOf(x, scale) * scale == x && std::abs(levelOf(x, scale)) <= INT8_MAX;
        }))
      scales[channel] = scale;
  });
}

/// bias -= sum((rounded weight - weight) * mean input)
void correctBias(mlir::Operation *op, const Tensor &weights, ArrayRef<float> scales,
                 ArrayRef<double> means, MutableArrayRef<float> bias) {
  int64_t inputs = weights.dim(-1), groups = std::ssize(means) / inputs;
  // Each result of a transposed convolution meets only some of the taps.
  auto transposed = dyn_cast<ConvTransposeOp>(op);
  double share = transposed ? 1.0 / static_cast<double>(elementCount(transposed.getStrides())) : 1;
  forEachChannel(weights, [&](int64_t channel, ArrayRef<float> row) {
    ArrayRef<double> own = means.slice(channel / (weights.dim(0) / groups) * inputs, inputs);
    double error = 0;
    for (auto [i, x] : llvm::enumerate(row))
      error += (levelOf(x, scales[channel]) * scales[channel] - x) * own[i % inputs];
    bias[channel] -= static_cast<float>(error * share);
  });
}

} // namespace

bool isAllFinite(const Tensor &weights) { return std::isfinite(peakOf(weights)); }

float quantizeLayer(mlir::Operation *op, ArrayRef<double> means,
                    std::optional<Accumulator> accumulator) {
  Tensor weights = weightsOf(op->getOperand(1));
  std::vector<float> scales = channelScales(weights);
  takeTrainedScales(op->getOperand(1), weights, scales);
  bool hasBias = op->getNumOperands() > 2;
  SmallVector<float, 6> bias = hasBias ? weightsOf(op->getOperand(2)).toVector<float>()
                                       : SmallVector<float, 6>(scales.size());
  if (accumulator) {
    // XNNPACK takes no channel whose step is vanishingly small beside the result's.
    float least = *llvm::max_element(scales) * 0x1p-16F;
    for (auto [scale, offset] : llvm::zip(scales, bias))
      scale = std::max<float>({scale, least,
                               static_cast<float>(std::abs(offset) / accumulator->biasLimit /
                                                  accumulator->inputScale)});
  }
  if (!means.empty())
    correctBias(op, weights, scales, means, bias);
  if (accumulator)
    for (auto [scale, offset] : llvm::zip(scales, bias))
      offset = levelOf(offset, scale * accumulator->inputScale) * (scale * accumulator->inputScale);

  Vals operands{
      op->getOperand(0),
      dequantize(levels(weights, scales), column(scales, weights.rank()), scalarOf(DType::I8, 0))};
  if (hasBias || !means.empty())
    operands.push_back(constant(Tensor::of<float>(bias)));
  op->setOperands(operands.values());
  return *llvm::max_element(scales);
}

void quantizeTable(mlir::Operation *op) {
  Tensor table = weightsOf(op->getOperand(0));
  std::vector<float> scales = channelScales(table);
  Val ids = op->getOperand(1);
  op->getResult(0).replaceAllUsesWith(cast(gather(levels(table, scales), ids), DType::F32) *
                                      gather(column(scales, table.rank()), ids));
}

void halveConstant(mlir::Operation *op) {
  constexpr float kLargestHalf = 65504;
  Val value = op->getResult(0);
  Tensor weights = value.constant();
  if (peakOf(weights) > kLargestHalf)
    return;
  // With the float32 tensor as its source, widening it again would look free, and be folded.
  Tensor halves = Tensor::deferred(DType::F16, weights.shape(), {}, [weights](ArrayRef<Tensor>) {
    Tensor narrow = weights.cast(DType::F16);
    weights.evict();
    return narrow;
  });
  value.replaceAllUsesWith(cast(constant(halves), DType::F32));
}

} // namespace lathe::quant
