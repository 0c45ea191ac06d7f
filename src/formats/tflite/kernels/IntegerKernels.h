// The scales with which LiteRT's integer kernels compute what the float ones do.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// The quantization of a `Result::Fixed` in `type`.
Quantization fixedResult(const Integer &kernel, DType type);

/// Whether `kernel` can write `result` from its data, the `first` and the `last` of which are
/// given. For a layer, the last are its weights.
bool takesScales(const Builtin &kernel, const Slot &first, const Slot &last, const Slot &result);

/// Whether QUANTIZE can make one of the other.
bool canRequantize(const Slot &from, const Slot &to);

} // namespace lathe::tflite::writer
