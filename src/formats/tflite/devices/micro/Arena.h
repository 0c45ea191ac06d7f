// The least arena with which the interpreter takes a planned graph.
#pragma once

#include "formats/tflite/devices/micro/Plan.h"

namespace lathe::tflite::writer::micro {

/// What the interpreter keeps for each tensor and each operator, with 64-bit pointers.
constexpr int64_t kTensorBytes = 24, kOperatorBytes = 64;

/// What it keeps for the tensors and operators of `graph`.
int64_t keptBytes(const Graph &graph);

/// With the reference kernels. Pointers of 32 bits need less.
int64_t arenaBytes(const Graph &graph, const Plan &plan);

/// How many resource variables the interpreter must be given.
int64_t countVariables(const Graph &graph);

} // namespace lathe::tflite::writer::micro
