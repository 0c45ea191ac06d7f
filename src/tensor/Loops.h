// The bulk loops over strided tensors.
#pragma once

#include "tensor/Tensor.h"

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

/// `function` of each element of `x`, which is cast to T.
template <typename T, typename Function> Tensor mapElements(const Tensor &x, Function function) {
  using R = decltype(function(T()));
  Tensor result = Tensor::empty(dtypeOf<R>, x.shape());
  forEachRow({result, x.cast(dtypeOf<T>).dense()}, [&](ArrayRef<Row> rows, int64_t count) {
    R *out = rows[0].as<R>();
    const T *in = rows[1].as<T>();
    for (int64_t i = 0; i < count; ++i)
      out[i] = function(in[i]);
  });
  return result;
}

/// `function` of the elements of `a` and `b`, which are cast to T and broadcast to `shape`.
template <typename T, typename Function>
Tensor mapElements(const Tensor &a, const Tensor &b, IntsRef shape, Function function) {
  using R = decltype(function(T(), T()));
  Tensor result = Tensor::empty(dtypeOf<R>, shape);
  auto spread = [&](const Tensor &x) { return x.cast(dtypeOf<T>).dense().broadcast(shape); };
  forEachRow({result, spread(a), spread(b)}, [&](ArrayRef<Row> rows, int64_t count) {
    R *out = rows[0].as<R>();
    const T *x = rows[1].as<T>(), *y = rows[2].as<T>();
    // The compiler vectorizes this for strides of 1, and the other loop for a repeated value.
    if (int64_t xStep = rows[1].stride, yStep = rows[2].stride; yStep != 0) {
      for (int64_t i = 0; i < count; ++i)
        out[i] = function(x[i * xStep], y[i * yStep]);
    } else {
      T same = *y;
      for (int64_t i = 0; i < count; ++i)
        out[i] = function(x[i * xStep], same);
    }
  });
  return result;
}

} // namespace lathe
