#pragma once

#include "format/Format.h"

namespace lathe::onnx {

std::unique_ptr<Target> createTarget(const ConvertOptions &options);

constexpr TargetKind kTarget = {"onnx", {".onnx"}, createTarget};

} // namespace lathe::onnx
