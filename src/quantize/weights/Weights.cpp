#include "quantize/weights/Weights.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/calibrate/Calibrate.h"
#include "quantize/weights/Channels.h"
#include "run/Cores.h"
#include "support/ScratchFile.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {
namespace {

/// Rounds a channel's weights so that the errors of those whose inputs are alike nearly cancel,
/// which needs no samples. Neighbouring pixels are alike, so those are the taps that read one input
/// channel. Without taps, all inputs have their mean in common, as after a ReLU.
class Diffusion {
public:
  Diffusion(mlir::Operation *op, IntsRef shape) : length(elementCount(shape.drop_front())) {
    bool hasTaps = isa<ConvOp>(op) && length > shape.back();
    // Separate sums over long rows do as well as one, and vectorize.
    lanes = hasTaps ? shape.back() : std::clamp<int64_t>(length / 256 * 8, 1, 32);
    // Where any two inputs have the correlation r, the best share of the errors so far for the
    // first of n weights that remain is r / (1 - r + r n).
    float r = hasTaps ? 0.6F : 0.2F;
    for (int64_t n = llvm::divideCeilSigned(length, lanes); n > 0; --n)
      shares.push_back(r / (1 - r + r * static_cast<float>(n)));
  }

  /// Rounds whole channels, each with the next of the `scales`.
  void round(ArrayRef<float> rows, const float *scales, int8_t *levels) const {
    if (lanes == 1)
      return roundSideBySide(rows, scales, levels);
    SmallVector<float, 1024> sums;
    for (size_t first = 0; first < rows.size(); first += length) {
      sums.assign(lanes, 0);
      vectorized([row = &rows[first], levels = levels + first, inverse = 1 / *scales++,
                  length = length, lanes = lanes, share = shares.data(), errors = sums.data()] {
        for (int64_t at = 0, step = 0; at < length; at += lanes, ++step) {
          int64_t count = std::min(lanes, length - at);
          float own = share[step];
#pragma clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(1)
          for (int64_t i = 0; i < count; ++i)
            levels[at + i] = levelFor(row[at + i] * inverse, own, errors[i]);
        }
      });
    }
  }

private:
  [[gnu::always_inline]] static int8_t levelFor(float real, float share, float &error) {
    float wanted = std::min(std::max(real + share * error, -127.0F), 127.0F);
    // A zero may stand for an input that must not reach the output at all.
    float level = real == 0 ? 0 : std::nearbyint(wanted);
    error += real - level;
    return static_cast<int8_t>(level);
  }

  /// In a channel of one lane each weight waits for the last, so the channels take turns.
  void roundSideBySide(ArrayRef<float> rows, const float *scales, int8_t *levels) const {
    int64_t count = std::ssize(rows) / length;
    SmallVector<float, 256> sums(count), inverses(count);
    std::transform(scales, scales + count, inverses.begin(), [](float scale) { return 1 / scale; });
    vectorized([=, weights = rows.data(), length = length, share = shares.data(),
                errors = sums.data(), inverse = inverses.data()] {
      for (int64_t at = 0; at < length; ++at)
        for (int64_t i = 0; i < count; ++i)
          levels[i * length + at] =
              levelFor(weights[i * length + at] * inverse[i], share[at], errors[i]);
    });
  }

  int64_t length, lanes;
  std::vector<float> shares;
};

std::vector<float> channelScales(const Tensor &weights) {
  std::vector<float> scales(weights.dim(0));
  forEachChannel(weights, [&](int64_t channel, ArrayRef<float> row) {
    scales[channel] = channelScale(peakOf(row));
  });
  return scales;
}

float levelOf(float weight, float scale) { return std::nearbyint(weight / scale); }

Tensor levelsOf(const Tensor &weights, const std::vector<float> &scales,
                const Diffusion &diffusion) {
  return Tensor::deferred(DType::I8, weights.shape(), weights, [=](ArrayRef<Tensor> sources) {
    Tensor stored = Tensor::empty(DType::I8, sources[0].shape());
    forEachDenseBand(sources[0], [&](int64_t first, const Tensor &band) {
      diffusion.round(band.values<float>(), &scales[first],
                      stored.slice(0, first, 1).values<int8_t>().data());
    });
    return stored;
  });
}

Val column(ArrayRef<float> scales, int64_t rank) {
  Ints shape(rank, 1);
  shape[0] = std::ssize(scales);
  return constant(Tensor::of<float>(scales, shape));
}

/// Puts back the scale that fake quantization trained with, for each channel that is on its grid.
void takeTrainedScales(const Tensor &given, const Tensor &weights, MutableArrayRef<float> scales) {
  SmallVector<float, 6> trained = given.toVector<float>();
  forEachChannel(weights, [&](int64_t channel, ArrayRef<float> row) {
    float scale = trained[channel % trained.size()];
    if (scale > 0 && llvm::all_of(row, [&](float x) {
          return levelOf(x, scale) * scale == x && std::abs(levelOf(x, scale)) <= INT8_MAX;
        }))
      scales[channel] = scale;
  });
}

/// `levels` in a mapped temporary file, or a null tensor if there is no room for one.
Tensor onDisk(const Tensor &levels) {
  try {
    ScratchFile scratch;
    scratch.append(levels.bytes());
    FileRef file = scratch.map();
    return Tensor::mapped(levels.dtype(), levels.shape(), file, file->bytes());
  } catch (const Refusal &) {
    return {};
  }
}

/// Finds the `errors`: for each channel, sum((rounded weight - weight) * mean input). Empty
/// `scales` are filled in.
void roundLayer(mlir::Operation *op, const Tensor &weights, ArrayRef<double> means,
                Rounding &rounding) {
  std::vector<float> &scales = rounding.scales, &errors = rounding.errors;
  int64_t inputs = weights.dim(-1), groups = std::ssize(means) / inputs;
  // Each result of a transposed convolution meets only some of the taps.
  auto transposed = dyn_cast<ConvTransposeOp>(op);
  double share = transposed ? 1.0 / static_cast<double>(elementCount(transposed.getStrides())) : 1;
  bool findsScales = scales.empty();
  scales.resize(weights.dim(0));
  errors.assign(scales.size(), 0);
  Diffusion diffusion(op, weights.shape());
  bool keeps = !means.empty() && rounding.keeps != Keeps::Nothing;
  Tensor kept = keeps ? Tensor::empty(DType::I8, weights.shape()) : Tensor();
  int64_t length = elementCount(weights.shape().drop_front());
  forEachDenseBand(weights, [&](int64_t first, const Tensor &band) {
    ArrayRef<float> rows = band.values<float>();
    for (int64_t i = 0; findsScales && i < band.dim(0); ++i)
      scales[first + i] = channelScale(peakOf(rows.slice(i * length, length)));
    if (means.empty())
      return;
    Tensor levels =
        keeps ? kept.slice(0, first, band.dim(0)) : Tensor::empty(DType::I8, band.shape());
    const int8_t *level = levels.values<int8_t>().data();
    diffusion.round(rows, &scales[first], levels.values<int8_t>().data());
    for (int64_t channel = first; !rows.empty();
         ++channel, rows = rows.drop_front(length), level += length)
      vectorized([=, row = rows.data(), scale = scales[channel], &error = errors[channel],
                  own = &means[channel / (weights.dim(0) / groups) * inputs]] {
#pragma clang fp reassociate(on)
        double sum = 0;
        for (int64_t at = 0; at < length; at += inputs)
          for (int64_t i = 0; i < inputs; ++i)
            sum += (static_cast<float>(level[at + i]) * scale - row[at + i]) * own[i];
        error = static_cast<float>(sum * share);
      });
  });
  rounding.levels = keeps && rounding.keeps == Keeps::File ? onDisk(kept) : kept;
  if (!rounding.levels)
    rounding.levels = levelsOf(weights, scales, diffusion);
}

} // namespace

bool isAllFinite(const Tensor &weights) { return std::isfinite(peakOf(weights)); }

float channelScale(float peak) {
  // A dead channel still needs a step whose product with the input's is a normal float.
  constexpr float kLeastScale = 1e-12F;
  return std::max(peak / INT8_MAX, kLeastScale);
}

Val fromChannels(const Tensor &levels, ArrayRef<float> scales) {
  return dequantize(constant(levels), column(scales, levels.rank()), scalarOf(DType::I8, 0));
}

Val gatherChannels(const Tensor &levels, ArrayRef<float> scales, Val ids) {
  return cast(gather(constant(levels), ids), DType::F32) *
         gather(column(scales, levels.rank()), ids);
}

Tensor trainedScales(Val weights) {
  while (llvm::isa_and_present<TransposeOp, ReshapeOp>(weights.getDefiningOp()))
    weights = weights.getDefiningOp()->getOperand(0);
  auto op = weights.getDefiningOp<DequantizeOp>();
  return op ? Val(op.getScale()).constant() : Tensor();
}

SmallVector<float, 6> biasOf(mlir::Operation *layer) {
  return layer->getNumOperands() > 2 ? weightsOf(layer->getOperand(2)).toVector<float>()
                                     : SmallVector<float, 6>(Val(layer->getOperand(1)).shape()[0]);
}

void roundAhead(ArrayRef<mlir::Operation *> layers, const Calibration &calibration) {
  // A larger layer keeps all cores busy by itself.
  constexpr int64_t kLarge = 4 << 20;
  std::vector<std::pair<mlir::Operation *, Tensor>> due;
  for (mlir::Operation *op : layers)
    if (isLayer(op) && calibration.roundingOf(op).scales.empty())
      if (Tensor weights = Val(op->getOperand(1)).constant(); weights && weights.size() < kLarge)
        due.emplace_back(op, weights);
  onAllCores(due.size(), [&](size_t i) {
    auto [op, weights] = due[i];
    roundLayer(op, weights, calibration.of(op->getOperand(0)).means(),
               calibration.roundings.find(op)->second);
  });
}

float quantizeLayer(mlir::Operation *op, ArrayRef<double> means,
                    std::optional<Accumulator> accumulator, bool hasOneScale, Rounding *known) {
  Tensor weights = weightsOf(op->getOperand(1));
  Rounding unknown, &rounding = known ? *known : unknown;
  if (rounding.ownScales.empty()) {
    if (rounding.scales.empty())
      roundLayer(op, weights, means, rounding);
    rounding.ownScales = rounding.scales;
    if (Tensor given = trainedScales(op->getOperand(1)))
      takeTrainedScales(given, weights, rounding.ownScales);
  }
  std::vector<float> scales = rounding.ownScales;
  SmallVector<float, 6> bias = biasOf(op);
  if (accumulator) {
    // XNNPACK takes no channel whose step is vanishingly small beside the result's.
    float least = *llvm::max_element(scales) * 0x1p-16F;
    for (auto [scale, offset] : llvm::zip(scales, bias))
      scale = std::max<float>({scale, least,
                               static_cast<float>(std::abs(offset) / accumulator->biasLimit /
                                                  accumulator->inputScale)});
  }
  float greatest = *llvm::max_element(scales);
  if (hasOneScale)
    llvm::fill(scales, greatest);
  if (scales != rounding.scales) {
    rounding.scales = scales;
    roundLayer(op, weights, means, rounding);
  }
  std::ranges::transform(bias, rounding.errors, bias.begin(), std::minus());
  if (accumulator)
    for (auto [scale, offset] : llvm::zip(scales, bias))
      offset = levelOf(offset, scale * accumulator->inputScale) * (scale * accumulator->inputScale);

  Vals operands{op->getOperand(0),
                fromChannels(rounding.levels, hasOneScale ? ArrayRef(greatest) : ArrayRef(scales))};
  if (op->getNumOperands() > 2 || !means.empty())
    operands.push_back(constant(Tensor::of<float>(bias)));
  op->setOperands(operands.values());
  return greatest;
}

void quantizeTable(mlir::Operation *op) {
  Tensor table = weightsOf(op->getOperand(0));
  std::vector<float> scales = channelScales(table);
  // Rounded as a dense layer's weights are, a table that is tied to them is stored once.
  Tensor levels = levelsOf(table, scales, Diffusion(op, table.shape()));
  op->getResult(0).replaceAllUsesWith(gatherChannels(levels, scales, op->getOperand(1)));
}

void halveConstant(mlir::Operation *op) {
  Val value = op->getResult(0);
  Tensor weights = value.constant();
  // With the float32 tensor as its source, widening it again would look free, and be folded.
  Tensor halves = Tensor::deferred(DType::F16, weights.shape(), {}, [weights](ArrayRef<Tensor>) {
    Tensor narrow = weights.cast(DType::F16);
    weights.evict();
    return narrow;
  });
  // Some runtimes need a convolution's bias in float16 too, so it is rounded if it fits.
  for (mlir::OpOperand &use : value.getUses())
    if (auto layer = dyn_cast<ConvOp>(use.getOwner());
        layer && use.getOperandNumber() == 1 && layer.getBias())
      if (Tensor bias = Val(layer.getBias()).constant())
        if (Tensor rounded = bias.cast(DType::F16).dense().cast(DType::F32).dense();
            isAllFinite(rounded))
          layer.getBiasMutable().assign(constant(rounded));
  value.replaceAllUsesWith(cast(constant(halves), DType::F32));
}

} // namespace lathe::quant
