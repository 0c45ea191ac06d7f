// What is done to a program before its ops are judged one by one.
#pragma once

#include "ir/Program.h"

namespace lathe::ncnn {

/// Marks a program whose batch `withOneSample` has fixed.
constexpr StringRef kHadUnknownBatch = "lathe.had_unknown_batch";

/// The program's only function, with 1 for each input's first size that was unknown.
Function withOneSample(mlir::ModuleOp program);

/// Runs the optimizer on what preparing has uncovered.
void optimizeAgain(mlir::ModuleOp program);

/// Takes away the wrapping and clamping of token ids, so that they reach Embed as integers.
void trustIds(Function function);

/// Computes both branches of each `if`, and selects between them.
void flattenBranches(Function function);

} // namespace lathe::ncnn
