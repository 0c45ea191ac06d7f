#include "hlo/lower/ops/Resize.h"

#include "ir/Build.h"
#include "ir/Fold.h"
#include "ir/Ops.h"

namespace lathe::hlo {
namespace {

/// Below this product of sizes, float32 coordinates fall in the same pixel as exact ones.
constexpr int64_t kLargestSizeProduct = 1 << 22;

bool canGrow(Val x, int64_t axis, int64_t size) {
  int64_t old = x.rank() == 4 ? x.shape()[axis] : kUnknown;
  return x.dtype() == DType::F32 && old > 1 && size > old && size <= kLargestSizeProduct / old;
}

/// Takes the transposes off the top of `x`. Axis i of `x` was axis `origin[i]` of what is left.
Val beforeTransposes(Val x, Ints &origin) {
  while (auto moved = x.getDefiningOp<TransposeOp>()) {
    origin = pick(moved.getPerm(), origin);
    x = moved.getInput();
  }
  return x;
}

Val resizeAxis(Val x, int64_t axis, int64_t size, Interpolation interpolation) {
  Sizes shape = x.sizes().with(axis, size);
  Ints origin = range(4), spatial = {axis, axis == 1 ? 2 : 1};
  auto earlier = beforeTransposes(x, origin).getDefiningOp<ResizeOp>();
  if (earlier && earlier.getInterpolation() == interpolation &&
      earlier.getCoordinates() == Coordinates::HalfPixel) {
    Val image = transpose(earlier.getInput(), origin);
    Ints grown;
    for (int64_t other : range(4))
      if (image.dim(other) != x.dim(other))
        grown.push_back(other);
    if (grown.size() == 1 && grown[0] != axis) {
      x = image;
      spatial = {axis, grown[0]};
    }
  }
  llvm::sort(spatial);
  Ints rest = otherAxes(spatial, 4), order = {rest[0], spatial[0], spatial[1], rest[1]};
  Val y = resize(transpose(x, order), pick(shape, spatial), interpolation, Coordinates::HalfPixel);
  return transpose(y, inversePermutation(order));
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
