#include "format/Target.h"

#include "passes/Passes.h"

namespace lathe {

void Target::forbidMesh() const {
  if (!options.mesh.empty())
    throw UsageError(lathe::format("--mesh is for XLA, and {0} has no collectives", name()));
}

void Target::forbidQuantization() const {
  if (options.quantization.mode)
    throw UsageError(lathe::format("--quantize is for TFLite and ncnn, and not for {0}\n"
                                   "note: write a .tflite or .param file, or leave --quantize out",
                                   name()));
}

void Target::forbidCustomRandom() const {
  if (options.customRandom)
    throw UsageError("--random custom is for TFLite outputs only");
}

void Target::checkOptions() const {
  forbidMesh();
  forbidQuantization();
  forbidCustomRandom();
}

void Target::addPasses(mlir::OpPassManager &passes, mlir::ModuleOp) const {
  buildOptimizerThatSavesWork(passes, staysFloat());
}

} // namespace lathe
