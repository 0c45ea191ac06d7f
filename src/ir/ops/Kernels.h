// What several ops' shape rules and kernels share.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// A constant that repeats its elements is spelled out up to this size, and broadcast beyond it.
constexpr int64_t kMaxRepeatedBytes = 4 << 10;
inline bool isSpelledOut(DType dtype, IntsRef shape) {
  return elementCount(shape) * byteWidth(dtype) <= kMaxRepeatedBytes;
}

Tensor evaluateUnary(Unary function, const Tensor &x);
Tensor evaluateBinary(Binary function, const Tensor &x, const Tensor &y);
Binary functionOf(Combiner combiner);
/// `x` with `fill` around it. A negative amount cuts.
Tensor padTensor(const Tensor &x, IntsRef low, IntsRef high, const Tensor &fill);
/// Writes `update` into `x` at `starts`, which are moved so that it fits.
void writeSlice(const Tensor &x, const Tensor &update, const Tensor &starts);
/// The elements of `x` at `indices` along `axis`. They must be in range.
Tensor takeAlong(const Tensor &x, int64_t axis, IntsRef indices);
/// The type that sums of `dtype` are kept in.
inline DType accumulatorOf(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16 ? DType::F32 : dtype;
}

/// Each of these refuses what it does not find.
void requireType(const Spec &x, unsigned typeClasses, StringRef what);
void requireSameType(const Spec &a, const Spec &b);
void requireRank(const Spec &x, int64_t rank, StringRef what);
void requireMinRank(const Spec &x, int64_t rank, StringRef what);
void requireAxis(int64_t axis, const Spec &x);
void requireAxes(IntsRef axes, const Spec &x);
/// Refuses a combiner that is not `allowed`, or that does not take the type of `x`.
void requireCombiner(Combiner combiner, ArrayRef<Combiner> allowed, const Spec &x);
/// The elements of an int32 vector, which must have `count` of them.
Dims perAxis(const Spec &vector, int64_t count, StringRef what);

/// The output channels of a layer with these weights and, perhaps, this bias.
Dim inferBiasedChannels(const Spec &x, const Spec &weights, const Spec &bias);

/// The spatial part of an image's or a filter's shape.
template <typename T> ArrayRef<T> spatial(ArrayRef<T> shape) {
  return shape.drop_front().drop_back();
}
inline ArrayRef<Dim> spatial(const Spec &spec) { return spatial<Dim>(spec.shape); }

/// The factors of an op that keeps an image's batch, and whose other axes are of these kinds.
Factors imageFactors(mlir::Operation *op, Factors::Kind space, Factors::Kind channels);

} // namespace lathe
