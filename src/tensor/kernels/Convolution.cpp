#include "tensor/kernels/Convolution.h"

#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MatrixProduct.h"
#include "tensor/kernels/Winograd.h"

#include <cstring>

namespace lathe {
namespace {

struct Slide {
  IntsRef strides, dilations, low;
};

/// Line by line along the last spatial axis. A tap outside the image reads a line of zeros.
void multiplyChannels(const Tensor &out, const Tensor &image, const Filter &filter,
                      const Tensor &bias, Slide slide) {
  int64_t last = image.rank() - 3, channels = out.dim(-1), width = out.dim(-2);
  int64_t size = image.dim(-2), extent = filter.shape[last + 1], taps = filter.values.dim(0);
  int64_t stride = slide.strides[last], dilation = slide.dilations[last], low = slide.low[last];
  // The places before this one have no tap beyond the end of the line.
  int64_t inside = std::min(width, (size + low - (extent - 1) * dilation - 1 + stride) / stride);
  std::vector<float> zeros(std::max<int64_t>(size, 1) * channels);
  auto sourceOf = [&, first = image.values<float>().data(),
                   steps = rowMajorStrides(image.shape())](int64_t line, int64_t row) -> float * {
    int64_t offset = 0;
    for (int64_t axis = last; axis > 0; line /= out.dim(axis), row /= filter.shape[axis], --axis) {
      int64_t at = line % out.dim(axis) * slide.strides[axis - 1] - slide.low[axis - 1] +
                   row % filter.shape[axis] * slide.dilations[axis - 1];
      if (at < 0 || at >= image.dim(axis))
        return nullptr;
      offset += at * steps[axis];
    }
    return first + offset + line * steps[0];
  };
  float *all = out.values<float>().data();
  const float *starts = bias.values<float>().data(), *byTap = filter.values.values<float>().data();
  auto multiplyLines = [&](int64_t begin, int64_t end) {
    SmallVector<const float *, 64> rows(taps / extent), sources(taps);
    for (int64_t line = begin; line < end; ++line) {
      for (auto [row, source] : llvm::enumerate(rows))
        source = sourceOf(line, static_cast<int64_t>(row));
      for (int64_t x = 0, count = 0; x < width; x += count) {
        int64_t left = x * stride - low;
        count = left >= 0 && x < inside ? inside - x : 1;
        for (const float **source = sources.data(); const float *row : rows)
          for (int64_t tap = 0, at = left; tap < extent; ++tap, at += dilation)
            *source++ = row && at >= 0 && at < size ? row + at * channels : zeros.data();
        tunedKernels().multiplyChannels(
            {all + (line * width + x) * channels, count, channels, channels}, starts,
            {sources.data(), taps, std::min(stride, size) * channels}, byTap);
      }
    }
  };
  parallelRanges(out.size() / width / channels, width * filter.values.size(), multiplyLines);
}

/// For each group, a matrix of patches times a matrix of filters.
void multiplyPatches(const Tensor &out, const Tensor &image, const Filter &filter,
                     const Tensor &bias, Slide slide) {
  Ints steps = rowMajorStrides(image.shape()), placeSteps{steps[0]}, tapSteps;
  for (auto [axis, stride, dilation] : llvm::enumerate(slide.strides, slide.dilations)) {
    // A step that is longer than the image is never taken.
    int64_t size = image.dim(axis + 1);
    placeSteps.push_back(steps[axis + 1] * std::min(stride, size));
    tapSteps.push_back(steps[axis + 1] * std::min(dilation, size));
  }
  int64_t depth = filter.shape.back(), groups = filter.groups, outputs = out.dim(-1) / groups;
  Patches windows{image, offsetsOf(groups, depth), offsetsOf(out.shape().drop_back(), placeSteps)};
  // Taps that lie side by side are one run.
  for (int64_t tap : offsetsOf(IntsRef(filter.shape).drop_front().drop_back(), tapSteps)) {
    if (windows.runs.empty() || windows.runs.back().offset + windows.runs.back().size != tap)
      windows.runs.push_back({tap, 0});
    windows.runs.back().size += depth;
  }
  multiply(out.reshape({std::ssize(windows.rows), groups, outputs}).transpose({1, 0, 2}), windows,
           filter.values, bias.reshape({groups, outputs}));
}

/// A matrix for each group, with a column for each output channel. Either order in which
/// frameworks store a filter is such a matrix as it lies.
Tensor matricesOf(const Tensor &weights, int64_t groups) {
  int64_t outputs = weights.dim(0) / groups, length = elementCount(weights.shape().drop_front());
  Tensor byTap = weights.transpose(movingAxis(weights.rank(), 0, -1));
  return byTap.isContiguous() ? byTap.reshape({length, groups, outputs}).transpose({1, 0, 2})
                              : weights.reshape({groups, outputs, length}).transpose({0, 2, 1});
}

/// The matrix of one group, in panels.
Tensor panelsOf(const Tensor &weights) {
  constexpr int64_t kColumns = TunedKernels::kTileColumns;
  int64_t outputs = weights.dim(0), length = weights.size() / outputs;
  int64_t count = llvm::divideCeilSigned(outputs, kColumns), whole = outputs / kColumns;
  Tensor panels = Tensor::empty(DType::F32, {count, length, kColumns});
  panels.slice(0, whole, count - whole).assign(Tensor::zeros(DType::F32, {}));
  if (!weights.isDeferred() && weights.isContiguous()) {
    Tensor rows = weights.reshape({outputs, length});
    int64_t rest = outputs - whole * kColumns;
    panels.slice(0, 0, whole)
        .assign(rows.slice(0, 0, whole * kColumns)
                    .reshape({whole, kColumns, length})
                    .transpose({0, 2, 1}));
    panels.slice({whole, 0, 0}, {count - whole, length, rest})
        .assign(rows.slice(0, whole * kColumns, rest).transpose({1, 0}));
    weights.evict();
  } else {
    // A recipe then runs in the order of the rows, which is that of its sources in most models.
    int64_t row = 0, column = 0;
    float *to = panels.values<float>().data();
    weights.transpose(movingAxis(weights.rank(), 0, -1)).streamBytes([&](StringRef piece) {
      while (!piece.empty()) {
        int64_t inside = column % kColumns;
        int64_t size = std::min({kColumns - inside, outputs - column, std::ssize(piece) / 4});
        float *place = to + (column - inside) * length + row * kColumns + inside;
        size == kColumns ? std::memcpy(place, piece.data(), kColumns * 4)
                         : std::memcpy(place, piece.data(), size * 4);
        piece = piece.drop_front(size * 4);
        if ((column += size) == outputs)
          column = 0, ++row;
      }
    });
  }
  return panels.reshape({1, count, length, kColumns});
}

} // namespace

Filter::Filter(const Tensor &weights, int64_t groups, Order wanted)
    : shape(weights.shape()), groups(groups), values(weights.cast(productType(weights.dtype()))) {
  bool isFloat = values.dtype() == DType::F32;
  if (values.size() == 0)
    return;
  if (isFloat && shape.size() > 2 && shape.back() == 1 && shape.front() == groups) {
    order = Order::ByChannel;
    values = values.reshape({groups, values.size() / groups}).transpose({1, 0}).dense();
  } else if (isFloat && groups == 1 && wanted != Order::Given) {
    values = panelsOf(values);
    order = wanted == Order::Winograd && suitsWinograd(values) ? wanted : Order::Packed;
    if (order == Order::Winograd)
      values = winogradFilter(values);
  } else {
    values = matricesOf(values, groups);
    if (wanted != Order::Given)
      values = values.dense();
  }
}

void convolve(const Tensor &result, const Tensor &image, const Filter &filter, const Tensor &bias,
              IntsRef strides, IntsRef dilations, IntsRef low) {
  DType dtype = productType(image.dtype());
  IntsRef shape = result.shape();
  bool isDirect = result.dtype() == dtype && result.isContiguous();
  Tensor out = isDirect ? result : Tensor::empty(dtype, shape);
  Tensor start = bias ? bias.cast(dtype).dense() : Tensor::zeros(dtype, shape.back());
  if (out.size() == 0 || filter.values.size() == 0)
    return result.assign(start.cast(result.dtype()));

  Ints none(strides.size());
  Slide slide{strides, dilations, low.empty() ? IntsRef(none) : low};
  Tensor source = image.cast(dtype).dense();
  if (filter.order == Filter::Order::ByChannel)
    multiplyChannels(out, source, filter, start, slide);
  else if (filter.order == Filter::Order::Winograd)
    convolveByWinograd(out, source, filter.values, start, slide.low);
  else
    multiplyPatches(out, source, filter, start, slide);
  if (!isDirect)
    result.assign(out.cast(result.dtype()));
}

} // namespace lathe
