// Rewrites that are particular to LiteRT. Each gives nothing for an op that it does not concern.
#pragma once

#include "formats/tflite/kernels/Kernels.h"
#include "formats/tflite/kernels/Profile.h"
#include "ir/analysis/Match.h"
#include "passes/legalize/Legalize.h"

namespace lathe::tflite::writer {

using Route = std::optional<Verdict>;

/// Nothing for a null value.
inline Route replaceWith(Val value) {
  return value ? Route(Verdict::replace(value)) : std::nullopt;
}

inline bool isConstantWhere(Val x, function_ref<bool(double)> holds) {
  Tensor tensor = x.constant();
  return tensor && llvm::all_of(tensor.toVector<double>(), holds);
}

/// Ops that read or give a tensor without elements, which many kernels reject.
Route routeEmpty(mlir::Operation *op);
/// An op that has no kernel, by way of another element type.
Route routeType(mlir::Operation *op);

/// Elementwise ops on 32- and 64-bit integers.
Route routeIntegerMath(mlir::Operation *op);
/// Elementwise ops and reductions on float32, and conversions.
Route routeFloatMath(mlir::Operation *op);
/// Convolutions, pooling and other ops on images.
Route routeImage(mlir::Operation *op);
/// Slices, scatters, searches and transforms.
Route routeIndexing(mlir::Operation *op);
/// Non-maximum suppression that keeps TensorFlow's boxes.
Route routeSuppression(SuppressBoxesOp op);

/// The padding with which a kernel gives what a conv, conv_transpose or pool asks for.
std::optional<schema::Padding> paddingOf(mlir::Operation *op);
/// Whether the GPU accelerator gets the padding of a static conv_transpose over two axes right.
bool isCutRightlyOnGpu(ConvTransposeOp op);
/// A conv_transpose without padding, and what cuts its result or adds to it.
Val cutFromWhole(ConvTransposeOp op);
/// The row-major place of each row of `indices` among `sizes`, or -1 if it lies outside.
Val flatPlaces(Val indices, const Sizes &sizes, bool inRange);
bool hasFftKernel(FftOp op);

/// Refuses what `judge` does not see or cannot tell: an input or a variable that is too large, and
/// a custom op of the source that would pass for a `builtin`.
void requireWritable(mlir::ModuleOp program);
/// Judges an op for the legalizer, which then routes around what `profile` lacks.
Verdict judge(mlir::Operation *op, const Profile &profile);

} // namespace lathe::tflite::writer
