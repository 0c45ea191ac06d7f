#include "quantize/calibrate/Moments.h"

#include "quantize/weights/FourBits.h"
#include "tensor/kernels/MatrixProduct.h"

namespace lathe::quant {

int64_t Moments::spanSize(int64_t channels) {
  constexpr int64_t kLargestSpan = 1024;
  int64_t spans = llvm::divideCeilSigned(channels, kLargestSpan);
  return llvm::divideCeilSigned(channels, spans * kBlockSize) * kBlockSize;
}

Moments Moments::independent(ArrayRef<float> means, ArrayRef<float> deviations) {
  Moments moments;
  moments.resize(std::ssize(means));
  moments.count = 1;
  llvm::copy(means, moments.sums.begin());
  for (int64_t i = 0, size = moments.size; i < std::ssize(means); ++i) {
    float *row = &moments.products[i * size];
    llvm::transform(means.drop_front(i - i % size).take_front(size), row,
                    [&](float mean) { return means[i] * mean; });
    row[i % size] += deviations[i] * deviations[i];
  }
  return moments;
}

void Moments::resize(int64_t channels) {
  size = spanSize(channels);
  sums.resize(channels);
  products.resize(channels * size);
}

void Moments::add(ArrayRef<float> values, int64_t channels) {
  if (values.empty())
    return;
  resize(channels);
  Tensor all = Tensor::of<float>(values, {std::ssize(values) / channels, channels});
  for (; !values.empty(); values = values.drop_front(channels), ++count)
    std::transform(sums.begin(), sums.end(), values.begin(), sums.begin(), std::plus());
  for (int64_t first = 0; first < channels; first += size) {
    int64_t n = std::min(size, channels - first);
    Tensor span = all.slice(1, first, n);
    Tensor product = matrixProduct(span.transpose({1, 0}), span).dense();
    for (int64_t i = 0; i < n; ++i) {
      float *row = &products[(first + i) * size];
      std::transform(row, row + n, &product.values<float>()[i * n], row, std::plus());
    }
  }
}

void Moments::merge(const Moments &other) {
  if (other.count == 0)
    return;
  resize(std::ssize(other.sums));
  count += other.count;
  std::ranges::transform(sums, other.sums, sums.begin(), std::plus());
  std::ranges::transform(products, other.products, products.begin(), std::plus());
}

bool Moments::isKnown() const {
  // No product is larger than the squares on the diagonal.
  return count > 0 && llvm::all_of(llvm::seq<int64_t>(std::ssize(sums)), [&](int64_t i) {
           return std::isfinite(products[i * size + i % size]);
         });
}

double Moments::variance(int64_t channel) const {
  constexpr double kResolution = 1e-4;
  double square = products[channel * size + channel % size] / static_cast<double>(count);
  return std::max(square - mean(channel) * mean(channel), 0.0) + kResolution * square;
}

std::vector<double> Moments::covariances(int64_t span) const {
  int64_t first = span * size, n = std::min(size, std::ssize(sums) - first);
  double share = 1 / static_cast<double>(count);
  std::vector<double> matrix(n * n);
  for (int64_t i = 0; i < n; ++i) {
    double own = mean(first + i);
    for (int64_t j = 0; j < n; ++j)
      matrix[i * n + j] = (products[(first + i) * size + j] - own * sums[first + j]) * share;
    matrix[i * n + i] = variance(first + i);
  }
  return matrix;
}

} // namespace lathe::quant
