#include "format/Target.h"

#include "passes/Passes.h"

namespace lathe {

void Target::forbidMesh() const {
  if (!options.mesh.empty())
    throw UsageError(lathe::format("--mesh is for XLA, and {0} has no collectives", name()));
}

void Target::forbidQuantization() const {
  if (options.quantization.mode)
    throw UsageError(
        lathe::format("--quantize is for TFLite, ncnn and ONNX, and not for {0}\n"
                      "note: write a .tflite, .param or .onnx file, or leave --quantize out",
                      name()));
}

void Target::forbidCustomRandom() const {
  if (options.customRandom)
    throw UsageError("--random custom is for TFLite outputs only");
}

void Target::forbidOnnxOptions() const {
  if (options.opset || options.maxFileBytes)
    throw UsageError(lathe::format("{0} is for ONNX outputs only",
                                   options.opset ? "--opset" : "--max-file-size"));
}

void Target::checkOptions() const {
  forbidMesh();
  forbidQuantization();
  forbidCustomRandom();
  forbidOnnxOptions();
}

void Target::addPasses(mlir::OpPassManager &passes, mlir::ModuleOp) const {
  buildOptimizerThatSavesWork(passes, staysFloat());
}

} // namespace lathe
