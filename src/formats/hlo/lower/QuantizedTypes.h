#pragma once

#include "formats/hlo/lower/Node.h"

namespace lathe::hlo {

/// Makes each uniformly quantized tensor a tensor of its levels. As StableHLO defines it, an op on
/// such tensors becomes the op on floats between a uniform_dequantize and a uniform_quantize. Those
/// two get the quantized type as an attribute.
void spellOutQuantizedTypes(mlir::ModuleOp module);

/// The lowerings of those two.
void addQuantization(Lowerings &table);

} // namespace lathe::hlo
