// Weights of four bits, with a scale for each block of a row.
#pragma once

#include "ir/build/Val.h"

namespace lathe::quant {

constexpr int64_t kBlockSize = 32;

/// Whether `op` is a dense layer or a gather whose matrix has rows of whole blocks.
bool takesBlocks(mlir::Operation *op);

/// The matrix that `levels` [rows, columns] and `scales` [rows, blocks] stand for.
Val fromBlocks(const Tensor &levels, const Tensor &scales);

/// Rounds each weight to its nearest level. Changes `op` in place, under an Emitter before it.
void quantizeInBlocks(mlir::Operation *op);

} // namespace lathe::quant
