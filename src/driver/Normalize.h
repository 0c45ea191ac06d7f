// --normalize, which both scales the images among the samples and describes a model's input.
#pragma once

#include "format/Target.h"

namespace lathe {

/// Whether --calibration or --inputs gives any.
bool hasImageSamples(const ConvertOptions &options);

/// Gives `options.normalize` to the samples, as the written file will need it. It stays in
/// `options` only if `target` has a use for it, or the samples have none.
void shareNormalization(ConvertOptions &options, const Target &target, mlir::ModuleOp program);

} // namespace lathe
