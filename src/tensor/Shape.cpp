#include "tensor/Shape.h"

#include "support/Limits.h"
#include "support/Refusal.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace lathe {

int64_t elementCount(IntsRef shape) {
  LATHE_REQUIRE(static_cast<int64_t>(shape.size()) <= limits::kRank,
                "a tensor of rank {0} is over the limit of {1}", shape.size(), limits::kRank);
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow.
  int64_t count = 1;
  for (int64_t size : shape) {
    LATHE_REQUIRE(size >= 0, "a tensor cannot have the size {0}", size);
    bool overflows = llvm::MulOverflow(count, std::max<int64_t>(size, 1), count);
    LATHE_REQUIRE(!overflows && count <= limits::kElements,
                  "a tensor of shape {0} is over the limit of {1} elements", shapeText(shape),
                  limits::kElements);
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

Ints rowMajorStrides(IntsRef shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string shapeText(IntsRef shape) {
  auto text = [](int64_t size) { return size < 0 ? "?" : std::to_string(size); };
  return shape.empty() ? "scalar" : llvm::join(llvm::map_range(shape, text), "x");
}

Ints range(int64_t begin, int64_t end) {
  return llvm::to_vector<6>(llvm::seq(begin, std::max(begin, end)));
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  LATHE_REQUIRE(axis >= -rank && axis < rank, "axis {0} is out of range for rank {1}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalizeAxes(IntsRef axes, int64_t rank) {
  Ints result;
  for (int64_t axis : axes)
    result.push_back(normalizeAxis(axis, rank));
  llvm::sort(result);
  result.erase(llvm::unique(result), result.end());
  return result;
}

Ints otherAxes(IntsRef axes, int64_t rank) {
  Ints others = range(rank);
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  return others;
}

bool isPermutation(IntsRef perm) {
  Ints sorted(perm);
  llvm::sort(sorted);
  return isIdentity(sorted);
}

bool isIdentity(IntsRef perm) { return llvm::equal(perm, llvm::seq<int64_t>(perm.size())); }

Ints inversePermutation(IntsRef perm) {
  Ints inverse(perm.size(), -1);
  for (auto [position, axis] : llvm::enumerate(perm)) {
    LATHE_REQUIRE(axis >= 0 && axis < std::ssize(perm) && inverse[axis] < 0,
                  "[{0}] is no permutation", llvm::iterator_range(perm));
    inverse[axis] = position;
  }
  return inverse;
}

Ints movingAxis(int64_t rank, int64_t from, int64_t to) {
  from = normalizeAxis(from, rank);
  Ints perm = otherAxes(from, rank);
  perm.insert(perm.begin() + normalizeAxis(to, rank), from);
  return perm;
}

void forEachIndex(IntsRef shape, function_ref<void(IntsRef)> visit) {
  Ints index(shape.size(), 0);
  for (int64_t left = elementCount(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];)
      index[axis] = 0;
  }
}

} // namespace lathe
