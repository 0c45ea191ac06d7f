#include "tensor/kernels/Convolution.h"

#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MatrixProduct.h"

#include <cstring>

namespace lathe {
namespace {

/// The distance of each index into `shape` from the first, in row-major order.
std::vector<int64_t> offsetsOf(IntsRef shape, IntsRef steps) {
  std::vector<int64_t> offsets{0};
  for (auto [size, step] : llvm::zip(shape, steps)) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * size);
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < size; ++i)
        finer.push_back(offset + i * step);
    offsets = std::move(finer);
  }
  return offsets;
}

/// A dense image, with where each window starts in it and where each tap lies in a window.
struct Windows {
  Tensor image;
  std::vector<int64_t> starts, taps;
};

/// Adds to `out` a convolution in which each channel has a filter of its own.
void addDepthwise(const Tensor &out, const Windows &windows, const Tensor &filter) {
  int64_t channels = out.dim(-1);
  Tensor byTap = filter.reshape({channels, std::ssize(windows.taps)}).transpose({1, 0}).dense();
  const float *image = windows.image.values<float>().data();
  const float *weights = byTap.values<float>().data();
  float *sums = out.values<float>().data();
  ArrayRef<int64_t> starts = windows.starts, taps = windows.taps;
  parallelRanges(starts.size(), byTap.size(), [&](int64_t begin, int64_t end) {
    vectorized([=] {
      for (int64_t place = begin; place < end; ++place) {
        float *__restrict sum = sums + place * channels;
        for (size_t tap = 0; tap < taps.size(); ++tap) {
          const float *x = image + starts[place] + taps[tap], *w = weights + tap * channels;
          for (int64_t channel = 0; channel < channels; ++channel)
            sum[channel] += x[channel] * w[channel];
        }
      }
    });
  });
}

/// Adds to `out`, for each group, a matrix of patches times a matrix of filters.
void addByPatches(const Tensor &out, const Windows &windows, const Tensor &filter, int64_t groups) {
  const Tensor &image = windows.image;
  int64_t depth = filter.dim(-1), length = depth * windows.taps.size();
  int64_t width = byteWidth(image.dtype());
  // Taps that lie side by side are copied at once.
  SmallVector<std::pair<int64_t, int64_t>> runs;
  for (int64_t tap : windows.taps) {
    if (runs.empty() || runs.back().first + runs.back().second != tap)
      runs.emplace_back(tap, 0);
    runs.back().second += depth;
  }
  int64_t places = windows.starts.size();
  bool isPointwise = groups == 1 && length == depth && image.size() == places * depth &&
                     windows.starts.back() == (places - 1) * depth;
  auto patches = [&](int64_t group, int64_t top, int64_t count) {
    if (isPointwise)
      return image.reshape({places, depth}).slice(0, top, count);
    Tensor rows = Tensor::empty(image.dtype(), {count, length});
    char *to = rows.data();
    const char *from = image.data() + group * depth * width;
    for (int64_t start : ArrayRef(windows.starts).slice(top, count))
      for (auto [tap, size] : runs)
        to = std::copy_n(from + (start + tap) * width, size * width, to);
    return rows;
  };
  int64_t outputs = filter.dim(0) / groups;
  // Either order in which frameworks store a filter is a matrix as it lies.
  Tensor byTap = filter.transpose(movingAxis(filter.rank(), 0, -1));
  Tensor matrices = byTap.isContiguous()
                        ? byTap.reshape({length, groups, outputs}).transpose({1, 0, 2})
                        : filter.reshape({groups, outputs, length}).transpose({0, 2, 1});
  addProducts(out.reshape({places, groups, outputs}).transpose({1, 0, 2}), patches, matrices);
}

} // namespace

Tensor convolve(const Tensor &image, const Tensor &filter, const Tensor &bias, IntsRef strides,
                IntsRef dilations, int64_t groups, IntsRef shape) {
  DType dtype = productType(image.dtype());
  Tensor out = Tensor::empty(dtype, shape);
  out.assign(bias ? bias.cast(dtype) : Tensor::zeros(dtype, shape.back()));
  if (out.size() == 0 || filter.size() == 0)
    return out.cast(image.dtype());

  Ints steps = rowMajorStrides(image.shape()), placeSteps{steps[0]}, tapSteps;
  for (auto [axis, stride, dilation] : llvm::enumerate(strides, dilations)) {
    // A step that is longer than the image is never taken.
    int64_t size = image.dim(axis + 1);
    placeSteps.push_back(steps[axis + 1] * std::min(stride, size));
    tapSteps.push_back(steps[axis + 1] * std::min(dilation, size));
  }
  Windows windows{image.cast(dtype).dense(), offsetsOf(shape.drop_back(), placeSteps),
                  offsetsOf(filter.shape().drop_front().drop_back(), tapSteps)};
  if (dtype == DType::F32 && filter.dim(-1) == 1 && filter.dim(0) == groups)
    addDepthwise(out, windows, filter.cast(dtype));
  else
    addByPatches(out, windows, filter.cast(dtype), groups);
  return out.cast(image.dtype());
}

} // namespace lathe
