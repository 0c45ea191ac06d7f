#include "ir/dialect/Window.h"

#include "ir/build/Bounds.h"
#include "support/Refusal.h"

namespace lathe {

bool Window::isPadded() const {
  auto isNonzero = [](int64_t amount) { return amount != 0; };
  return same || llvm::any_of(low, isNonzero) || llvm::any_of(high, isNonzero);
}

Window Window::withSamePadding(ArrayRef<Dim> sizes, IntsRef extent) const {
  Window open{strides, dilations, Ints(rank()), Ints(rank()), true}, spelled = open;
  open.slide(sizes, extent);
  spelled.same = false;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    int64_t span = reach(axis, extent[axis]);
    // How far the last window's start is from the end of the image.
    Dim rest = span == 1 ? Dim(1) : (sizes[axis] - 1) % strides[axis] + 1;
    if (strides[axis] == 1)
      rest = 1;
    if (!rest.isStatic())
      return open;
    int64_t total = std::max<int64_t>(span - rest.value(), 0);
    spelled.low[axis] = total / 2;
    spelled.high[axis] = total - total / 2;
  }
  return spelled;
}

bool Window::padsAsSame(ArrayRef<Dim> sizes, IntsRef extent) const {
  Window spelled = withSamePadding(sizes, extent);
  return same || (!spelled.same && spelled.low == low && spelled.high == high);
}

Dims Window::slide(ArrayRef<Dim> sizes, IntsRef extent) const {
  LATHE_REQUIRE(llvm::all_equal({sizes.size(), extent.size(), strides.size(), dilations.size(),
                                 low.size(), high.size()}),
                "the window does not have the image's {0} spatial axes", sizes.size());
  Dims result;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    for (int64_t value : {extent[axis], strides[axis], dilations[axis]})
      LATHE_REQUIRE(value > 0 && llvm::isInt<32>(value),
                    "a window's sizes, strides and dilations must be known and positive");
    requireAmount(reach(axis, extent[axis]), "a dilated window's size");
    requireAmount(low[axis], "a padding");
    requireAmount(high[axis], "a padding");
    Dim padded = sizes[axis] + low[axis] + high[axis];
    Dim starts = same ? sizes[axis] : padded - (reach(axis, extent[axis]) - 1);
    result.push_back(starts.isStatic() && starts.value() < 0 ? 0 : starts.ceilDiv(strides[axis]));
  }
  return result;
}

} // namespace lathe
