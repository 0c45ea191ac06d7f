// The bulk loops over strided tensors.
#pragma once

#include "tensor/Tensor.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe {

/// A run of elements along the innermost axis, `stride` elements apart.
struct Row {
  char *data;
  int64_t stride;

  template <typename T> T *as() const { return reinterpret_cast<T *>(data); }
};

/// Calls `visit` with matching rows of resident tensors that have one shape, and the rows'
/// length. Large tensors use all cores, so `visit` must not throw.
void forEachRow(ArrayRef<Tensor> tensors, function_ref<void(ArrayRef<Row>, int64_t)> visit);

/// Calls `visit` with ranges that make up [0, count), on all cores if `count` items of
/// `costPerItem` elements each are worth it. `visit` must not throw.
void parallelRanges(int64_t count, int64_t costPerItem, function_ref<void(int64_t, int64_t)> visit);

/// Copies between computed tensors of one type and shape, which need not be aligned.
void copyElements(const Tensor &to, const Tensor &from);

/// A new `result` tensor of `shape`, whose rows `visit` fills from those of `inputs`, which are
/// cast to `compute` and broadcast. The result's rows come first, and have a stride of 1. The
/// others have a stride of 0 or 1.
Tensor mapRows(DType result, IntsRef shape, DType compute, ArrayRef<Tensor> inputs,
               function_ref<void(ArrayRef<Row>, int64_t)> visit);

/// `function` of each element of `x`, which is cast to T.
template <typename T, typename Function> Tensor mapElements(const Tensor &x, Function function) {
  using R = decltype(function(T()));
  return mapRows(dtypeOf<R>, x.shape(), dtypeOf<T>, x, [&](ArrayRef<Row> rows, int64_t count) {
    R *out = rows[0].as<R>();
    const T *x = rows[1].as<T>();
    if (rows[1].stride == 0)
      return void(std::fill_n(out, count, function(*x)));
    vectorizedIf<std::is_same_v<T, float>>([=] { std::transform(x, x + count, out, function); });
  });
}

/// `function` of the elements of a pair of tensors, which are cast to T and broadcast to `shape`.
template <typename T, typename Function>
Tensor mapElements(ArrayRef<Tensor> pair, IntsRef shape, Function function) {
  using R = decltype(function(T(), T()));
  return mapRows(dtypeOf<R>, shape, dtypeOf<T>, pair, [&](ArrayRef<Row> rows, int64_t count) {
    R *out = rows[0].as<R>();
    const T *x = rows[1].as<T>(), *y = rows[2].as<T>();
    int64_t xStep = rows[1].stride, yStep = rows[2].stride;
    // The compiler vectorizes the first loop for strides of 1, and the second for a repeated value.
    vectorizedIf<std::is_same_v<T, float>>([=] {
      if (yStep != 0) {
        for (int64_t i = 0; i < count; ++i)
          out[i] = function(x[i * xStep], y[i]);
      } else {
        T same = *y;
        for (int64_t i = 0; i < count; ++i)
          out[i] = function(x[i * xStep], same);
      }
    });
  });
}

} // namespace lathe
