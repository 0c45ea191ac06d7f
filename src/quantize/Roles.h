// What LiteRT's quantization specification asks of each op.
#pragma once

#include "quantize/Grid.h"

namespace lathe::quant {

enum class Role : uint8_t {
  /// It has no integer kernel.
  None,
  /// It picks elements of its first operand, and keeps that one's grid.
  Moves,
  /// It picks elements of all its operands, which take the result's grid.
  Joins,
  /// It mixes elements of its first operand, and keeps that one's grid.
  Averages,
  Clamps,
  /// Its result may have any grid.
  Computes,
  /// Its result has the grid that `fixedGrid` gives.
  Fixed,
  /// Its operands are an input, constant weights, and perhaps a constant bias.
  Weighted,
};

/// `dtype` is that of the activations.
Role roleOf(mlir::Operation *op, DType dtype);
Grid fixedGrid(mlir::Operation *op, DType dtype);
/// How many of the first operands are activations.
int64_t countActivations(mlir::Operation *op, Role role);

/// The tensor behind an operand that is constant, or a null one.
Tensor weightsOf(mlir::Value operand);

} // namespace lathe::quant
