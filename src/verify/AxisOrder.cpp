#include "verify/AxisOrder.h"

#include "ir/analysis/Dim.h"
#include "support/Refusal.h"

namespace lathe {
namespace {

/// How many known sizes agree from the last axis on, or -1 if the shapes cannot be one.
int agreement(IntsRef x, IntsRef y) {
  int count = 0;
  for (auto [a, b] : llvm::zip_longest(llvm::reverse(x), llvm::reverse(y))) {
    int64_t first = a.value_or(1), second = b.value_or(1);
    if (first != second && first != kUnknown && second != kUnknown)
      return -1;
    count += a && first == b && first != kUnknown;
  }
  return count;
}

/// With an unknown batch as 1, and nothing for any other unknown size.
std::optional<int64_t> countOf(IntsRef shape) {
  shape = shape.drop_front(!shape.empty() && shape[0] == kUnknown);
  return llvm::is_contained(shape, kUnknown) ? std::nullopt : std::optional(elementCount(shape));
}

/// Whether merging neighbours among the axes of one shape gives the other, as for 1x28x28 and 784.
bool areRegrouped(IntsRef x, IntsRef y) {
  if (countOf(x).value_or(0) == 0 || countOf(x) != countOf(y))
    return false;
  auto stridesOf = [](IntsRef shape) {
    Ints strides = join(rowMajorStrides(shape), Ints{*countOf(shape)});
    return std::set(strides.begin(), strides.end());
  };
  std::set<int64_t> ofX = stridesOf(x), ofY = stridesOf(y);
  return std::ranges::includes(ofX, ofY) || std::ranges::includes(ofY, ofX);
}

} // namespace

std::optional<AxisOrder> AxisOrder::between(IntsRef from, IntsRef to, int channelMove) {
  int64_t rank = std::ssize(from);
  SmallVector<Ints> perms = {range(rank)};
  if (rank > 2) {
    perms.append({movingAxis(rank, 1, -1), movingAxis(rank, -1, 1)});
    if (channelMove)
      std::swap(perms[0], perms[channelMove > 0 ? 1 : 2]);
  }
  // An image without a batch has its channels on axis 0.
  if (rank == 3 || (rank > 1 && rank < std::ssize(to)))
    perms.append({movingAxis(rank, 0, -1), movingAxis(rank, -1, 0)});
  auto scoreOf = [&](IntsRef perm) { return agreement(pick(from, perm), to); };
  if (Ints best = *std::ranges::max_element(perms, {}, scoreOf); scoreOf(best) >= 0)
    return AxisOrder{best, Ints(to), true};
  if (areRegrouped(from, to))
    return AxisOrder{range(rank), Ints(to), false};
  return std::nullopt;
}

Tensor AxisOrder::apply(const Tensor &x) const {
  Tensor moved = x.transpose(perm);
  Ints shape = to;
  if (isAligned) {
    shape.assign(to.size(), 1);
    for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(moved.shape())))
      size = own;
  } else if (!to.empty() && to[0] == kUnknown) {
    shape[0] = x.size() / std::max<int64_t>(1, *countOf(to));
  }
  LATHE_REQUIRE(elementCount(shape) == x.size(), "{0} does not fit the shape {1}", typeText(x),
                shapeText(to));
  return moved.dense().reshape(shape);
}

Ints AxisOrder::narrowed(IntsRef from) const {
  Ints shape(from);
  for (auto [fromEnd, axis] : llvm::enumerate(llvm::reverse(perm)))
    if (shape[axis] == kUnknown)
      shape[axis] = isAligned && fromEnd < to.size() ? to[to.size() - 1 - fromEnd] : 1;
  return shape;
}

} // namespace lathe
