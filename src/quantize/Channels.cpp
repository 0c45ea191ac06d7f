#include "quantize/Channels.h"

#include "tensor/Loops.h"
#include "tensor/Vectorized.h"

namespace lathe::quant {

void forEachChannel(const Tensor &weights, function_ref<void(int64_t, ArrayRef<float>)> visit) {
  // A band is transposed within the cache, and yet reads whole cache lines.
  constexpr int64_t kBand = 32;
  Tensor all = weights.resident();
  int64_t channels = all.dim(0), length = elementCount(all.shape().drop_front());
  parallelRanges(llvm::divideCeilSigned(channels, kBand), kBand * length,
                 [&](int64_t begin, int64_t end) {
                   int64_t first = begin * kBand, count = std::min(end * kBand, channels) - first;
                   Tensor band = all.slice(0, first, count).dense();
                   for (int64_t i = 0; i < count; ++i)
                     visit(first + i, band.values<float>().slice(i * length, length));
                 });
  weights.evict();
}

float peakOf(ArrayRef<float> values) {
  uint32_t peak = 0;
  vectorized([values, &peak] {
    uint32_t bits = 0;
    for (float x : values)
      bits = std::max(bits, std::bit_cast<uint32_t>(std::abs(x)));
    peak = bits;
  });
  return std::bit_cast<float>(std::min(peak, 0x7f800000U));
}

float peakOf(const Tensor &weights) {
  if (weights.size() == 0)
    return 0;
  Ints order = range(weights.rank());
  llvm::sort(order,
             [steps = weights.strides()](int64_t a, int64_t b) { return steps[a] > steps[b]; });
  Tensor stored = weights.rank() == 0 ? weights.reshape(1) : weights.transpose(order);
  std::vector<float> peaks(stored.dim(0));
  forEachChannel(stored, [&](int64_t row, ArrayRef<float> values) { peaks[row] = peakOf(values); });
  return peakOf(peaks);
}

} // namespace lathe::quant
