#pragma once

#include "formats/hlo/Decode.h"
#include "formats/hlo/proto/Hlo.pb.h"

namespace lathe::hlo {

/// `source` was parsed from `encoded`, and gives up its constants' elements.
Module readModule(proto::Module &source, const Encoded &encoded, mlir::MLIRContext *context);
/// With XLA's opcodes, and a graph for each computation.
Outline outlineModule(const proto::Module &source);

} // namespace lathe::hlo
