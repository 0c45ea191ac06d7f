// Changes to a float program that make it lose less when it is quantized.
#pragma once

#include "quantize/calibrate/Calibrate.h"

namespace lathe::quant {

/// Spells ops with ones that have kernels for activations of `dtype`, or that round less often.
void preferIntegerKernels(mlir::Operation *root, DType dtype);

/// Brings the huge constants and inputs that mask a softmax's input down to what is enough to mask
/// it.
void shrinkMasks(mlir::Operation *root, const Calibration &calibration, DType dtype);

/// The level below which the scores of `softmax` are masked, if the source's mask left nothing of
/// them, so that a row that is masked whole came out even.
std::optional<float> maskLevelOf(mlir::Operation *softmax);
/// Keeps such rows even in a program that has been quantized.
void levelMaskedScores(mlir::Operation *root);

/// Evens out the channels that these dynamic `layers` read, as Balance.h and Rotation.h have it,
/// and records the means of what they read then. In the modes that balance a layer as they fit its
/// weights, it changes only the inputs that it rotates. Returns whether there are such layers.
bool balanceInputs(ArrayRef<mlir::Operation *> layers, Calibration &calibration, Mode mode);

/// Scales up the weak output channels of layers, and scales down the weights that read them. If it
/// `mayClip`, it does so across ReLU6, which then cuts such a channel above all that the samples
/// had, as its int8 range would.
void equalize(mlir::Operation *root, const Calibration &calibration, bool mayClip);

} // namespace lathe::quant
