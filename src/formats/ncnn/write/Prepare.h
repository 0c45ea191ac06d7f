// What is done to a program before its ops are judged one by one.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// Marks a program whose batch `withOneSample` has fixed.
constexpr StringRef kHadUnknownBatch = "lathe.had_unknown_batch";
/// Says why it has not.
constexpr StringRef kWhyNoBatch = "lathe.why_no_batch";
/// Marks a program whose integers may be taken to stay within 2^24.
constexpr StringRef kAllowsNarrowing = "lathe.allows_narrowing";

/// The program's only function, with 1 for the inputs' unknown first sizes if they are a batch.
Function withOneSample(mlir::ModuleOp program);

/// Floats do not wrap, so this spoils the outputs of a call in which an int32 or int64 overflows.
void guardOverflows(Function function);

/// Runs the optimizer on what preparing has uncovered.
void optimizeAgain(mlir::ModuleOp program);

} // namespace lathe::ncnn
