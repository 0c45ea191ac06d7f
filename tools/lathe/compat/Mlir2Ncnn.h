#pragma once

#include "Caller.h"

namespace lathe {

/// Runs the command line of ncnn's mlir2ncnn.
void runMlir2Ncnn(ArrayRef<StringRef> words, const Caller &caller);

} // namespace lathe
