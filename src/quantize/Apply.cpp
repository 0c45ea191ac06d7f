// Decisions are made on the float program, which never changes, and carried out on its copy.
#include "quantize/Apply.h"

#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Activations.h"
#include "quantize/activations/Roles.h"
#include "quantize/condition/Condition.h"
#include "quantize/weights/Shrink.h"

namespace lathe::quant {

Layers findLayers(mlir::ModuleOp program, Mode mode) {
  if (hasIntegerActivations(mode))
    return findIntegerOps(program, activationType(mode));
  Layers layers;
  program.walk([&](mlir::Operation *op) {
    if (hasShrinkableWeights(op, mode))
      layers.push_back(op);
  });
  return layers;
}

Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
              Mode mode, const Ports &ports) {
  mlir::IRMapping copies;
  Program result = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  if (hasIntegerActivations(mode))
    quantizeActivations(program, copies, chosen, calibration, activationType(mode), ports);
  else
    shrinkWeights(chosen, copies, calibration, mode);
  levelMaskedScores(*result);
  eraseDeadOps(*result);
  inferShapes(*result);
  return result;
}

} // namespace lathe::quant
