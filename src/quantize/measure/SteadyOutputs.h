#pragma once

#include "ir/dialect/Program.h"

namespace lathe::quant {

/// One step of rounding may change a class, or the order or length of a list of boxes. So two
/// programs are compared with the same choices and random numbers, which one makes for both.
enum class Choices : uint8_t { Made, Given };

struct SteadyProgram {
  Program program;
  /// For each signature, how many of its last outputs (if made) or inputs (if given) are choices.
  SmallVector<size_t> choices;
};

/// A copy of `program` that also gives the scores from which it chooses. Outputs that depend on
/// random numbers from a loop or a branch are left out.
SteadyProgram withSteadyOutputs(mlir::ModuleOp program, Choices choices);

} // namespace lathe::quant
