#include "tensor/kernels/MatrixProduct.h"

#include "tensor/kernels/Loops.h"
#include "tensor/kernels/TunedKernels.h"

namespace lathe {
namespace {

/// A task makes a block of up to this many rows and columns. Blocks do not depend on the number of
/// cores, and so results do not.
constexpr int64_t kBlock = 256;

bool hasPlainRows(const Tensor &matrix) {
  return (matrix.strides()[1] == 1 || matrix.dim(1) == 1) &&
         (matrix.strides()[0] >= matrix.dim(1) || matrix.dim(0) == 1);
}

Tensor withPlainRows(const Tensor &matrix) {
  Tensor resident = matrix.resident();
  return hasPlainRows(resident) ? resident : resident.dense();
}

TunedKernels::Rows rowsOf(const Tensor &matrix) {
  return {reinterpret_cast<float *>(matrix.data()), matrix.dim(0), matrix.dim(1),
          std::max(matrix.strides()[0], matrix.dim(1))};
}

void addProduct(const Tensor &out, const Tensor &a, const Tensor &b) {
  Tensor columns = b.transpose({1, 0});
  if (out.dtype() == DType::F32) {
    bool isTransposed = !hasPlainRows(b);
    Tensor left = withPlainRows(a), right = withPlainRows(isTransposed ? columns : b);
    const TunedKernels &kernels = tunedKernels();
    return (isTransposed ? kernels.addProductWithTransposed
                         : kernels.addProduct)(rowsOf(out), rowsOf(left), rowsOf(right));
  }
  Tensor left = a.dense(), right = columns.dense();
  visitComputeType(out.dtype(), [&]<typename T>() {
    const T *x = left.values<T>().data(), *y = right.values<T>().data();
    for (int64_t i = 0, k = a.dim(1); i < out.dim(0); ++i) {
      T *row = reinterpret_cast<T *>(out.data()) + i * out.strides()[0];
      for (int64_t j = 0; j < out.dim(1); ++j)
        row[j] = std::inner_product(x + i * k, x + (i + 1) * k, y + j * k, row[j]);
    }
  });
}

Tensor blockOf(const Tensor &x, int64_t matrix, int64_t top, int64_t rows, int64_t left,
               int64_t columns) {
  return x.slice({matrix, top, left}, {1, rows, columns}).reshape({rows, columns});
}

/// The length of even pieces of `size` that suit the kernels' registers.
int64_t blockLength(int64_t size) {
  return llvm::alignTo(llvm::divideCeil(size, llvm::divideCeil(size, kBlock)), 16);
}

/// A recipe would run for each block. A misaligned tensor is copied block by block, in the cache.
Tensor computedOnce(const Tensor &x) { return x.isDeferred() ? x.resident() : x; }

} // namespace

DType productType(DType dtype) {
  // Unsigned arithmetic wraps, and gives a signed type the same bits.
  return visitComputeType(isInteger(dtype) ? DType::U64 : dtype,
                          []<typename T>() { return dtypeOf<T>; });
}

void addProducts(const Tensor &out, RowSource a, const Tensor &b) {
  int64_t m = out.dim(1), n = out.dim(2), k = b.dim(1);
  if (out.size() == 0 || k == 0)
    return;
  Tensor right = computedOnce(b);
  int64_t height = std::min(m, blockLength(m)), width = std::min(n, blockLength(n));
  int64_t down = llvm::divideCeil(m, height), across = llvm::divideCeil(n, width);
  int64_t cost = std::max<int64_t>(height / 8, 1) * width * k;
  parallelRanges(out.dim(0) * down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      int64_t matrix = task / across / down, top = task / across % down * height;
      int64_t left = task % across * width;
      int64_t rows = std::min(height, m - top), columns = std::min(width, n - left);
      addProduct(blockOf(out, matrix, top, rows, left, columns), a(matrix, top, rows),
                 blockOf(right, matrix, 0, k, left, columns));
    }
  });
}

Tensor matrixProduct(const Tensor &a, const Tensor &b, const Tensor &bias) {
  int64_t count = elementCount(a.shape().drop_back(2)), m = a.dim(-2), k = a.dim(-1), n = b.dim(-1);
  DType dtype = productType(a.dtype());
  Tensor left = computedOnce(a.cast(dtype).reshape({count, m, k}));
  Tensor result = Tensor::empty(dtype, {count, m, n});
  result.assign(bias ? bias.cast(dtype) : Tensor::zeros(dtype, n));
  addProducts(
      result,
      [&](int64_t matrix, int64_t top, int64_t rows) {
        return blockOf(left, matrix, top, rows, 0, k);
      },
      b.cast(dtype).reshape({count, k, n}));
  return result.reshape(join(a.shape().drop_back(), Ints{n})).cast(a.dtype());
}

} // namespace lathe
