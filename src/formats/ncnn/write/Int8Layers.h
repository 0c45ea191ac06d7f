// A layer is written as int8 if its weights are dequantized, and its input is rounded as ncnn's
// kernel would round it. The levels of that input may be read with a zero point, which the layer's
// bias and padding then make up for.
#pragma once

#include "formats/ncnn/write/Routes.h"
#include "quantize/activations/Roles.h"

namespace lathe::ncnn {

using quant::weightsOperand;

/// Whether `op` becomes one layer of a kind that can be int8, whatever its weights are now.
bool hasInt8Form(mlir::Operation *op);
bool fitsInt8Kernel(ConvOp op);
bool isInt8Layer(mlir::Operation *op);
/// Gemm finds a step for each row as it runs. The other layers store one for their whole input.
bool roundsByRow(mlir::Operation *op);

/// The operands of a convolution, a dense layer or a lookup, as its layer takes them.
struct LayerOperands {
  /// `op` must be legal.
  explicit LayerOperands(mlir::Operation *op);

  bool isInt8() const { return !weightSteps.empty(); }
  /// Adds what follows the bias in an int8 Convolution or InnerProduct, and does nothing for
  /// floats.
  void addScales(Params &params, SmallVector<Weight> &stored, int64_t count) const;

  /// Before it is rounded.
  Val input;
  /// The bias is null for a layer that has none.
  Tensor weights, bias;
  /// One for each position along the weights' first axis.
  std::vector<float> weightSteps;
  float inputStep = 0;
  /// The level that stands for 0.
  double zeroPoint = 0;
};

/// Whether Winograd's method, which needs 576 times the sums, could overflow on saturated inputs.
bool overflowsWinograd(mlir::Operation *op);

/// Whether `op` is a rounding that only int8 layers read, and take in.
bool isPartOfInt8Layer(mlir::Operation *op);

/// The verdict on an int8 layer, on the ops that it takes in, and on a layer that has dequantized
/// weights but cannot be int8. Nothing for any other op.
std::optional<Verdict> judgeInt8(mlir::Operation *op);

/// Lets each int8 convolution that only others read, all at one scale, hand them int8 blobs.
void fuseRequantization(Net &net);

} // namespace lathe::ncnn
