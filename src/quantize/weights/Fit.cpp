#include "quantize/weights/Fit.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/condition/Balance.h"
#include "quantize/weights/Channels.h"
#include "quantize/weights/Feedback.h"
#include "quantize/weights/FourBits.h"
#include "quantize/weights/Weights.h"
#include "tensor/kernels/Loops.h"

#include <numeric>

namespace lathe::quant {
namespace {

/// How much the relative error of a lookup counts beside that of a layer with the same matrix.
constexpr double kLookupWeight = 0.3;
/// The share by which variances are raised: always, and for each channel to a sampled row.
constexpr double kLeastDamping = 0.02, kDampingPerChannel = 0.1;

} // namespace

class FittedMatrix {
public:
  FittedMatrix(ArrayRef<MatrixReader> readers, Mode mode)
      : weights(weightsOf(weightsOperand(readers.front().op).get())), width(weights.dim(1)),
        isInBlocks(mode == Mode::Weights4 && takesBlocks(readers.front().op)) {
    for (const MatrixReader &reader : readers)
      if (reader.input)
        inputs.push_back(reader.input);
    describeColumns(inputs.size() < readers.size());
    balance = chooseBalance(columns, mode == Mode::Weights4 && !isInBlocks ? Mode::Dynamic : mode);
    if (balance.subtractsCommon)
      weights = mapElements<float>({weights, Tensor::of<float>(columns.common)}, weights.shape(),
                                   std::minus());
    std::vector<Feedback> spans(llvm::divideCeil(width, Moments::spanSize(width)));
    parallelRanges(std::ssize(spans), width * width, [&](int64_t begin, int64_t end) {
      for (int64_t span = begin; span < end; ++span)
        spans[span] = Feedback::of(productsOf(span), isInBlocks ? kBlockSize : 1);
    });
    rounded = roundWithFeedback(weights, balance.gains, spans, isInBlocks ? 4 : 8);
  }

  void rewriteLayer(mlir::Operation *op, const Moments &input) const {
    std::vector<float> means(width);
    for (auto [i, mean] : llvm::enumerate(means))
      mean = static_cast<float>(input.mean(static_cast<int64_t>(i)));
    Val offsets = balance.subtractsMean ? -constant(Tensor::of<float>(means)) : Val();
    Val x = shiftAndScale(op->getOperand(0), offsets, inverseGains());
    Val y = dense(x,
                  isInBlocks ? fromBlocks(rounded.levels, rounded.scales)
                             : fromChannels(rounded.levels, rounded.scales.values<float>()),
                  constant(Tensor::of<float>(correctedBias(op, means))));
    if (balance.subtractsCommon) {
      Val common = constant(Tensor::of<float>(columns.common, {1, width}));
      y = y + dense(x, common * constant(Tensor::of<float>(balance.gains)),
                    offsets ? dense(-offsets, common) : Val());
    }
    op->getResult(0).replaceAllUsesWith(y);
  }

  void rewriteLookup(mlir::Operation *op) const {
    Val ids = op->getOperand(1);
    Val rows = isInBlocks ? gather(fromBlocks(rounded.levels, rounded.scales), ids)
                          : gatherChannels(rounded.levels, rounded.scales.values<float>(), ids);
    if (balance.hasGains)
      rows = rows * inverseGains();
    if (balance.subtractsCommon)
      rows = rows + constant(Tensor::of<float>(columns.common));
    op->getResult(0).replaceAllUsesWith(rows);
  }

private:
  void describeColumns(bool isLookedUp) {
    columns = {std::vector<double>(width), std::vector<double>(width), std::vector<double>(width),
               std::vector<float>(width)};
    forEachChannel(weights.transpose({1, 0}), [&](int64_t i, ArrayRef<float> column) {
      double sum = 0, squares = 0;
      for (double weight : column) {
        sum += weight;
        squares += weight * weight;
      }
      auto rows = static_cast<double>(column.size());
      columns.weights[i] = squares / rows;
      // A row of floats is small only beside many others, and a zero must stay exact.
      constexpr int64_t kManyRows = 256;
      if (column.size() >= kManyRows && !llvm::is_contained(column, 0.0F))
        columns.common[i] = static_cast<float>(sum / rows);
    });
    for (const Moments *input : inputs)
      for (int64_t i = 0; i < width; ++i) {
        columns.offsets[i] += input->mean(i) * input->mean(i);
        columns.variances[i] += input->variance(i);
      }
    if (!isLookedUp)
      return;
    // A lookup feels the errors of all columns alike. With inputs of this variance, a layer's
    // results would be as large as they are.
    double even = std::inner_product(columns.weights.begin(), columns.weights.end(),
                                     columns.variances.begin(), 0.0) /
                  llvm::sum_of(columns.weights);
    for (double &variance : columns.variances)
      variance += std::isfinite(even) ? kLookupWeight * even : 0;
  }

  /// The covariances of the balanced inputs in a span. Few samples show relations that other
  /// inputs lack, so the diagonal grows with the channels that there are to a sampled row.
  std::vector<double> productsOf(int64_t span) const {
    std::vector<double> h = inputs.front()->covariances(span);
    int64_t rows = inputs.front()->rows();
    for (const Moments *input : ArrayRef(inputs).drop_front()) {
      std::ranges::transform(h, input->covariances(span), h.begin(), std::plus());
      rows += input->rows();
    }
    int64_t size = Moments::spanSize(width), first = span * size, n = std::min(size, width - first);
    std::vector<double> diagonal(n);
    for (int64_t i = 0; i < n; ++i) {
      h[i * n + i] = columns.variances[first + i];
      for (int64_t j = 0; j < n; ++j)
        h[i * n + j] /= double{balance.gains[first + i]} * balance.gains[first + j];
      diagonal[i] = std::sqrt(h[i * n + i]);
    }
    double typical = std::pow(llvm::sum_of(diagonal) / static_cast<double>(n), 2);
    double damping =
        kLeastDamping +
        kDampingPerChannel * std::min(static_cast<double>(n) / static_cast<double>(rows), 4.0);
    for (int64_t i = 0; i < n; ++i)
      h[i * n + i] += damping * (h[i * n + i] + typical) / 2;
    return h;
  }

  Val inverseGains() const {
    return balance.hasGains ? 1 / constant(Tensor::of<float>(balance.gains)) : Val();
  }

  /// bias + weights . mean input - rounded weights . mean balanced input
  SmallVector<float, 6> correctedBias(mlir::Operation *op, ArrayRef<float> means) const {
    SmallVector<float, 6> bias = biasOf(op);
    std::vector<double> balanced(width);
    for (int64_t i = 0; i < width && !balance.subtractsMean; ++i)
      balanced[i] = means[i] / balance.gains[i];
    int64_t blocks = rounded.scales.dim(1), size = width / blocks;
    forEachChannel(weights, [&](int64_t row, ArrayRef<float> real) {
      const int8_t *levels = &rounded.levels.values<int8_t>()[row * width];
      const float *scales = &rounded.scales.values<float>()[row * blocks];
      double sum = bias[row];
      for (int64_t block = 0; block < blocks; ++block)
        for (int64_t i = block * size; i < (block + 1) * size; ++i)
          sum += double{real[i]} * means[i] - levels[i] * balanced[i] * scales[block];
      bias[row] = static_cast<float>(sum);
    });
    return bias;
  }

  Tensor weights;
  int64_t width;
  bool isInBlocks;
  /// Read only while the matrix is fitted.
  SmallVector<const Moments *> inputs;
  Columns columns;
  Balance balance;
  RoundedMatrix rounded;
};

std::shared_ptr<const FittedMatrix> fitMatrix(ArrayRef<MatrixReader> readers, Mode mode) {
  return std::make_shared<FittedMatrix>(readers, mode);
}

void replaceReader(const MatrixReader &reader, const FittedMatrix &matrix) {
  Emitter before(reader.op);
  if (reader.input)
    matrix.rewriteLayer(reader.op, *reader.input);
  else
    matrix.rewriteLookup(reader.op);
}

} // namespace lathe::quant
