// TFLite flatbuffers, which LiteRT runs.
#pragma once

#include "format/Source.h"

namespace lathe::tflite {

/// The `kind` of what `open` gives.
constexpr StringRef kKind = "TFLite model";

std::unique_ptr<Source> open(StringRef path);

/// Whether `program` was read from a TFLite file.
bool isFromTflite(mlir::ModuleOp program);

/// The builtin and custom operators that `open` reads, sorted.
std::vector<std::string> supportedOps();

struct Options {
  /// Write random ops as the custom ops RandomUniform and RandomStandardNormal.
  bool customRandom = false;
};

} // namespace lathe::tflite
