#pragma once

#include "Caller.h"
#include "support/LLVM.h"

namespace lathe {

/// Runs the command line of ncnn's mlir2ncnn.
void runMlir2Ncnn(ArrayRef<StringRef> words, const Caller &caller);

} // namespace lathe
