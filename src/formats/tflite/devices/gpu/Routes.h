// Rewrites around what LiteRT's GPU accelerator lacks, or takes and then computes wrongly.
#pragma once

#include "formats/tflite/legalize/Routes.h"
#include "lathe/Quantization.h"

namespace lathe::tflite::writer::gpu {

/// The accelerator keeps each tensor in one buffer, and WebGPU promises none over 128 MiB.
constexpr int64_t kMostElements = 1 << 25;
/// By default it computes in float16.
constexpr double kLargestHalf = 65504;

/// Ops on other types than float32, int32 and bool, conversions, and elementwise functions.
Route routeElements(mlir::Operation *op);
/// Ops that move, scatter or order elements.
Route routeMovement(mlir::Operation *op);
/// Products, windows and softmax.
Route routeLayer(mlir::Operation *op);

/// Whether `x` is in the file, in its own type or in a smaller one.
bool isStored(Val x);
/// The two halves of `x` along `axis`. Those of stored weights are stored too.
std::pair<Val, Val> halves(Val x, int64_t axis);
/// Gathers from a table's levels, since the accelerator widens only those that have one scale.
void gatherLevels(mlir::ModuleOp program);

/// Divides the tensors that the samples show to overflow float16, and refuses where that cannot
/// help.
void rescaleForHalf(mlir::ModuleOp program, const quant::Options &samples);

/// Gives each operator the one form of it that the accelerator is known to get right.
void chooseForms(Subgraph &graph);
/// Then keeps what it computes beyond the last channel out of sums.
void clearSpareLanes(Subgraph &graph);

} // namespace lathe::tflite::writer::gpu
