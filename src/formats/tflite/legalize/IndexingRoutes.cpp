// Slices, scatters, searches and transforms, from the kernels that LiteRT has for them.
#include "formats/tflite/legalize/Routes.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

/// Takes sign and magnitude to two's complement, and back.
Val mirrorNegatives(Val bits) { return select(less(bits, 0), INT32_MIN - bits, bits); }

/// An int32 in the order of float32 `x`, with NaN on top and both zeros equal.
Val keyOf(Val x) { return select(isNan(x), INT32_MAX, mirrorNegatives(bitcast(x, I32))); }
Val valueOfKey(Val key) { return bitcast(mirrorNegatives(key), F32); }

/// The kernel adds a stride to a position in 32 bits. Any that passes the end picks the same.
Ints stridesForKernel(SliceOp op) {
  constexpr int64_t kLongest = 1 << 30;
  Ints strides(op.getStrides());
  for (auto [stride, size] : llvm::zip(strides, Val(op.getInput()).shape())) {
    if (stride <= kLongest)
      continue;
    LATHE_REQUIRE(size <= kLongest, "LiteRT's strides are at most 2^30");
    if (size == kUnknown)
      assume(op, "an axis that is sliced in strides of over 2^30 is no longer than that");
    stride = kLongest;
  }
  return strides;
}

Route routeSlice(SliceOp op) {
  if (llvm::all_of(op.getStrides(), [](int64_t stride) { return stride == 1; }))
    return std::nullopt;
  Val starts = op.getStarts(), sizes = op.getSizes(), result = op.getResult();
  Val strides = intsConstant(stridesForKernel(op));
  Val ends = select(less(sizes, 0), shapeOf(op.getInput()), starts + sizes * strides);
  // The GPU accelerator misreads an end that lies beyond the input.
  if (Val x = op.getInput(); x.isStatic() && ends.constant())
    ends = min(ends, intsConstant(x.shape()));
  return Verdict::replace(builtin(Code::STRIDED_SLICE, {op.getInput(), starts, ends, strides},
                                  Spec(result.dtype(), result.dims())));
}

Route routeReverse(ReverseOp op) {
  if (op.getAxes().size() == 1)
    return std::nullopt;
  Val y = op.getInput();
  for (int64_t axis : op.getAxes())
    y = builtin(Code::REVERSE_V2, {y, intsConstant(axis)}, Spec(y.dtype(), y.dims()))[0];
  return Verdict::replace(y);
}

/// Combines the rows of `updates` into `count` rows. Those with a negative place are dropped.
Val segments(Combiner combiner, Val updates, Val places, const Size &count) {
  Code code = combiner == Combiner::Sum    ? Code::UNSORTED_SEGMENT_SUM
              : combiner == Combiner::Prod ? Code::UNSORTED_SEGMENT_PROD
              : combiner == Combiner::Max  ? Code::UNSORTED_SEGMENT_MAX
                                           : Code::UNSORTED_SEGMENT_MIN;
  Spec result(updates.dtype(), updates.dims());
  result.shape[0] = count.dim();
  return builtin(code, {updates, places, count.val()}, result)[0];
}

/// Scatters rows into rows. It is null where only a loop would do.
Val scatterRows(Combiner combiner, Val x, Val places, Val updates) {
  Size count = x.size(0);
  if (combiner == Combiner::Replace) {
    // The updates are numbered after the old rows, and at each place the highest number wins.
    Val last = segments(Combiner::Max, iota(places.size(0)) + count.val(), places, count);
    return gather(concat({x, updates}, 0), max(last, iota(count)));
  }
  if (x.dtype() == I64) {
    if (combiner != Combiner::Sum)
      return {};
    // SCATTER_ND drops nothing, so one more row takes what is out of range.
    Val shifted = expandAxes(places + 1, 1);
    Sizes shape = x.sizes().with(0, count + 1);
    Val sums = builtin(Code::SCATTER_ND, {shifted, updates, shape.vector()},
                       Spec(I64, {shape[0].dim(), x.dim(1)}))[0];
    return x + sliceAxis(sums, 0, 1, count);
  }
  // The float kernels drop NaN, and start from a finite value.
  if (x.dtype() == F32 && combiner == Combiner::Min)
    return -scatterRows(Combiner::Max, -x, places, -updates);
  if (x.dtype() == F32 && combiner == Combiner::Max)
    return valueOfKey(scatterRows(combiner, keyOf(x), places, keyOf(updates)));
  Val combined = segments(combiner, updates, places, count);
  return combiner == Combiner::Sum && x.splat() == 0.0 ? combined : combine(combiner, x, combined);
}

Route routeScatter(ScatterOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  int64_t depth = indices.shape().back();
  if (depth <= 0)
    return std::nullopt;
  Sizes shape = x.sizes();
  Size count = indices.sizes().sub(0, indices.rank() - 1).product();
  if (count == 1 && op.getInRange() && op.getCombiner() == Combiner::Replace) {
    Sizes starts(cast(reshape(indices, {depth}), I32));
    starts.append(x.rank() - depth, 0);
    return Verdict::replace(updateSlice(
        x, reshape(op.getUpdates(), join(Sizes(Ints(depth, 1)), shape.sub(depth))), starts));
  }
  Size width = shape.sub(depth).product();
  Val places = flatPlaces(reshape(indices, {count, depth}), shape.sub(0, depth), op.getInRange());
  Val rows = scatterRows(op.getCombiner(), reshape(x, {shape.sub(0, depth).product(), width}),
                         places, reshape(op.getUpdates(), {count, width}));
  return replaceWith(rows ? reshape(rows, shape) : rows);
}

/// The float kernel puts NaN last, or anywhere.
Route routeTopK(TopKOp op) {
  Val x = op.getInput();
  if (x.dtype() != F32)
    return std::nullopt;
  Val indices = topK(keyOf(x), Size(Val(op.getCount())))[1];
  return Verdict::replace({gather(x, indices, x.rank() - 1, x.rank() - 1), indices});
}

Route routeNonzero(NonzeroOp op) {
  Val x = op.getInput();
  if (x.rank() > 0)
    return std::nullopt;
  return Verdict::replace(zeros(I64, {Size(cast(x, I32)), 0}));
}

Route routeFft(FftOp op) {
  if (!hasFftKernel(op))
    return std::nullopt;
  Val rows = expandAxes(op.getInput(), -2);
  Spec result(C64, rows.dims());
  result.shape.back() = op.getLength() / 2 + 1;
  Val bins = builtin(Code::RFFT2D, {rows, intsConstant({1, op.getLength()})}, result)[0];
  return Verdict::replace(squeeze(bins, -2));
}

} // namespace

Val flatPlaces(Val indices, const Sizes &sizes, bool inRange) {
  Val places = scalarOf(indices.dtype(), 0), inside = scalarOf(Bool, true);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Val index = pickAt(indices, 1, axis), limit = size.val(indices.dtype());
    places = places * limit + index;
    inside = inside & greaterEqual(index, 0) & less(index, limit);
  }
  return cast(inRange ? places : select(inside, places, -1), I32);
}

bool hasFftKernel(FftOp op) {
  return op.getKind() == FftKind::Rfft && dataTypeOf(op) == F32 && op.getLength() >= 2 &&
         llvm::isPowerOf2_64(op.getLength());
}

Route routeIndexing(mlir::Operation *op) {
  if (auto lookup = dyn_cast<GatherNdOp>(op); lookup && Val(lookup.getIndices()).shape().back() < 1)
    return Verdict::decompose();
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](SliceOp op) { return routeSlice(op); })
      .Case([](ReverseOp op) { return routeReverse(op); })
      .Case([](ScatterOp op) { return routeScatter(op); })
      .Case([](TopKOp op) { return routeTopK(op); })
      .Case([](NonzeroOp op) { return routeNonzero(op); })
      .Case([](SuppressBoxesOp op) { return routeSuppression(op); })
      .Case([](FftOp op) { return routeFft(op); })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer
