#include "quantize/condition/Rotation.h"

#include "ir/build/Build.h"
#include "quantize/weights/FourBits.h"
#include "tensor/kernels/MatrixProduct.h"
#include "tensor/kernels/Reductions.h"
#include "tensor/kernels/Vectorized.h"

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

/// The relative squared error from rounding each run of `size` elements of `x`, to the step that
/// `stepFor` gives for its ends.
double roundingError(const Tensor &x, int64_t size, function_ref<float(float, float)> stepFor) {
  Tensor all = x.dense();
  double errors = 0, squares = 0;
  for (ArrayRef<float> left = all.values<float>(); !left.empty(); left = left.drop_front(size)) {
    auto [low, high] = endsOf(left.take_front(size));
    float step = stepFor(std::min(low, 0.0F), std::max(high, 0.0F));
    vectorized([&, run = left.take_front(step > 0 ? size : 0)] {
#pragma clang fp reassociate(on)
      double error = 0, square = 0;
      for (float element : run) {
        double lost = std::nearbyint(element / step) * step - element;
        error += lost * lost;
        square += double{element} * element;
      }
      errors += error, squares += square;
    });
  }
  return errors / squares;
}

double errorOf(const Tensor &inputs, const Tensor &weights, Mode mode) {
  bool isInBlocks = mode == Mode::Weights4;
  float levels = isInBlocks ? 7 : INT8_MAX;
  return roundingError(inputs, inputs.dim(1),
                       [](float low, float high) { return (high - low) / UINT8_MAX; }) +
         roundingError(weights, isInBlocks ? kBlockSize : weights.dim(1),
                       [=](float low, float high) { return std::max(-low, high) / levels; });
}

/// Zeros may be there to keep an input from an output, or to make the file compress.
bool hasMeantZeros(const Tensor &weights) {
  constexpr int64_t kByChance = 3;
  Tensor rows = weights.dense();
  return llvm::count(rows.values<float>(), 0.0F) > kByChance;
}

} // namespace

bool rotationPays(const Tensor &inputs, const Tensor &weights, int64_t outputs, Mode mode) {
  // The mix is as much work as so many more outputs. The gains are of the squared error.
  constexpr double kMostWork = 0.125, kLeastGain = 1.25, kGainPerWork = 12;
  double work = kRotatedGroup / static_cast<double>(outputs);
  return work <= kMostWork && !hasMeantZeros(weights) &&
         errorOf(inputs, weights, mode) >
             errorOf(rotated(inputs), rotated(weights), mode) * (kLeastGain + kGainPerWork * work);
}

Tensor rotated(const Tensor &x) {
  return Tensor::deferred(DType::F32, x.shape(), x, [](ArrayRef<Tensor> sources) {
    Tensor groups = sources[0].dense().reshape({sources[0].size() / kRotatedGroup, kRotatedGroup});
    return matrixProduct(groups, mixing().transpose({1, 0})).reshape(sources[0].shape());
  });
}

Val rotated(Val x, int64_t channels) {
  Sizes sizes = x.sizes().with(-1, channels);
  Sizes groups = join(sizes.with(-1, channels / kRotatedGroup), Sizes{kRotatedGroup});
  return reshape(dense(reshape(x, groups), constant(mixing())), sizes);
}

} // namespace lathe::quant
