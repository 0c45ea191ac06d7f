#include "tensor/MatrixProduct.h"

#include "tensor/Loops.h"

#include <Eigen/Core>

namespace lathe {

/// out[m, n] = a[m, k] x b[n, k], all row-major.
template <typename T>
static void multiply(const T *a, const T *b, T *out, int64_t m, int64_t n, int64_t k) {
  if constexpr (std::is_same_v<T, float>) {
    using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Eigen::Map<Matrix>(out, m, n).noalias() =
        Eigen::Map<const Matrix>(a, m, k) * Eigen::Map<const Matrix>(b, n, k).transpose();
  } else {
    for (int64_t i = 0; i < m; ++i)
      for (int64_t j = 0; j < n; ++j)
        out[i * n + j] = std::inner_product(a + i * k, a + (i + 1) * k, b + j * k, T(0));
  }
}

Tensor matrixProduct(const Tensor &a, const Tensor &b) {
  int64_t rank = a.rank(), m = a.dim(-2), k = a.dim(-1), n = b.dim(-1);
  Ints shape(a.shape());
  shape.back() = n;
  // Unsigned arithmetic wraps, and gives a signed type the same bits.
  DType dtype = isInteger(a.dtype()) ? DType::U64 : a.dtype();
  return visitComputeType(dtype, [&]<typename T>() {
    Tensor left = a.cast(dtypeOf<T>).dense();
    Tensor right = b.transpose(movingAxis(rank, -1, -2)).cast(dtypeOf<T>).dense();
    Tensor result = Tensor::empty(dtypeOf<T>, shape);
    const T *x = left.values<T>().data(), *y = right.values<T>().data();
    T *out = result.values<T>().data();
    constexpr int64_t kRows = 256;
    int64_t bands = llvm::divideCeil(m, kRows);
    int64_t tasks = elementCount(a.shape().drop_back(2)) * bands;
    parallelRanges(tasks, std::min(m, kRows) * n * k / 16, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        int64_t matrix = task / bands, top = task % bands * kRows, row = matrix * m + top;
        multiply(x + row * k, y + matrix * n * k, out + row * n, std::min(kRows, m - top), n, k);
      }
    });
    return result.cast(a.dtype());
  });
}

} // namespace lathe
