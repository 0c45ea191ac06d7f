#include "tensor/kernels/Loops.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/Parallel.h"

#include <atomic>
#include <cstring>

namespace lathe {
namespace {

/// Elements that are worth a task of their own.
constexpr int64_t kGrain = 1 << 16;

/// Tensors of one shape, without axes of size 1, and with neighbouring axes merged where every
/// tensor allows it.
struct Nest {
  explicit Nest(ArrayRef<Tensor> tensors) : strides(tensors.size()) {
    for (auto [axis, size] : llvm::enumerate(tensors[0].shape())) {
      if (size == 1)
        continue;
      bool merges = !shape.empty();
      for (auto [tensor, steps] : llvm::zip(tensors, strides))
        merges = merges && steps.back() == tensor.strides()[axis] * size;
      if (!merges) {
        shape.push_back(1);
        for (Ints &steps : strides)
          steps.push_back(0);
      }
      shape.back() *= size;
      for (auto [tensor, steps] : llvm::zip(tensors, strides))
        steps.back() = tensor.strides()[axis];
    }
    if (shape.empty()) {
      shape.push_back(1);
      for (Ints &steps : strides)
        steps.push_back(1);
    }
  }

  /// Where tensor `which` is after `position` steps over `axes`.
  int64_t offset(size_t which, IntsRef axes, int64_t position) const {
    int64_t total = 0;
    for (int64_t axis : llvm::reverse(axes)) {
      total += position % shape[axis] * strides[which][axis];
      position /= shape[axis];
    }
    return total;
  }

  Ints shape;
  SmallVector<Ints, 4> strides;
};

/// Transposes 8 by 8 elements of 4 bytes. The rows of each side are this many bytes apart.
[[gnu::always_inline]] inline void transposeBlock(char *out, int64_t outStep, const char *in,
                                                  int64_t inStep) {
  using Lanes [[gnu::vector_size(32)]] = float;
  Lanes rows[8], pairs[8];
  for (int64_t i = 0; i < 8; ++i)
    std::memcpy(&rows[i], in + i * inStep, sizeof(Lanes));
  for (int64_t i = 0; i < 8; i += 2) {
    pairs[i] = __builtin_shufflevector(rows[i], rows[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(rows[i], rows[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int64_t i : {0, 1, 4, 5}) {
    int64_t to = i + i % 2;
    rows[to] = __builtin_shufflevector(pairs[i], pairs[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    rows[to + 1] = __builtin_shufflevector(pairs[i], pairs[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int64_t i = 0; i < 4; ++i) {
    Lanes low = __builtin_shufflevector(rows[i], rows[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    Lanes high = __builtin_shufflevector(rows[i], rows[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    std::memcpy(out + i * outStep, &low, sizeof(Lanes));
    std::memcpy(out + (i + 4) * outStep, &high, sizeof(Lanes));
  }
}

/// Copies `height` rows of `width` from where the elements of a column are neighbours. Going down a
/// few columns at a time uses each cache line of the source whole.
template <int64_t Width>
void transposeBand(char *out, int64_t outDown, int64_t outRight, const char *in, int64_t inRight,
                   int64_t height, int64_t width) {
  constexpr int64_t kColumns = 8;
  vectorizedIf<Width == 4>([=] {
    for (int64_t left = 0; left < width; left += kColumns) {
      int64_t right = std::min(left + kColumns, width), i = 0;
      if (Width == 4 && outRight == Width && right - left == kColumns) {
        for (; i + 8 <= height; i += 8)
          transposeBlock(out + i * outDown + left * Width, outDown, in + i * Width + left * inRight,
                         inRight);
      }
      for (; i < height; ++i)
        for (int64_t j = left; j < right; ++j)
          std::memcpy(out + i * outDown + j * outRight, in + i * Width + j * inRight, Width);
    }
  });
}

template <int64_t Width> void copyAs(const Tensor &to, const Tensor &from) {
  Nest nest({to, from});
  IntsRef outSteps = nest.strides[0], inSteps = nest.strides[1];
  int64_t inner = nest.shape.size() - 1, across = llvm::find(inSteps, 1) - inSteps.begin();
  if (across >= inner) {
    forEachRow({to, from}, [](ArrayRef<Row> rows, int64_t count) {
      if (rows[0].stride == 1 && rows[1].stride == 1)
        return void(std::memcpy(rows[0].data, rows[1].data, count * Width));
      auto [out, outStep] = rows[0];
      auto [in, inStep] = rows[1];
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(out + i * outStep * Width, in + i * inStep * Width, Width);
    });
    return;
  }

  constexpr int64_t kBand = 64;
  Ints outer = otherAxes({across, inner}, nest.shape.size());
  int64_t height = nest.shape[across], width = nest.shape[inner];
  int64_t bands = llvm::divideCeil(height, kBand);
  int64_t outDown = outSteps[across] * Width, outRight = outSteps[inner] * Width;
  int64_t inRight = inSteps[inner] * Width;
  char *outBase = to.data(), *inBase = from.data();
  parallelRanges(to.size() / height / width * bands, kBand * width,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t task = begin; task < end; ++task) {
                     char *out = outBase + nest.offset(0, outer, task / bands) * Width;
                     const char *in = inBase + nest.offset(1, outer, task / bands) * Width;
                     int64_t top = task % bands * kBand;
                     transposeBand<Width>(out + top * outDown, outDown, outRight, in + top * Width,
                                          inRight, std::min(kBand, height - top), width);
                   }
                 });
}

} // namespace

void parallelRanges(int64_t count, int64_t costPerItem,
                    function_ref<void(int64_t, int64_t)> visit) {
  int64_t step = std::max<int64_t>(1, kGrain / std::max<int64_t>(costPerItem, 1));
  if (count <= 4 * step && costPerItem < 4 * kGrain)
    return count > 0 ? visit(0, count) : void();
  // This thread takes part. Were it to sleep, those that it wakes would often share its core.
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t begin = 0; (begin = next.fetch_add(step)) < count;)
      visit(begin, std::min(count, begin + step));
  };
  static const int64_t kThreads = llvm::parallel::strategy.compute_thread_count();
  llvm::parallel::TaskGroup others;
  for (int64_t i = 1; i < kThreads && i * step < count; ++i)
    others.spawn(work);
  work();
}

void forEachRow(ArrayRef<Tensor> tensors, function_ref<void(ArrayRef<Row>, int64_t)> visit) {
  int64_t total = tensors[0].size();
  if (total == 0)
    return;
  Nest nest(tensors);
  Ints outer = range(nest.shape.size() - 1);
  int64_t length = nest.shape.back(), pieces = llvm::divideCeil(length, kGrain);
  auto bases = llvm::map_to_vector<4>(tensors, [](const Tensor &t) { return t.data(); });
  auto widths = llvm::map_to_vector<4>(tensors, [](auto &t) { return byteWidth(t.dtype()); });
  // From one row to the next along the last outer axis is an addition.
  int64_t run = pieces > 1 || outer.empty() ? 1 : nest.shape[outer.back()];
  auto visitRows = [&](int64_t begin, int64_t end) {
    SmallVector<Row, 4> rows(tensors.size());
    for (int64_t task = begin; task < end;) {
      int64_t start = task % pieces * kGrain, count = std::min(kGrain, length - start);
      for (size_t i = 0; i < rows.size(); ++i) {
        int64_t stride = nest.strides[i].back();
        int64_t offset = nest.offset(i, outer, task / pieces) + start * stride;
        rows[i] = {bases[i] + offset * widths[i], stride};
      }
      visit(rows, count);
      for (int64_t last = std::min(end, (task / run + 1) * run); ++task < last;) {
        for (size_t i = 0; i < rows.size(); ++i)
          rows[i].data += nest.strides[i][outer.back()] * widths[i];
        visit(rows, count);
      }
    }
  };
  parallelRanges(total / length * pieces, std::min(length, kGrain), visitRows);
}

Tensor mapRows(DType result, IntsRef shape, DType compute, ArrayRef<Tensor> inputs,
               function_ref<void(ArrayRef<Row>, int64_t)> visit) {
  SmallVector<Tensor, 4> tensors{Tensor::empty(result, shape)};
  for (const Tensor &input : inputs) {
    constexpr int64_t kLongRow = 16;
    Tensor own = input.withoutRepeats().cast(compute);
    bool hasLongRows = own.rank() > 0 && own.dim(-1) >= kLongRow && own.strides().back() == 1;
    tensors.push_back((hasLongRows ? own.resident() : own.dense()).broadcast(shape));
  }
  forEachRow(tensors, visit);
  return tensors.front();
}

void copyElements(const Tensor &to, const Tensor &from) {
  if (to.size() != 0)
    visitType(to.dtype(), [&]<typename T>() { copyAs<sizeof(T)>(to, from); });
}

} // namespace lathe
