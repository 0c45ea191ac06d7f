// Arithmetic on sizes as a .pt2 file spells it, in Python for a guard and in SymPy for a shape.
#pragma once

#include "ir/build/Val.h"

namespace lathe::torch {

/// What the sizes in a formula stand for. Each gives integers of `dtype`.
struct SizeSources {
  DType dtype;
  std::function<Val(StringRef input, int64_t axis)> axisOf;
  std::function<Val(StringRef name)> symbol;
};

/// Emits "(L['x'].size()[1] % 4) == 0" or "FloorDiv(Symbol('s0'), Integer(2))". It refuses what is
/// more than arithmetic on integers.
Val emitFormula(StringRef text, const SizeSources &sizes);

} // namespace lathe::torch
