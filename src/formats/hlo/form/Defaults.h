// Attributes with their defaults filled in, for the encodings that leave nothing out.
#pragma once

#include "formats/hlo/form/Form.h"
#include "formats/hlo/form/OpTable.h"

namespace lathe::hlo {

/// A list of `op`, or of its struct `owner`.
Ints fullList(mlir::Operation *op, Fields owner, const Field &field);
SmallVector<Ints> fullTable(mlir::Operation *op, const Field &field);

} // namespace lathe::hlo
