// The families of lowerings, and what they share.
#pragma once

#include "formats/tflite/read/Node.h"

namespace lathe::tflite::reading {

using Code = schema::BuiltinOperator;
using Activation = schema::ActivationFunctionType;

void addElementwise(Lowerings &table);
void addShapes(Lowerings &table);
void addMovement(Lowerings &table);
void addIndexing(Lowerings &table);
void addReductions(Lowerings &table);
void addLayers(Lowerings &table);
void addRecurrent(Lowerings &table);
void addControlFlow(Lowerings &table);
void addStablehlo(Lowerings &table);
void addDetection(Lowerings &table);
void addSignal(Lowerings &table);
void addRandom(Lowerings &table);

/// An activation fused into anything but a recurrent operator.
Val activate(Val x, Activation activation);
/// `x`, which must have `rank`.
Val ofRank(Val x, int64_t rank, StringRef what);
/// A tensor of one element as a scalar.
inline Val scalar(Val x) { return reshape(x, Sizes()); }

} // namespace lathe::tflite::reading
