// What a quantizer needs of TFLite, before it starts and after the file is written.
#pragma once

#include "format/Source.h"

namespace lathe::tflite {

/// Takes ops apart as legalizing will, as far as the interpreter can still run the program.
void expandForQuantization(mlir::ModuleOp program);

/// The operators that compute in float32, in a file that was just written.
Unsupported findFloatOperators(StringRef path);

} // namespace lathe::tflite
