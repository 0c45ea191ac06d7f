// Weights in smaller types. Each function changes an op in place, under an Emitter before it.
#pragma once

#include "ir/Val.h"

namespace lathe::quant {

/// How an integer kernel adds up its products.
struct Accumulator {
  float inputScale;
  /// The most steps that the bias may take.
  double biasLimit;
};

/// Gives a convolution or dense layer symmetric int8 weights with a scale for each output channel.
/// `means`, if it is not empty, has one for each input channel, and then the bias makes up for the
/// mean error. Returns the greatest scale.
float quantizeLayer(mlir::Operation *op, ArrayRef<double> means,
                    std::optional<Accumulator> accumulator);

/// Makes a gather from a constant table read int8 rows, each with a scale of its own.
void quantizeTable(mlir::Operation *op);

/// Stores a constant as float16, unless a value is too large for that.
void halveConstant(mlir::Operation *op);

/// Whether a float32 tensor is free of NaN and infinity.
bool isAllFinite(const Tensor &weights);

} // namespace lathe::quant
