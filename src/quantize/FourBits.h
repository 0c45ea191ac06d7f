// Weights of four bits, with a scale for each block of a row.
#pragma once

#include "quantize/Statistics.h"

namespace lathe::quant {

constexpr int64_t kBlockSize = 32;

/// Whether `op` is a dense layer or a gather whose matrix has rows of whole blocks.
bool takesBlocks(mlir::Operation *op);

/// Changes `op` in place, under an Emitter before it. If `input` has products, the weights that are
/// yet to be rounded make up for the error of each that is.
void quantizeInBlocks(mlir::Operation *op, const Statistics &input);

} // namespace lathe::quant
