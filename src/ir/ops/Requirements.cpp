// The checks that shape rules are made of.
#include "ir/ops/Kernels.h"

namespace lathe {

void requireType(const Spec &x, unsigned typeClasses, StringRef what) {
  LATHE_REQUIRE(classOf(x.dtype) & typeClasses, "{0} cannot be {1}", what, nameOf(x.dtype));
}

void requireSameType(const Spec &a, const Spec &b) {
  LATHE_REQUIRE(a.dtype == b.dtype, "the operands must have one element type, not {0} and {1}",
                nameOf(a.dtype), nameOf(b.dtype));
}

void requireRank(const Spec &x, int64_t rank, StringRef what) {
  LATHE_REQUIRE(x.rank() == rank, "{0} must have rank {1}, but is {2}", what, rank, typeText(x));
}

void requireMinRank(const Spec &x, int64_t rank, StringRef what) {
  LATHE_REQUIRE(x.rank() >= rank, "{0} must have rank {1} or more, but is {2}", what, rank,
                typeText(x));
}

void requireAxis(int64_t axis, const Spec &x) {
  LATHE_REQUIRE(axis >= 0 && axis < x.rank(), "axis {0} is out of range for {1}", axis,
                typeText(x));
}

void requireAxes(IntsRef axes, const Spec &x) {
  for (auto [index, axis] : llvm::enumerate(axes)) {
    requireAxis(axis, x);
    LATHE_REQUIRE(index == 0 || axes[index - 1] < axis, "the axes must be in ascending order");
  }
}

void requireCombiner(Combiner combiner, ArrayRef<Combiner> allowed, const Spec &x) {
  LATHE_REQUIRE(llvm::is_contained(allowed, combiner), "the op cannot combine by {0}",
                stringifyCombiner(combiner));
  bool orders = combiner == Combiner::Max || combiner == Combiner::Min;
  if (combiner != Combiner::Replace)
    requireType(x, orders ? kOrdered : kNumber,
                "the operand of " + stringifyCombiner(combiner).str());
}

Dims perAxis(const Spec &vector, int64_t count, StringRef what) {
  LATHE_REQUIRE(vector.dim(0) == count, "{0} must be {1} numbers, not {2}", what, count,
                vector.dim(0).value());
  return vector.elements();
}

} // namespace lathe
