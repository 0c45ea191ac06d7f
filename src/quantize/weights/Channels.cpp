#include "quantize/weights/Channels.h"

#include "run/Cores.h"
#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MemoryOrder.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {

void forEachBand(const Tensor &weights, int64_t size,
                 function_ref<void(int64_t, const Tensor &)> visit) {
  constexpr int64_t kWaveElements = 4 << 20, kLeastBands = 16;
  int64_t channels = weights.dim(0);
  int64_t elements = std::max<int64_t>(size * elementCount(weights.shape().drop_front()), 1);
  int64_t wave = std::max(kWaveElements / elements, kLeastBands) * size, done = 0;
  // Where the other cores have layers of their own, one band at a time stays in the cache.
  if (weights.isDeferred() && isOneOfMany())
    wave = size;
  auto visitNext = [&](const Tensor &part) {
    int64_t count = std::min(part.dim(0), channels - done);
    // Rounding a weight takes several times as long as a sum.
    parallelRanges(llvm::divideCeilSigned(count, size), 4 * elements,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t first = begin * size; first < end * size; first += size)
                       visit(done + first, part.slice(0, first, std::min(size, count - first)));
                   });
    done += count;
    weights.evict();
  };
  if (!weights.isDeferred()) {
    // Each band of a transposed matrix lies all over it, so its pages would only be read again.
    while (done < channels)
      visitNext(weights.slice(0, done,
                              std::min(weights.isContiguous() ? wave : channels, channels - done)));
    return;
  }
  if (channels <= wave)
    return visitNext(weights.resident());
  Ints shape(weights.shape());
  shape[0] = wave;
  Tensor buffer = Tensor::empty(DType::F32, shape);
  int64_t filled = 0;
  weights.streamBytes([&](StringRef bytes) {
    while (!bytes.empty()) {
      StringRef piece = bytes.take_front(buffer.byteSize() - filled);
      bytes = bytes.drop_front(piece.size());
      llvm::copy(piece, buffer.data() + filled);
      filled = (filled + std::ssize(piece)) % buffer.byteSize();
      if (filled == 0)
        visitNext(buffer);
    }
  });
  visitNext(buffer);
}

void forEachDenseBand(const Tensor &weights, function_ref<void(int64_t, const Tensor &)> visit) {
  // A band is transposed within the cache, and yet reads whole cache lines.
  constexpr int64_t kLeastChannels = 32, kLeastElements = 16 << 10;
  int64_t length = elementCount(weights.shape().drop_front());
  int64_t size = std::max(kLeastChannels, kLeastElements / std::max<int64_t>(length, 1));
  forEachBand(weights, size,
              [&](int64_t first, const Tensor &view) { visit(first, view.dense()); });
}

void forEachChannel(const Tensor &weights, function_ref<void(int64_t, ArrayRef<float>)> visit) {
  int64_t length = elementCount(weights.shape().drop_front());
  forEachDenseBand(weights, [&](int64_t first, const Tensor &band) {
    for (int64_t i = 0; i < band.dim(0); ++i)
      visit(first + i, band.values<float>().slice(i * length, length));
  });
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
  Tensor stored =
      weights.rank() == 0 ? weights.reshape(1) : weights.transpose(axesInMemoryOrder(weights));
  std::vector<float> peaks(stored.dim(0));
  forEachChannel(stored, [&](int64_t row, ArrayRef<float> values) { peaks[row] = peakOf(values); });
  return peakOf(peaks);
}

} // namespace lathe::quant
