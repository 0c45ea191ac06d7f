// The modes that leave activations in float32.
#pragma once

#include "mlir/IR/IRMapping.h"
#include "quantize/Options.h"
#include "quantize/calibrate/Calibrate.h"

namespace lathe::quant {

/// Scales a layer whose weights are all too small for float16 up by a power of two, and its result
/// down again. A layer scale that was folded into a layer makes such weights.
void liftTinyWeights(mlir::ModuleOp program);

/// Whether `mode` stores the weights of `op` in fewer bits. For float16, such ops are constants.
bool hasShrinkableWeights(mlir::Operation *op, Mode mode);
/// The same for a layer or a lookup, without a look at the values of its weights.
bool mayShrink(mlir::Operation *op);

/// The layers and lookups among `ops` whose weights another of them seems to have too.
llvm::DenseSet<mlir::Operation *> findSharers(ArrayRef<mlir::Operation *> ops);

/// Changes the `copies` of the `chosen` ops of the float program.
void shrinkWeights(ArrayRef<mlir::Operation *> chosen, const mlir::IRMapping &copies,
                   const Calibration &calibration, Mode mode);

} // namespace lathe::quant
