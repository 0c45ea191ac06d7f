// What LiteRT's quantization specification asks of each op.
#pragma once

#include "ir/ops/Functions.h"
#include "quantize/activations/Grid.h"

namespace lathe::quant {

enum class Role : uint8_t {
  /// It has no integer kernel.
  None,
  /// It picks elements of its first operand, and keeps that one's grid.
  Moves,
  /// It picks elements of all its activations, which take the result's grid.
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

/// Every kernel takes this ratio of an input's step to its result's.
constexpr float kLargestRescale = 60;

/// `dtype` is that of the activations.
Role roleOf(mlir::Operation *op, DType dtype);
Grid fixedGrid(mlir::Operation *op, DType dtype);
/// The operands that are activations.
MutableArrayRef<mlir::OpOperand> activationsOf(mlir::Operation *op, Role role);
/// The bounds, if all that `op` does is to hold a tensor between two numbers.
std::optional<std::pair<double, double>> boundsOf(mlir::Operation *op);
/// The finest step that the kernel of `op`, which is no layer, can write from these inputs.
float finestStep(mlir::Operation *op, ArrayRef<Grid> inputs);
/// Whether the writer makes `clamp` the activation of `op`.
bool takesActivation(mlir::Operation *op, mlir::Operation *clamp);

bool isBinary(mlir::Operation *op, Binary function);
bool isUnary(mlir::Operation *op, Unary function);

/// The number that `op` adds to its first operand or multiplies it by, as `function` says.
std::optional<double> numberOf(mlir::Operation *op, Binary function);

/// The operand of a layer or gather that holds its weights.
mlir::OpOperand &weightsOperand(mlir::Operation *op);
/// The tensor behind an operand that is constant and not vastly unpacked, or a null one.
Tensor weightsOf(mlir::Value operand);

} // namespace lathe::quant
