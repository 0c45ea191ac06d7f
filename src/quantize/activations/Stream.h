// The residual stream of a transformer or its like: the norms, and the sums that lead from one to
// the next. A few of its channels and rows are far larger than the rest, so one grid serves it
// badly.
#pragma once

#include "quantize/calibrate/Calibrate.h"

namespace lathe::quant {

/// Its ops, which are better left in float.
llvm::DenseSet<mlir::Operation *> findStream(mlir::Operation *root);

/// Where a layer writes to the stream or reads from it, evens out the channels of the tensor
/// that is rounded. A product in float, which is part of the stream, makes up for it.
void smoothStream(mlir::Operation *root, const Calibration &calibration);

} // namespace lathe::quant
