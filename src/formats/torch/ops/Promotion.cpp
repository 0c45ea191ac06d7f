// torch.result_type.
#include "formats/torch/ops/Rows.h"

namespace lathe::torch {

static int64_t categoryOf(DType dtype) { return isFloat(dtype) ? 2 : isInteger(dtype); }

DType promotedType(const Node &n) {
  // Within a category, a tensor with axes counts for more than one without, and that for more than
  // a number.
  auto weightOf = [&](int index) {
    return n.atoms(index)[0].kind != Atom::Tensor ? 0 : n[index].rank() == 0 ? 1 : 2;
  };
  DType a = n[0].dtype(), b = n[1].dtype();
  std::pair first(categoryOf(a), weightOf(0)), second(categoryOf(b), weightOf(1));
  if (first < second)
    std::swap(first, second), std::swap(a, b);
  if (first != second)
    return isFloat(a) && first.second == 0 && second.second > 0 ? DType::F32 : a;
  if (holdsAllOf(a, b) || holdsAllOf(b, a))
    return holdsAllOf(a, b) ? a : b;
  return isFloat(a)
             ? DType::F32
             : integerType(std::min<int64_t>(2 * std::max(bitWidth(a), bitWidth(b)), 64), true);
}

} // namespace lathe::torch
