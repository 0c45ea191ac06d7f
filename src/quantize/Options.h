// What follows from the options of the quantizer.
#pragma once

#include "lathe/Quantization.h"
#include "tensor/Tensor.h"

namespace lathe::quant {

constexpr std::pair<StringRef, Mode> kModes[] = {
    {"float16", Mode::Float16},   {"dynamic", Mode::Dynamic}, {"weights8", Mode::Weights8},
    {"weights4", Mode::Weights4}, {"int8", Mode::Int8},       {"int16", Mode::Int16}};

constexpr bool hasIntegerActivations(Mode mode) { return mode >= Mode::Int8; }

/// `io` is not Float.
constexpr DType storedType(Io io) {
  return io == Io::Int8 ? DType::I8 : io == Io::Uint8 ? DType::U8 : DType::I16;
}

/// Throws a UsageError for options that do not go together.
void check(const Options &options);

} // namespace lathe::quant
