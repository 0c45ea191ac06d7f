#pragma once

#include "Caller.h"
#include "support/LLVM.h"

namespace lathe {

/// Runs the command line of TensorFlow's tflite_convert.
void runTfliteConvert(ArrayRef<StringRef> words, const Caller &caller);

/// The flags that do something, each with its dashes.
std::vector<std::string> tfliteConvertFlags();

} // namespace lathe
