#include "tensor/kernels/Reductions.h"

#include "tensor/kernels/Loops.h"

namespace lathe {

static double sumOf(const float *x, int64_t count) {
  constexpr int64_t kLanes = 16;
  std::array<double, kLanes> sums = {};
  for (; count >= kLanes; count -= kLanes, x += kLanes)
    for (int64_t i = 0; i < kLanes; ++i)
      sums[i] += x[i];
  return std::accumulate(x, x + count, llvm::sum_of(sums));
}

Tensor sumFloats(const Tensor &x, IntsRef axes, int64_t divisor) {
  // The kept axes behind the last summed one stay innermost, where they make vectors.
  int64_t end = axes.empty() ? 0 : *llvm::max_element(axes) + 1;
  int64_t length = elementCount(pick(x.shape(), axes));
  int64_t width = elementCount(x.shape().drop_front(end));
  Tensor ordered = x.transpose(join(otherAxes(axes, end), axes, range(end, x.rank()))).dense();
  Ints shape(x.shape());
  for (int64_t axis : axes)
    shape[axis] = 1;
  Tensor result = Tensor::zeros(DType::F64, shape);
  const float *all = ordered.values<float>().data();
  double *sums = result.values<double>().data();
  parallelRanges(result.size() / width, length * width, [=](int64_t begin, int64_t last) {
    vectorized([=] {
      for (int64_t at = begin; at < last; ++at) {
        double *sum = sums + at * width;
        const float *row = all + at * length * width;
        if (width == 1)
          *sum = sumOf(row, length);
        for (int64_t step = 0; width > 1 && step < length; ++step, row += width)
          for (int64_t i = 0; i < width; ++i)
            sum[i] += row[i];
        for (int64_t i = 0; i < width; ++i)
          sum[i] /= static_cast<double>(divisor);
      }
    });
  });
  return result.cast(DType::F32);
}

std::pair<float, float> endsOf(ArrayRef<float> values) {
  // As integers, floats then have their order, with the NaNs outermost.
  auto flip = [](int32_t bits) { return bits ^ (bits >> 31 & INT32_MAX); };
  float low = 0, high = 0;
  vectorized([&, values] {
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (float value : values) {
      int32_t key = flip(std::bit_cast<int32_t>(value));
      least = std::min(least, key);
      most = std::max(most, key);
    }
    low = std::bit_cast<float>(flip(least)), high = std::bit_cast<float>(flip(most));
  });
  return {std::isnan(high) ? high : low, std::isnan(low) ? low : high};
}

Tensor extremeFloats(const Tensor &x, int64_t length, bool isGreatest) {
  Tensor result = Tensor::empty(DType::F32, x.size() / length);
  ArrayRef<float> rest = x.values<float>();
  for (float &extreme : result.values<float>()) {
    auto [low, high] = endsOf(rest.take_front(length));
    extreme = isGreatest ? high : low;
    rest = rest.drop_front(length);
  }
  return result;
}

} // namespace lathe
