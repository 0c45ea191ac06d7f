// Formulas. Each function emits ops with the current Emitter, folded and simplified, and refuses
// operands that do not fit. An axis may be negative. ops/*.td says what each op computes.
#pragma once

#include "ir/build/Emitter.h"
#include "ir/dialect/Dialect.h"
#include "ir/dialect/Window.h"
#include "ir/ops/Functions.h"
#include "support/Refusal.h"

namespace lathe {

// Constants and shapes.
Val constant(const Tensor &tensor);
template <typename T> Val scalarOf(DType dtype, T value) {
  return constant(Tensor::scalar(dtype, value));
}
Val intsConstant(IntsRef values, DType dtype = DType::I32);
Val zeros(DType dtype, const Sizes &shape);
Val shapeOf(Val x);
Val iota(const Size &count);
/// An iota along `axis` of a tensor of `rank` whose other sizes are 1.
Val iota(const Size &count, int64_t axis, int64_t rank);

// Elementwise math, with NumPy's broadcasting.
Val unary(Unary function, Val x);
Val binary(Binary function, const Operand &x, const Operand &y);
#define LATHE_UNARY(Name, name, ...)                                                               \
  inline Val name(Val x) { return unary(Unary::Name, x); }
#define LATHE_BINARY(Name, name, ...)                                                              \
  inline Val name(const Operand &x, const Operand &y) { return binary(Binary::Name, x, y); }
#include "ir/ops/Functions.def"
inline Val operator-(Val x) { return neg(x); }
inline Val operator~(Val x) { return bitNot(x); }
inline Val operator+(const Operand &x, const Operand &y) { return add(x, y); }
inline Val operator-(const Operand &x, const Operand &y) { return sub(x, y); }
inline Val operator*(const Operand &x, const Operand &y) { return mul(x, y); }
inline Val operator/(const Operand &x, const Operand &y) { return div(x, y); }
inline Val operator&(const Operand &x, const Operand &y) { return bitAnd(x, y); }
inline Val operator|(const Operand &x, const Operand &y) { return bitOr(x, y); }
inline Val operator^(const Operand &x, const Operand &y) { return bitXor(x, y); }
Val select(Val condition, const Operand &whenTrue, const Operand &whenFalse);
constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// For integers too, as a min and a max.
Val clamp(Val x, double min, double max);
inline Val relu(Val x) { return clamp(x, 0, kInfinity); }
Val cast(Val x, DType to);
Val bitcast(Val x, DType to);
Val quantize(Val x, Val scale, Val zeroPoint, int64_t min, int64_t max);
Val dequantize(Val x, Val scale, Val zeroPoint);

// Moving elements.
Val reshape(Val x, const Sizes &shape);
/// `axes` are positions in the result.
Val expandAxes(Val x, IntsRef axes);
Val squeeze(Val x, IntsRef axes);
/// Adds leading axes of size 1.
Val raiseRank(Val x, int64_t rank);
Val transpose(Val x, IntsRef perm);
Val moveAxis(Val x, int64_t from, int64_t to);
Val broadcast(Val x, const Sizes &shape);
Val tile(Val x, const Sizes &multiples);
Val reverse(Val x, IntsRef axes);
Val concat(ArrayRef<Val> xs, int64_t axis);
Val stack(ArrayRef<Val> xs, int64_t axis);
Val slice(Val x, const Sizes &starts, const Sizes &sizes, IntsRef strides = {});
Val sliceAxis(Val x, int64_t axis, const Size &start, const Size &count, int64_t stride = 1);
/// x[..., index, ...], without that axis.
Val pickAt(Val x, int64_t axis, const Size &index);
Val updateSlice(Val x, Val update, const Sizes &starts);
/// A static amount may be negative, and then cuts.
Val pad(Val x, const Sizes &low, const Sizes &high, const Operand &fill = 0,
        PadMode mode = PadMode::Constant);
Val padAxis(Val x, int64_t axis, const Size &low, const Size &high, const Operand &fill = 0);
/// Puts `gap` elements between each two along `axis`.
Val spread(Val x, int64_t axis, int64_t gap, const Operand &fill = 0);

// Indexing.
Val gather(Val x, Val indices, int64_t axis = 0, int64_t batchAxes = 0);
Val gatherNd(Val x, Val indices);
struct ScatterPromises {
  bool inRange = false, distinct = false;
};
Val scatter(Combiner combiner, Val x, Val indices, Val updates, ScatterPromises promises = {});

// Reductions.
Val reduce(Combiner combiner, Val x, IntsRef axes, bool keepAxes = false);
/// The scalar that `combiner` leaves any value unchanged with.
Tensor identityOf(Combiner combiner, DType dtype);
/// `combiner` of two tensors, element by element.
Val combine(Combiner combiner, Val a, Val b);
Val argReduce(Combiner maxOrMin, Val x, int64_t axis);
Val scan(Combiner combiner, Val x, int64_t axis, bool exclusive = false, bool backwards = false);
Val softmax(Val x, int64_t axis, bool logarithm = false);
Val norm(Val x, IntsRef axes, double epsilon, bool centered);

// Products.
Val contract(Val a, IntsRef aLabels, Val b, IntsRef bLabels, IntsRef resultLabels);
Val matmul(Val a, Val b, bool transposeA = false, bool transposeB = false);
Val dense(Val x, Val weights, Val bias = {});

// Images.
Val conv(Val x, Val filter, const Window &window, int64_t groups = 1, Val bias = {});
Val convTranspose(Val x, Val filter, const Window &window, int64_t groups = 1, Val bias = {});
Val pool(Combiner combiner, Val x, IntsRef extent, const Window &window);
/// `x` with the window's padding added.
Val padFor(Val x, IntsRef extent, const Window &window, const Operand &fill = 0);
/// For each position in a window, in row-major order, the elements of `x` that it meets.
Vals windowTaps(Val x, IntsRef extent, const Window &window, const Operand &fill = 0);
Val resize(Val x, const Sizes &size, Interpolation interpolation, Coordinates coordinates);
Val depthToSpace(Val x, int64_t block);
Val spaceToDepth(Val x, int64_t block);
Val spaceToBatch(Val x, IntsRef block);
Val batchToSpace(Val x, IntsRef block);
Val localNorm(Val x, int64_t radius, double bias, double alpha, double beta);

// Searching. Those with two results give them in the op's order.
Vals sort(Val x, int64_t axis, bool descending = false);
Vals topK(Val x, const Size &count);
Val nonzero(Val x);
Vals unique(Val x);
Vals suppressBoxes(Val boxes, Val scores, Val maxCount, Val maxOverlap, Val minScore, Val sigma);

Val fft(FftKind kind, Val x, int64_t length);

// Control flow. A callback emits a region. It is called again, and what it emitted is dropped,
// whenever the body yields less well known sizes than it was given.
Vals whileLoop(ArrayRef<Val> inits, function_ref<Val(ArrayRef<Val>)> condition,
               function_ref<Vals(ArrayRef<Val>)> body);
/// Runs `body` with the int32 scalars 0 to `count` - 1.
Vals forLoop(const Size &count, ArrayRef<Val> inits, function_ref<Vals(Val, ArrayRef<Val>)> body);
/// A constant predicate emits only the branch that it takes.
Vals ifElse(Val predicate, function_ref<Vals()> whenTrue, function_ref<Vals()> whenFalse);
/// Runs branch `index` of `count`, or the last if it is out of range.
Vals switchCase(Val index, int64_t count, function_ref<Vals(int64_t)> branch);

// State. See Program.h for declaring a variable.
Val readVariable(StringRef name, const Spec &type);
void assignVariable(StringRef name, Val value);
Val random(Distribution distribution, const Sizes &shape, int64_t seed = 0, int64_t seed2 = 0);
Vals custom(StringRef kind, ArrayRef<Val> inputs, ArrayRef<Spec> results, mlir::Attribute options);

} // namespace lathe
