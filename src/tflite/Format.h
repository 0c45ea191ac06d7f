// TFLite flatbuffers, which LiteRT runs.
#pragma once

#include "ir/Format.h"

namespace lathe::tflite {

std::unique_ptr<Source> open(StringRef path);

struct Options {
  /// Write random ops as the custom ops RandomUniform and RandomStandardNormal.
  bool customRandom = false;
};

std::unique_ptr<Target> createTarget(const Options &options);

} // namespace lathe::tflite
