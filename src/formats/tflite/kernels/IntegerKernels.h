// LiteRT's integer kernels, and the scales with which they compute what the float ones do.
#pragma once

#include "formats/tflite/kernels/Kernels.h"

namespace lathe::tflite::writer {

/// What an integer kernel asks of its result's quantization.
enum class Result : uint8_t {
  /// The inputs', and it rounds nothing, so it needs no QUANTIZE after it.
  Exact,
  Same,
  Any,
  /// One that covers `low` to `high`.
  Fixed,
  /// Any, and its second input holds weights.
  Weighted,
};

struct IntegerKernel {
  Code code;
  Result result;
  TypeSet types;
  /// A bit for each input that is data. Zero stands for all.
  unsigned data = 0b1;
  float low = 0, high = 0;
};

/// Null if there is none.
const IntegerKernel *integerKernelFor(Code code);

/// Whether `kernel` can write `result` from its data, the `first` and the `last` of which are
/// given. For a layer, the last are its weights.
bool takesScales(const IntegerKernel &kernel, const Slot &first, const Slot &last,
                 const Slot &result);

/// Whether QUANTIZE can make one of the other.
bool canRequantize(const Slot &from, const Slot &to);

} // namespace lathe::tflite::writer
