#include "tensor/kernels/Convolution.h"

#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MatrixProduct.h"

namespace lathe {
namespace {

/// A convolution in which each channel has a filter of its own.
void multiplyChannels(const Tensor &out, const Patches &windows, const Tensor &filter,
                      const Tensor &bias) {
  int64_t channels = out.dim(-1), taps = std::ssize(windows.runs);
  Tensor byTap = filter.reshape({channels, taps}).transpose({1, 0}).dense();
  parallelRanges(windows.rows.size(), byTap.size(), [&](int64_t begin, int64_t end) {
    tunedKernels().multiplyChannels(
        {&out.values<float>()[begin * channels], end - begin, channels, channels},
        bias.values<float>().data(),
        {windows.source.values<float>().data(), &windows.rows[begin], windows.runs.data(), taps},
        byTap.values<float>().data());
  });
}

/// For each group, a matrix of patches times a matrix of filters.
void multiplyPatches(const Tensor &out, Patches windows, const Tensor &filter, const Tensor &bias) {
  // Taps that lie side by side are one run.
  for (TunedKernels::Run tap : std::exchange(windows.runs, {})) {
    if (windows.runs.empty() || windows.runs.back().offset + windows.runs.back().size != tap.offset)
      windows.runs.push_back({tap.offset, 0});
    windows.runs.back().size += tap.size;
  }
  int64_t groups = std::ssize(windows.matrices), places = std::ssize(windows.rows);
  int64_t outputs = filter.dim(0) / groups, length = filter.size() / filter.dim(0);
  // Either order in which frameworks store a filter is a matrix as it lies.
  Tensor byTap = filter.transpose(movingAxis(filter.rank(), 0, -1));
  Tensor matrices = byTap.isContiguous()
                        ? byTap.reshape({length, groups, outputs}).transpose({1, 0, 2})
                        : filter.reshape({groups, outputs, length}).transpose({0, 2, 1});
  multiply(out.reshape({places, groups, outputs}).transpose({1, 0, 2}), windows, matrices,
           bias.reshape({groups, outputs}));
}

} // namespace

void convolve(const Tensor &result, const Tensor &image, const Tensor &filter, const Tensor &bias,
              IntsRef strides, IntsRef dilations, int64_t groups) {
  DType dtype = productType(image.dtype());
  IntsRef shape = result.shape();
  bool isDirect = result.dtype() == dtype && result.isContiguous();
  Tensor out = isDirect ? result : Tensor::empty(dtype, shape);
  Tensor start = bias ? bias.cast(dtype).dense() : Tensor::zeros(dtype, shape.back());
  if (out.size() == 0 || filter.size() == 0)
    return result.assign(start.cast(result.dtype()));

  Ints steps = rowMajorStrides(image.shape()), placeSteps{steps[0]}, tapSteps;
  for (auto [axis, stride, dilation] : llvm::enumerate(strides, dilations)) {
    // A step that is longer than the image is never taken.
    int64_t size = image.dim(axis + 1);
    placeSteps.push_back(steps[axis + 1] * std::min(stride, size));
    tapSteps.push_back(steps[axis + 1] * std::min(dilation, size));
  }
  int64_t depth = filter.dim(-1);
  Patches windows{image.cast(dtype).dense(), offsetsOf(groups, depth),
                  offsetsOf(shape.drop_back(), placeSteps)};
  for (int64_t tap : offsetsOf(filter.shape().drop_front().drop_back(), tapSteps))
    windows.runs.push_back({tap, depth});
  if (dtype == DType::F32 && depth == 1 && filter.dim(0) == groups)
    multiplyChannels(out, windows, filter.cast(dtype), start);
  else
    multiplyPatches(out, std::move(windows), filter.cast(dtype), start);
  if (!isDirect)
    result.assign(out.cast(result.dtype()));
}

} // namespace lathe
