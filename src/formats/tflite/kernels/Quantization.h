// What a quantizer needs of TFLite, from before it starts until the file is written.
#pragma once

#include "formats/tflite/kernels/Profile.h"
#include "passes/legalize/Legalize.h"
#include "quantize/Quantize.h"

namespace lathe::tflite::writer {

/// Quantizes an optimized program for the integer kernels that `profile` has. `route` is asked
/// ahead of the common judge.
quant::Outcome quantizeFor(const Profile &profile, mlir::ModuleOp program,
                           const quant::Options &options,
                           function_ref<std::optional<Verdict>(mlir::Operation *)> route = nullptr);

/// The operators that compute in float32, in a file that was just written.
Unsupported findFloatOperators(StringRef path);

} // namespace lathe::tflite::writer
