// On a phone, ncnn's layers pass each other float16 blobs unless they are marked. That suits the
// convolutions and products of a network, and little else. docs/reference/ncnn.md has the rules.
#pragma once

#include "formats/ncnn/Net.h"
#include "passes/legalize/Ranges.h"

namespace lathe::ncnn {

/// What the layers of `op` ask for.
Needs needsOf(mlir::Operation *op);
Magnitude magnitudeOf(Val y, Ranges &ranges);

/// Marks the layers that stay in float32, and widens the blobs that they read from the others.
/// The weights must have their peaks.
void choosePrecision(Net &net);

} // namespace lathe::ncnn
