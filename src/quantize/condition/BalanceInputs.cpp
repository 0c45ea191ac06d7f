#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/condition/Balance.h"
#include "quantize/condition/Condition.h"
#include "quantize/weights/Shrink.h"
#include "tensor/kernels/MatrixProduct.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::quant {
namespace {

using Readers = SmallVector<DenseOp, 3>;

/// Some rows of each matrix tell the size of its columns well enough.
Columns describeColumns(const Readers &readers, ArrayRef<Statistics::Channel> channels) {
  constexpr int64_t kRows = 64;
  Columns columns{
      {}, {}, std::vector<double>(channels.size()), std::vector<float>(channels.size())};
  for (const Statistics::Channel &channel : channels) {
    columns.offsets.push_back(channel.mean * channel.mean);
    columns.variances.push_back(channel.variance);
  }
  for (DenseOp layer : readers) {
    Tensor all = Val(layer.getWeights()).constant();
    int64_t rows = std::min(kRows, all.dim(0));
    for (auto [i, w] : llvm::enumerate(all.slice(0, 0, rows).toVector<double>()))
      columns.weights[i % channels.size()] += w * w / static_cast<double>(rows);
    all.evict();
  }
  return columns;
}

void balance(Val x, const Readers &readers, Calibration &calibration) {
  std::vector<Statistics::Channel> channels = calibration.of(x).channels();
  if (channels.empty())
    return;
  Balance balance = chooseBalance(describeColumns(readers, channels), Mode::Dynamic);
  if (!balance.subtractsMean && !balance.hasGains)
    return;
  std::vector<float> offsets, means;
  for (auto [channel, gain] : llvm::zip(channels, balance.gains)) {
    offsets.push_back(static_cast<float>(channel.mean));
    means.push_back(balance.subtractsMean ? 0 : offsets.back() / gain);
  }
  Tensor offset = Tensor::of<float>(offsets);
  // With one reader left, the constants that make `x` may take the change.
  for (DenseOp layer : llvm::drop_begin(readers))
    layer->setOperand(0, layer.getWeights());
  Emitter before(readers.front());
  Val gains = constant(Tensor::of<float>(balance.gains));
  Val balanced = shiftAndScale(x, balance.subtractsMean ? -constant(offset) : Val(),
                               balance.hasGains ? 1 / gains : Val());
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
    layer->setOperands(0, 2, {balanced, balance.hasGains ? weights * gains : weights});
  }
  (calibration.seen[balanced] = Statistics()).addChannels(means, offset.size());
}

} // namespace

bool balanceInputs(ArrayRef<mlir::Operation *> layers, Calibration &calibration) {
  std::vector<mlir::Operation *> dynamic;
  llvm::copy_if(layers, std::back_inserter(dynamic),
                [&](mlir::Operation *op) { return calibration.dynamic.contains(op); });
  // A matrix that steps or a table share is stored once only if it stays as it is.
  llvm::DenseSet<mlir::Operation *> sharers = findSharers(dynamic);
  llvm::MapVector<std::pair<mlir::Value, mlir::Block *>, Readers> readers;
  for (mlir::Operation *op : dynamic)
    if (auto layer = dyn_cast<DenseOp>(op);
        layer && !sharers.contains(op) && Val(layer.getWeights()).constant())
      readers[{op->getOperand(0), op->getBlock()}].push_back(layer);
  for (const auto &[place, own] : readers)
    balance(place.first, own, calibration);
  return !readers.empty();
}

} // namespace lathe::quant
