#pragma once

#include "quantize/Scheme.h"

namespace lathe::quant {

/// A line for each concatenation whose one scale leaves a part of it only a few levels.
std::vector<std::string> findCrushedParts(const Layers &layers, const Calibration &calibration);

/// Refuses an input that the samples give no range, as when zeros stand for a state.
void refuseIdleInputs(mlir::ModuleOp program, const Calibration &calibration);

} // namespace lathe::quant
