#include "formats/hlo/lower/ops/Resize.h"

#include "formulas/Resampling.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Fold.h"

namespace lathe::hlo {
namespace {

/// Below this product of sizes, float32 coordinates fall in the same pixel as exact ones.
constexpr int64_t kLargestSizeProduct = 1 << 22;

bool canGrow(Val x, int64_t axis, int64_t size) {
  int64_t old = x.rank() == 4 ? x.shape()[axis] : kUnknown;
  return x.dtype() == DType::F32 && old > 1 && size > old && size <= kLargestSizeProduct / old;
}

/// The axes of `x`, with those of size 1 first.
Ints onesFirst(Val x) {
  Ints ones = range(x.rank());
  llvm::erase_if(ones, [&](int64_t axis) { return x.dim(axis) != 1; });
  return join(ones, otherAxes(ones, x.rank()));
}

/// The permutation of a transpose, or of a reshape that only moves axes of size 1.
std::optional<Ints> permutationOf(Val x) {
  if (auto moved = x.getDefiningOp<TransposeOp>())
    return Ints(moved.getPerm());
  auto shaped = x.getDefiningOp<ReshapeOp>();
  Val source = shaped ? Val(shaped.getInput()) : Val();
  if (!source || pick(source.dims(), onesFirst(source)) != pick(x.dims(), onesFirst(x)))
    return {};
  return pick(onesFirst(source), inversePermutation(onesFirst(x)));
}

Val resizeAxis(Val x, int64_t axis, int64_t size, Interpolation interpolation) {
  // Axis i of `x` is axis origin[i] of `source`.
  Val source = x;
  Ints origin = range(4);
  while (std::optional<Ints> perm = permutationOf(source)) {
    origin = pick(*perm, origin);
    source = source.getDefiningOp()->getOperand(0);
  }
  auto earlier = source.getDefiningOp<ResizeOp>();
  if (earlier && earlier.getInterpolation() == interpolation &&
      earlier.getCoordinates() == Coordinates::HalfPixel) {
    Val image = earlier.getInput();
    int64_t grown = image.dim(1) == source.dim(1) ? 2 : 1;
    if (grown != origin[axis] && image.dim(3 - grown) == source.dim(3 - grown))
      return transpose(resizeAlong(image, {grown, origin[axis]},
                                   source.sizes().with(origin[axis], size), interpolation,
                                   Coordinates::HalfPixel),
                       origin);
  }
  return resizeAlong(x, {axis, axis == 1 ? 2 : 1}, x.sizes().with(axis, size), interpolation,
                     Coordinates::HalfPixel);
}

} // namespace

Val gatherAsResize(Val x, int64_t axis, Val positions) {
  int64_t size = positions.shape()[0];
  Tensor known = canGrow(x, axis, size) ? constantValue(positions) : Tensor();
  if (!known)
    return {};
  int64_t old = x.shape()[axis];
  for (auto [place, position] : llvm::enumerate(known.toVector<int64_t>())) {
    // A centre on the edge between two pixels could be rounded into either.
    int64_t centre = (2 * place + 1) * old;
    if (position != centre / (2 * size) || centre % (2 * size) == 0)
      return {};
  }
  return resizeAxis(x, axis, size, Interpolation::Nearest);
}

Val productAsResize(Val x, int64_t axis, Val weights) {
  int64_t size = weights.shape()[1];
  Tensor known = canGrow(x, axis, size) ? constantValue(weights) : Tensor();
  if (!known || known.dim(0) != x.shape()[axis])
    return {};
  int64_t old = known.dim(0);
  double tolerance = 2.0 * old * std::numeric_limits<float>::epsilon();
  auto matches = [&](int64_t columns) {
    for (auto [place, weight] : llvm::enumerate(known.slice(1, 0, columns).toVector<double>())) {
      double source = std::clamp<double>((place % columns + 0.5) * old / size - 0.5, 0, old - 1);
      int64_t row = place / columns;
      if (!(std::abs(weight - std::max(0.0, 1 - std::abs(source - row))) <= tolerance))
        return false;
    }
    return true;
  };
  // One column tells most layers' weights apart, without reading them all.
  return matches(1) && matches(size) ? resizeAxis(x, axis, size, Interpolation::Linear) : Val();
}

} // namespace lathe::hlo
