// Quantized tensors, whose integers are called levels.
#pragma once

#include "formats/onnx/read/Node.h"
#include "formulas/Levels.h"

namespace lathe::onnx {

/// The numbers that input `index` stands for. The two inputs after it are its scale and zero point,
/// which are scalars or lie along `axis`.
Val realOf(const Node &n, size_t index, int64_t axis = 1);
/// The same for any levels. `zeroPoint` may be null.
Val realOf(const Node &n, const Item &levels, Val scale, Val zeroPoint, int64_t axis);

/// `x` as levels of the type of `zeroPoint`. Both that and `scale` broadcast to it.
Item levelsOf(const Node &n, Val x, Val scale, const Item &zeroPoint);
/// The same with the scale in input `index`, and the zero point after it.
Item levelsOf(const Node &n, Val x, size_t index);

} // namespace lathe::onnx
