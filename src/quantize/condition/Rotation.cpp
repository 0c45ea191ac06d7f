#include "quantize/condition/Rotation.h"

#include "ir/build/Build.h"
#include "tensor/kernels/MatrixProduct.h"
#include "tensor/kernels/Reductions.h"

namespace lathe::quant {
namespace {

/// Hadamard's matrix, with a row for each result. Some columns are negated, or else what all
/// channels have in common would end up in the first.
Tensor mixing() {
  Tensor matrix = Tensor::empty(DType::F32, {kRotatedGroup, kRotatedGroup});
  for (auto [place, weight] : llvm::enumerate(matrix.values<float>())) {
    size_t row = place / kRotatedGroup, column = place % kRotatedGroup;
    int flips = std::popcount(row & column) + std::popcount(column & column >> 1 & 0b101);
    weight = (flips % 2 ? -1.0F : 1.0F) / std::sqrt(float{kRotatedGroup});
  }
  return matrix;
}

/// The mean squared step of the rows of `x`, over the mean square of their elements. A row of
/// weights is rounded about zero, and one of inputs between its ends.
double relativeNoise(const Tensor &x, bool areWeights) {
  Tensor rows = x.dense();
  double steps = 0, squares = 0;
  for (ArrayRef<float> left = rows.values<float>(); !left.empty();
       left = left.drop_front(x.dim(1))) {
    auto [low, high] = endsOf(left.take_front(x.dim(1)));
    double span =
        areWeights ? 2 * std::max(-low, high) : std::max(high, 0.0F) - std::min(low, 0.0F);
    steps += span * span;
  }
  for (double element : rows.values<float>())
    squares += element * element;
  return steps / squares;
}

/// Zeros may be there to keep an input from an output, or to make the file compress. Fewer
/// than a column has are there by chance.
bool hasMeantZeros(const Tensor &weights) {
  Tensor rows = weights.dense();
  return llvm::count(rows.values<float>(), 0.0F) >= rows.dim(0);
}

} // namespace

bool rotationPays(const Tensor &inputs, const Tensor &weights, int64_t outputs) {
  // The mix is as much work as so many more outputs. A tenth more must more than halve the error.
  constexpr double kLeastGain = 1.25, kGainPerWork = 12;
  double work = kRotatedGroup / static_cast<double>(outputs);
  double plain = relativeNoise(inputs, false) + relativeNoise(weights, true);
  double mixed = relativeNoise(rotated(inputs), false) + relativeNoise(rotated(weights), true);
  return work <= 0.125 && plain > mixed * (kLeastGain + kGainPerWork * work) &&
         !hasMeantZeros(weights);
}

Tensor rotated(const Tensor &x) {
  return Tensor::deferred(DType::F32, x.shape(), x, [](ArrayRef<Tensor> sources) {
    Tensor groups = sources[0].dense().reshape({sources[0].size() / kRotatedGroup, kRotatedGroup});
    return matrixProduct(groups, mixing().transpose({1, 0})).reshape(sources[0].shape());
  });
}

Val rotated(Val x) {
  Sizes sizes = x.sizes();
  Sizes groups = join(sizes.with(-1, x.shape().back() / kRotatedGroup), Sizes{kRotatedGroup});
  return reshape(dense(reshape(x, groups), constant(mixing())), sizes);
}

} // namespace lathe::quant
