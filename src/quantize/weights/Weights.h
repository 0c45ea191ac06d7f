// Weights in smaller types. Each function changes an op in place, under an Emitter before it.
#pragma once

#include "ir/build/Val.h"

namespace lathe::quant {

struct Calibration;

/// How an integer kernel adds up its products.
struct Accumulator {
  float inputScale;
  /// The most steps that the bias may take.
  double biasLimit;
};

/// Where the levels of a layer stay once they are found.
enum class Keeps : uint8_t { Nothing, Memory, File };

/// What rounding a layer's weights has found, which spares reading them when it is done again.
struct Rounding {
  /// For each channel: the scale that its weights ask for, the one that they got, and the mean
  /// error that this causes.
  std::vector<float> ownScales, scales, errors;
  /// A recipe, unless they are kept, or their owner has made them resident.
  Tensor levels;
  Keeps keeps = Keeps::Nothing;
};

/// The int8 scale of a channel whose greatest magnitude is `peak`.
float channelScale(float peak);

/// The weights that int8 `levels` stand for, with one of the `scales` for each output channel.
Val fromChannels(const Tensor &levels, ArrayRef<float> scales);
/// The rows of those weights at `ids`. Only they are widened.
Val gatherChannels(const Tensor &levels, ArrayRef<float> scales, Val ids);

/// The scales that fake quantization trained `weights` with, or a null tensor.
Tensor trainedScales(Val weights);

/// Zeros if the layer has none.
SmallVector<float, 6> biasOf(mlir::Operation *layer);

/// Finds the roundings of those `layers` that have weights, side by side, for `quantizeLayer`. It
/// changes no op.
void roundAhead(ArrayRef<mlir::Operation *> layers, const Calibration &calibration);

/// Gives a convolution or dense layer symmetric int8 weights with a scale for each output channel,
/// or one for all. `means`, if it is not empty, has one for each input channel, and then the bias
/// makes up for the mean error. Returns the greatest scale.
float quantizeLayer(mlir::Operation *op, ArrayRef<double> means,
                    std::optional<Accumulator> accumulator, bool hasOneScale = false,
                    Rounding *known = nullptr);

/// Makes a gather from a constant table read int8 rows, each with a scale of its own.
void quantizeTable(mlir::Operation *op);

/// Stores a constant as float16.
void halveConstant(mlir::Operation *op);

/// Whether a float32 tensor is free of NaN and infinity.
bool isAllFinite(const Tensor &weights);

} // namespace lathe::quant
