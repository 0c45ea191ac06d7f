#include "ir/build/Build.h"
#include "ir/ops/Kernels.h"
#include "quantize/activations/Roles.h"
#include "quantize/condition/Balance.h"
#include "quantize/condition/Condition.h"
#include "quantize/condition/Rotation.h"
#include "quantize/weights/Shrink.h"
#include "tensor/kernels/MatrixProduct.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::quant {
namespace {

using Readers = SmallVector<DenseOp, 3>;

/// Some rows of each matrix tell well enough what its columns are like.
Tensor someRows(const Readers &readers) {
  constexpr int64_t kRows = 64;
  std::vector<float> rows;
  int64_t width = 0;
  for (DenseOp layer : readers) {
    Tensor all = Val(layer.getWeights()).constant();
    int64_t count = std::min(kRows, all.dim(0));
    width = all.dim(1);
    llvm::append_range(
        rows, all.slice({0, 0}, {count, width}, {all.dim(0) / count, 1}).toVector<float>());
    all.evict();
  }
  return Tensor::of<float>(rows, {std::ssize(rows) / width, width});
}

Columns describeColumns(const Tensor &rows, ArrayRef<Statistics::Channel> channels) {
  Columns columns{
      {}, {}, std::vector<double>(channels.size()), std::vector<float>(channels.size())};
  for (const Statistics::Channel &channel : channels) {
    columns.offsets.push_back(channel.mean * channel.mean);
    columns.variances.push_back(channel.variance);
  }
  for (ArrayRef<float> left = rows.values<float>(); !left.empty();
       left = left.drop_front(rows.dim(1)))
    for (auto [square, w] : llvm::zip(columns.weights, left))
      square += double{w} * w / static_cast<double>(rows.dim(0));
  return columns;
}

bool shouldRotate(const Readers &readers, const Tensor &rows, const Statistics &seen,
                  const Balance &balance, const Tensor &offset, Mode mode) {
  if (seen.examples.empty())
    return false;
  Tensor gains = Tensor::of<float>(balance.gains);
  Tensor inputs =
      Tensor::of<float>(seen.examples, {std::ssize(seen.examples) / gains.size(), gains.size()});
  if (balance.subtractsMean)
    inputs = evaluateBinary(Binary::Sub, inputs, offset);
  int64_t outputs = 0;
  for (DenseOp layer : readers)
    outputs += Val(layer.getWeights()).shape().front();
  return rotationPays(evaluateBinary(Binary::Div, inputs, gains),
                      evaluateBinary(Binary::Mul, rows, gains), outputs, mode);
}

void balance(Val x, const Readers &readers, Calibration &calibration, Mode mode) {
  std::vector<Statistics::Channel> channels = calibration.of(x).channels();
  if (channels.empty())
    return;
  Tensor rows = someRows(readers);
  Balance balance = chooseBalance(describeColumns(rows, channels), mode);
  std::vector<float> offsets, means;
  for (auto [channel, gain] : llvm::zip(channels, balance.gains)) {
    offsets.push_back(static_cast<float>(channel.mean));
    means.push_back(balance.subtractsMean ? 0 : offsets.back() / gain);
  }
  Tensor offset = Tensor::of<float>(offsets);
  bool rotates = shouldRotate(readers, rows, calibration.of(x), balance, offset, mode);
  if (!rotates && (mode != Mode::Int8 || (!balance.subtractsMean && !balance.hasGains)))
    return;
  // With one reader left, the constants that make `x` may take the change.
  for (DenseOp layer : llvm::drop_begin(readers))
    layer->setOperand(0, layer.getWeights());
  Emitter before(readers.front());
  Val gains = constant(Tensor::of<float>(balance.gains));
  Val balanced = shiftAndScale(x, balance.subtractsMean ? -constant(offset) : Val(),
                               balance.hasGains ? 1 / gains : Val());
  if (rotates) {
    balanced = rotated(balanced, offset.size());
    means = rotated(Tensor::of<float>(means)).dense().values<float>().vec();
  }
  for (DenseOp layer : readers) {
    Emitter own(layer);
    Val weights = layer.getWeights();
    if (balance.subtractsMean) {
      Tensor bias =
          matrixProduct(offset.reshape({1, offset.size()}), weights.constant().transpose({1, 0}),
                        Tensor::of<float>(biasOf(layer)));
      weights.constant().evict();
      layer.getBiasMutable().assign(constant(bias.reshape(bias.size())));
    }
    weights = balance.hasGains ? weights * gains : weights;
    layer->setOperands(0, 2, {balanced, rotates ? constant(rotated(weightsOf(weights))) : weights});
  }
  (calibration.seen[balanced] = Statistics()).addChannels(means, offset.size());
}

} // namespace

bool balanceInputs(ArrayRef<mlir::Operation *> layers, Calibration &calibration, Mode mode) {
  // A matrix that steps or a table share is stored once only if it stays as it is.
  llvm::DenseSet<mlir::Operation *> sharers = findSharers(layers);
  llvm::MapVector<std::pair<mlir::Value, mlir::Block *>, Readers> readers;
  for (mlir::Operation *op : layers)
    if (auto layer = dyn_cast<DenseOp>(op);
        layer && !sharers.contains(op) && Val(layer.getWeights()).constant())
      readers[{op->getOperand(0), op->getBlock()}].push_back(layer);
  for (const auto &[place, own] : readers)
    balance(place.first, own, calibration, mode);
  return !readers.empty();
}

} // namespace lathe::quant
