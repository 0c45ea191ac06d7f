#include "tensor/kernels/MatrixProduct.h"

#include "tensor/kernels/Loops.h"

#include <cstring>

namespace lathe {
namespace {

using Run = TunedKernels::Run;
using Rows = TunedKernels::Rows;

/// A task makes a block of up to this many rows and columns, and sums this deep at a time: its part
/// of the right matrix then stays in the cache. Each sum has one order on any number of cores.
constexpr int64_t kHeight = 780, kWidth = 128, kDepth = 384;
constexpr int64_t kColumns = TunedKernels::kTileColumns;

/// The length of even pieces of `size`, of up to `most`, in multiples of `unit`.
int64_t pieceLength(int64_t size, int64_t most, int64_t unit) {
  return llvm::alignTo(llvm::divideCeil(size, llvm::divideCeil(size, most)), unit);
}

/// `runs` in groups of `depth` elements, but for the last.
SmallVector<SmallVector<Run, 1>> inGroups(ArrayRef<Run> runs, int64_t depth) {
  SmallVector<SmallVector<Run, 1>> groups;
  int64_t room = 0;
  for (Run run : runs)
    while (run.size > 0) {
      if (room == 0) {
        groups.emplace_back();
        room = depth;
      }
      int64_t size = std::min(room, run.size);
      groups.back().push_back({run.offset, size});
      run = {run.offset + size, run.size - size};
      room -= size;
    }
  return groups;
}

/// Copies the matrix `b`, which may be misaligned, to the start of `panels`.
void pack(const Tensor &panels, const Tensor &b) {
  int64_t depth = b.dim(0), width = b.dim(1), whole = width / kColumns * kColumns;
  float *to = panels.values<float>().data();
  const char *from = b.data();
  int64_t left = 0, step = b.strides()[0] * 4;
  if (b.strides()[1] == 1) {
    vectorized([=] {
      for (int64_t k = 0; k < depth; ++k)
        for (int64_t j = 0; j < whole; j += kColumns) {
          __builtin_prefetch(from + (k + 8) * step + j * 4);
          std::memcpy(to + j * depth + k * kColumns, from + k * step + j * 4, kColumns * 4);
        }
    });
    left = whole;
  }
  for (; left < width; left += kColumns) {
    int64_t columns = std::min(kColumns, width - left);
    if (columns < kColumns)
      std::fill_n(to + left * depth, depth * kColumns, 0.0F);
    Tensor panel = panels.slice(0, left * depth, depth * kColumns).reshape({depth, kColumns});
    panel.slice(1, 0, columns).assign(b.slice(1, left, columns));
  }
}

/// One block of a product: `rows` of `a` from the element `first` on, times `b`, which is a matrix
/// or its panels.
struct Block {
  char *out;
  int64_t stride, columns;
  const char *first, *bias;
  ArrayRef<int64_t> rows;
  Tensor b;

  void byPanels(ArrayRef<SmallVector<Run, 1>> groups, int64_t depth) const {
    Rows result{reinterpret_cast<float *>(out), std::ssize(rows), columns, stride};
    Rows before{const_cast<float *>(reinterpret_cast<const float *>(bias)), 1, columns, 0};
    bool isPacked = b.rank() == 3;
    Tensor panels =
        isPacked ? b : Tensor::empty(DType::F32, depth * llvm::alignTo(columns, kColumns));
    for (auto [group, runs] : llvm::enumerate(groups)) {
      int64_t top = static_cast<int64_t>(group) * depth;
      int64_t size = isPacked ? b.dim(1) : std::min(depth, b.dim(0) - top);
      if (!isPacked)
        pack(panels, b.slice(0, top, size));
      tunedKernels().multiplyPanels(
          result, std::exchange(before, result),
          {reinterpret_cast<const float *>(first), rows.data(), runs.data(), std::ssize(runs)},
          &panels.values<float>()[isPacked ? top * kColumns : 0], size);
    }
  }

  void byRows(const Run &run) const {
    bool isTransposed = b.strides()[1] != 1;
    Tensor right = (isTransposed ? b.transpose({1, 0}) : b).resident();
    if (right.strides()[1] != 1 || right.strides()[0] < right.dim(1))
      right = right.dense();
    auto add =
        isTransposed ? tunedKernels().addRowProductWithTransposed : tunedKernels().addRowProduct;
    for (auto [i, start] : llvm::enumerate(rows)) {
      float *row = reinterpret_cast<float *>(out) + i * stride;
      std::memcpy(row, bias, b.dim(1) * 4);
      add(row, reinterpret_cast<const float *>(first) + start + run.offset,
          {reinterpret_cast<float *>(right.data()), right.dim(0), right.dim(1),
           std::max(right.strides()[0], right.dim(1))});
    }
  }

  template <typename T> void byElements(ArrayRef<Run> runs) const {
    Tensor columns = b.transpose({1, 0}).dense();
    for (auto [i, start] : llvm::enumerate(rows)) {
      const T *x = reinterpret_cast<const T *>(first) + start, *y = columns.values<T>().data();
      for (int64_t j = 0; j < b.dim(1); ++j) {
        T sum = reinterpret_cast<const T *>(bias)[j];
        for (auto [offset, size] : runs)
          sum = std::inner_product(x + offset, x + offset + size, std::exchange(y, y + size), sum);
        reinterpret_cast<T *>(out)[i * stride + j] = sum;
      }
    }
  }
};

/// A recipe would run for each block. A misaligned tensor is copied block by block, in the cache.
Tensor computedOnce(const Tensor &x) { return x.isDeferred() ? x.resident() : x; }

} // namespace

DType productType(DType dtype) {
  // Unsigned arithmetic wraps, and gives a signed type the same bits.
  return visitComputeType(isInteger(dtype) ? DType::U64 : dtype,
                          []<typename T>() { return dtypeOf<T>; });
}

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

void multiply(const Tensor &out, const Patches &a, const Tensor &b, const Tensor &bias) {
  int64_t m = out.dim(1), n = out.dim(2), k = b.dim(-2), bytes = byteWidth(out.dtype());
  Tensor right = computedOnce(b);
  bool isPacked = b.rank() == 4, isThin = !isPacked && m <= 2 && a.runs.size() == 1;
  int64_t height = pieceLength(m, kHeight, TunedKernels::kTileRows);
  int64_t width = pieceLength(n, isThin ? 4 * kWidth : kWidth, kColumns);
  int64_t depth = pieceLength(k, kDepth, 1);
  int64_t down = llvm::divideCeil(m, height), across = llvm::divideCeil(n, width);
  SmallVector<SmallVector<Run, 1>> groups = inGroups(a.runs, depth);
  int64_t cost = std::max<int64_t>(height / 8, 1) * width * k;
  parallelRanges(out.dim(0) * down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      int64_t matrix = task / across / down, top = task / across % down * height;
      int64_t left = task % across * width, columns = std::min(width, n - left);
      int64_t panels = llvm::divideCeilSigned(columns, kColumns);
      Block block{out.data() + (matrix * out.strides()[0] + top * out.strides()[1] + left) * bytes,
                  out.strides()[1],
                  columns,
                  a.source.data() + a.matrices[matrix] * bytes,
                  bias.data() + (matrix * bias.strides()[0] + left) * bytes,
                  ArrayRef(a.rows).drop_front(top).take_front(height),
                  isPacked ? right.slice({matrix, left / kColumns, 0, 0}, {1, panels, k, kColumns})
                                 .reshape({panels, k, kColumns})
                           : right.slice({matrix, 0, left}, {1, k, columns}).reshape({k, columns})};
      if (out.dtype() != DType::F32)
        visitComputeType(out.dtype(), [&]<typename T>() { block.byElements<T>(a.runs); });
      else if (isThin)
        block.byRows(a.runs.front());
      else
        block.byPanels(groups, depth);
    }
  });
}

Tensor matrixProduct(const Tensor &a, const Tensor &b, const Tensor &bias) {
  int64_t count = elementCount(a.shape().drop_back(2)), m = a.dim(-2), k = a.dim(-1), n = b.dim(-1);
  DType dtype = productType(a.dtype());
  Tensor result = Tensor::empty(dtype, {count, m, n});
  Tensor start = bias ? bias.cast(dtype).dense() : Tensor::zeros(dtype, n);
  if (result.size() == 0 || k == 0) {
    result.assign(start);
  } else {
    Tensor left = a.cast(dtype).resident();
    if (left.strides().back() != 1)
      left = left.dense();
    multiply(result,
             {left,
              offsetsOf(left.shape().drop_back(2), left.strides()),
              offsetsOf(m, left.strides()[left.rank() - 2]),
              {{0, k}}},
             b.cast(dtype).reshape({count, k, n}), start.broadcast({count, n}));
  }
  return result.reshape(join(a.shape().drop_back(), Ints{n})).cast(a.dtype());
}

} // namespace lathe
