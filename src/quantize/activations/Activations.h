// Integer activations, as quantize and dequantize ops around the ops that will have integer
// kernels.
#pragma once

#include "mlir/IR/IRMapping.h"
#include "quantize/Scheme.h"
#include "quantize/activations/Dynamic.h"

namespace lathe::quant {

/// The ops of `program` that have integer kernels, in program order. Without a `calibration`,
/// it takes all weights to be finite.
Layers findIntegerOps(mlir::ModuleOp program, const Integers &integers,
                      const Calibration *calibration);

/// Takes out of `ops` those that are better left in float: where 8 bits would ruin a tensor, and
/// beside ops that are in float anyway. Returns those of the rest that are to be dynamic. A
/// model that needs no floats between its layers has none, unless the caller insists.
OpSet spareFloatOps(Layers &ops, mlir::ModuleOp program, const Calibration &calibration,
                    const Integers &integers, bool insistsOnDynamic = false);

/// Quantizes the `chosen` ops of `program` in its clone, which `copies` leads to.
void quantizeActivations(mlir::ModuleOp program, const mlir::IRMapping &copies,
                         const Layers &chosen, const Calibration &calibration,
                         const Integers &integers, const Ports &ports);

/// For each layer among the `chosen` ops of `function`, what to add to its bias so that its
/// channels have the same means on the `samples` as in float, when all that comes before it is
/// quantized too.
BiasShifts matchMeans(Function function, const Layers &chosen, const Calibration &calibration,
                      const Integers &integers, const std::map<int64_t, Tensors> &samples);

} // namespace lathe::quant
