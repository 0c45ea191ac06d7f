#include "quantize/FourBits.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "quantize/Roles.h"
#include "tensor/Loops.h"

namespace lathe::quant {
namespace {

/// For one span, a square matrix whose entry (j, i), for i < j, is the share of the rounding error
/// of weight i that weight j takes on.
using Feedback = std::vector<float>;

float levelOf(float weight, float scale) {
  return std::clamp(std::nearbyint(weight / scale), -8.0F, 7.0F);
}

/// The file holds a scale as float16, and XNNPACK as bfloat16.
float storable(float scale) {
  return static_cast<float>(
      static_cast<Float16>(float{BFloat16(std::clamp(scale, 0x1p-24F, 0x1p15F))}));
}

/// Of a few scales around the one that clips nothing, the one with the least squared error.
float scaleFor(ArrayRef<float> block) {
  auto [low, high] = std::ranges::minmax(block);
  float full = std::max(low / -8, high / 7), best = 0,
        least = std::numeric_limits<float>::infinity();
  for (float share : {1.0F, 1.04F, 0.96F, 0.92F, 0.88F, 0.84F}) {
    float scale = storable(full * share), error = 0;
    for (float x : block)
      error += std::pow(levelOf(x, scale) * scale - x, 2.0F);
    if (best == 0 || error < least)
      std::tie(least, best) = std::pair(error, scale);
  }
  return best;
}

/// With the inputs' products H = U D U', where U is upper triangular with ones on its diagonal, the
/// outputs' squared error e H e' is a sum of squares of e U. Each of them is least if weight j is
/// rounded after adding the sum of e[i] U[i][j] over i < j.
Feedback feedbackFor(std::vector<double> h) {
  auto n = static_cast<int64_t>(std::lround(std::sqrt(h.size())));
  // Few samples make H singular, and the weights would fit only them.
  constexpr double kDamping = 0.1;
  double trace = 0;
  for (int64_t i = 0; i < n; ++i)
    trace += h[i * n + i];
  Feedback shares(h.size());
  if (!std::isnormal(trace))
    return shares;
  for (int64_t i = 0; i < n; ++i)
    h[i * n + i] += kDamping * trace / static_cast<double>(n);
  for (int64_t j = n - 1; j > 0; --j)
    for (int64_t i = 0; i < j; ++i) {
      const double *pivot = &h[j * n];
      double *row = &h[i * n], share = pivot[i] / pivot[j];
      shares[j * n + i] = static_cast<float>(share);
      for (int64_t k = 0; k <= i; ++k)
        row[k] -= share * pivot[k];
    }
  return shares;
}

void roundRow(ArrayRef<float> row, const float *scales, ArrayRef<Feedback> feedback,
              int8_t *levels) {
  std::array<float, kSpan> errors{};
  for (int64_t column = 0, columns = std::ssize(row); column < columns; ++column) {
    int64_t j = column % kSpan, n = std::min(kSpan, columns - (column - j));
    float wanted = row[column], scale = scales[column / kBlockSize];
    if (!feedback.empty())
      wanted = std::inner_product(errors.data(), errors.data() + j,
                                  &feedback[column / kSpan][j * n], wanted);
    float level = levelOf(wanted, scale);
    errors[j] = row[column] - level * scale;
    levels[column] = static_cast<int8_t>(level);
  }
}

unsigned weightsPosition(mlir::Operation *op) { return isa<DenseOp>(op) ? 1 : 0; }

} // namespace

bool takesBlocks(mlir::Operation *op) {
  if (!isa<DenseOp, GatherOp>(op))
    return false;
  IntsRef shape = Val(op->getOperand(weightsPosition(op))).shape();
  return shape.size() == 2 && shape[1] % kBlockSize == 0;
}

void quantizeInBlocks(mlir::Operation *op, const Statistics &input) {
  Tensor weights = weightsOf(op->getOperand(weightsPosition(op))), dense = weights.dense();
  int64_t rows = weights.dim(0), columns = weights.dim(1), blocks = columns / kBlockSize;
  Tensor scales = Tensor::empty(DType::F32, {rows, blocks, 1});
  parallelRanges(rows * blocks, kBlockSize, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      scales.values<float>()[i] = scaleFor(dense.values<float>().slice(i * kBlockSize, kBlockSize));
  });
  weights.evict();

  std::vector<Feedback> feedback;
  llvm::transform(input.products, std::back_inserter(feedback), feedbackFor);
  Ints shape{rows, blocks, kBlockSize};
  Tensor levels = Tensor::deferred(DType::I8, shape, weights, [=](ArrayRef<Tensor> sources) {
    Tensor real = sources[0].dense(), stored = Tensor::empty(DType::I8, shape);
    parallelRanges(rows, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        roundRow(real.values<float>().slice(row * columns, columns),
                 &scales.values<float>()[row * blocks], feedback,
                 &stored.values<int8_t>()[row * columns]);
    });
    return stored;
  });
  op->setOperand(weightsPosition(op),
                 reshape(dequantize(constant(levels), constant(scales), scalarOf(DType::I8, 0)),
                         weights.shape()));
}

} // namespace lathe::quant
