// Quantized tensors, in the pairs of QuantizeLinear and DequantizeLinear that ONNX Runtime fuses.
//
// Without VNNI, its kernels for x86 saturate sums of two products of uint8 and int8, which ruins a
// layer. They are exact where both are uint8, so activations and weights are written in that.
#pragma once

#include "formats/onnx/write/Writer.h"

namespace lathe::onnx::writer {

/// Marks a program whose layers with 4-bit blocks may round their inputs. A source's never do: it
/// may have computed them in float, and the outliers of a language model do not bear 8 bits.
constexpr StringRef kRoundsBesideBlocks = "onnx.rounds_beside_blocks";

/// Constant weights as they are stored. The three have one rank, and broadcast.
struct Levels {
  /// Nothing unless `x` is a dequantized constant, or a view of one that keeps its channels whole.
  static std::optional<Levels> of(Val x);

  Levels transposed(IntsRef perm) const;
  /// Whether they have 8 bits and one zero point, and a scale for each row at most.
  bool areByChannel() const;
  /// For those, the same weights in uint8, with a scale and a zero point for each row.
  Levels forKernel() const;

  Tensor values, scale, zeroPoint;
};

/// Makes int8 activations uint8, and clamps levels in place of the floats just before them.
void prepareLevels(mlir::ModuleOp program);

/// Whether a product or a convolution has the operands of an integer kernel.
bool hasIntegerKernel(mlir::Operation *op);
/// The weights of a layer, transposed by `order`.
Id weightsOf(Writer &w, mlir::Operation *layer, IntsRef order);
/// The bias of a layer that has one, for a node that takes it with the weights.
Id biasOf(Writer &w, mlir::Operation *layer);

/// A matrix that has a scale for each block of a row, transposed. Else kAbsent.
Id transposedBlocks(Writer &w, Val weights);

} // namespace lathe::onnx::writer
