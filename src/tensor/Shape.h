// Arithmetic on static shapes, axes and permutations.
#pragma once

#include "support/LLVM.h"

namespace lathe {

/// The product of `shape`. Refuses a negative size, and a shape past the limits.
int64_t elementCount(IntsRef shape);

/// The strides, in elements, of a row-major tensor.
Ints rowMajorStrides(IntsRef shape);

/// "1x?x3", where a negative size is unknown, or "scalar".
std::string shapeText(IntsRef shape);

/// `begin`, `begin + 1`, ..., `end - 1`.
Ints range(int64_t begin, int64_t end);
inline Ints range(int64_t end) { return range(0, end); }

/// `axis` counted from the front, where -1 is the last. Refuses one that is out of range.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// The same for several, sorted and without repeats.
Ints normalizeAxes(IntsRef axes, int64_t rank);
/// The axes below `rank` that are not in `axes`, in order.
Ints otherAxes(IntsRef axes, int64_t rank);

bool isPermutation(IntsRef perm);
bool isIdentity(IntsRef perm);
Ints inversePermutation(IntsRef perm);
/// The permutation that takes axis `from` to position `to`, and keeps the order of the others.
Ints movingAxis(int64_t rank, int64_t from, int64_t to);

/// `values[indices[0]]`, `values[indices[1]]`, ...
template <typename Range> auto pick(const Range &values, IntsRef indices) {
  SmallVector<std::decay_t<decltype(values[0])>, 6> picked;
  for (int64_t index : indices)
    picked.push_back(values[index]);
  return picked;
}

/// The ranges one after another.
template <typename First, typename... Rest> auto join(const First &first, const Rest &...rest) {
  SmallVector<std::decay_t<decltype(first[0])>, 6> all(first.begin(), first.end());
  (all.append(rest.begin(), rest.end()), ...);
  return all;
}

/// Calls `visit` with each index into `shape`, in row-major order.
void forEachIndex(IntsRef shape, function_ref<void(IntsRef)> visit);

} // namespace lathe
