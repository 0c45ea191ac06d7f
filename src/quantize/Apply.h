#pragma once

#include "quantize/Options.h"
#include "quantize/calibrate/Calibrate.h"

namespace lathe::quant {

/// Ops of the float program.
using Layers = std::vector<mlir::Operation *>;

constexpr DType activationType(Mode mode) { return mode == Mode::Int16 ? DType::I16 : DType::I8; }

struct Ports {
  Io inputs = Io::Float, outputs = Io::Float;
  /// Whether they only round as those types would, so that the program can run on the samples.
  bool staysReal = false;
};

/// The ops of `program` that `mode` can quantize, in program order.
Layers findLayers(mlir::ModuleOp program, Mode mode);

/// A copy of `program` in which the `chosen` layers are quantized.
Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
              Mode mode, const Ports &ports);

} // namespace lathe::quant
