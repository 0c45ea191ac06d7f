// What is done to a program before its ops are judged one by one.
#pragma once

#include "ir/Program.h"

namespace lathe::ncnn {

/// Makes an input's first size 1 if it is unknown, and says whether there was one.
bool fixBatch(Function function);

/// Takes away the wrapping and clamping of token ids, so that they reach Embed as integers.
void trustIds(Function function);

/// Computes both branches of each `if`, and selects between them.
void flattenBranches(Function function);

} // namespace lathe::ncnn
