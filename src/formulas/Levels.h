// Quantized tensors, whose integers are called levels.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"

namespace lathe {

/// A scale or zero point for `x`: one for all, or one for each place along `axis`.
Val perPlace(Val values, Val x, int64_t axis);

/// `x` rounded to the grid of a uint8 `zeroPoint`, by way of int8. Most runtimes' integer kernels
/// take signed weights only with signed inputs.
Val onSignedGrid(Val x, Val scale, Val zeroPoint);

/// `levels` with a scale and a zero point for each block of `size` along their last axis.
Val realOfBlocks(Val levels, Val scales, Val zeroPoints, int64_t size, bool hasFourBits);

/// What the first operands lead back to, through any of `Ops`.
template <typename... Ops> Val behind(Val x) {
  while (llvm::isa_and_present<Ops...>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return x;
}

/// Whether it is up to the rule for halves, and not to the last bit of a float, which level a tie
/// in `x` takes on a grid of `scale`. It is for a network's input, and for what is computed from
/// levels whose scales are short, as powers of two are. Integer kernels have no such rule.
bool mayHoldExactHalves(Val x, Val scale);

/// The op that gives a layer its weights from constant levels, if `op` is such a layer.
DequantizeOp quantizedWeightsOf(mlir::Operation *op);

/// What a source does with the float inputs of its layers that have quantized weights.
struct InputRounding {
  static constexpr StringRef kAssumption =
      "the inputs of layers with quantized weights are rounded as the runtime's own kernels do it, "
      "or not at all";

  /// Says that any layer which takes `weights` takes its input as it is.
  static void markExact(Val weights);
  /// Sets kDynamicRange if it is due. Writers cannot tell one layer from another of its kind, so
  /// none of them rounds if any must not.
  void record(mlir::ModuleOp program) const;

  /// Whether a layer rounds its input as it runs, or there are weights in 4-bit blocks.
  bool someRound = false;
  /// Whether a layer with 8-bit weights takes its input as it is, though they are not marked.
  bool someAreExact = false;
};

/// Whether layers with 8-bit weights may round their inputs.
bool roundsInputs(mlir::ModuleOp program);
/// Whether those with blocks may. Tables keep their blocks wherever the program has kDynamicRange.
bool roundsInputsOfBlocks(mlir::ModuleOp program);

} // namespace lathe
