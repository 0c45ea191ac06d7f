// --normalize, which scales the images among the samples, and describes an input to MediaPipe.
#pragma once

#include "format/Target.h"

namespace lathe {

/// Whether --calibration or --inputs gives any.
bool hasImageSamples(const ConvertOptions &options);

/// Throws a UsageError if `inputs` has a --normalize and no images.
void requireImagesToNormalize(const Inputs &inputs);

/// Gives `options.normalize` to the samples, as the written file will need it. With images among
/// them, it stays in `options` only where it leaves the input as it is, or MediaPipe is meant.
void shareNormalization(ConvertOptions &options, const Target &target, mlir::ModuleOp program);

/// After `shareNormalization`: tells how images are scaled for a file that does not take pixels.
void describeImages(const ConvertOptions &options, const Target &target, Report &report);

} // namespace lathe
