// A target of static shapes gives an output whose sizes depend on the data as two: the tensor
// padded with zeros at the end of each axis, and then its real sizes as an int32 vector.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// The name of the second.
std::string shapeOutputOf(StringRef output);

/// Pads the outputs of `original` that `written` has padded, so that the two can be compared.
void padOutputsLike(mlir::ModuleOp original, mlir::ModuleOp written);

} // namespace lathe
