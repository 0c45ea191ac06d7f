// Rewrites of a subgraph that need what only TFLite has: fused activations and quantized tensors.
#pragma once

#include "formats/tflite/kernels/Profile.h"

namespace lathe::tflite::writer {

/// Transposes and reshapes weights in the file, not in the model, also behind a DEQUANTIZE.
void foldWeightMoves(Subgraph &graph);

/// Makes clamps the activations of the operators before them.
void fuseActivations(Subgraph &graph);

/// Makes a FILL of each BROADCAST_TO of one number, which takes over 40 times as long and, up to
/// LiteRT 2.1, aborts if it makes an empty tensor of a constant.
void fillWithSingleNumbers(Subgraph &graph);

/// Makes an integer operator of each float one that stands between DEQUANTIZE and QUANTIZE.
void fuseQuantized(Subgraph &graph, const Profile &profile);

/// Gives int8 weights straight to the kernels that can quantize their float input as they run.
void fuseHybrid(Subgraph &graph);

/// Moves each operator of one of `codes` up past those of `moves` whose only reader it is.
void hoist(Subgraph &graph, ArrayRef<Code> codes, ArrayRef<Code> moves);

} // namespace lathe::tflite::writer
