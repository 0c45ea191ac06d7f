#include "formats/tflite/Speed.h"
#include "formats/tflite/tune/Rules.h"
#include "passes/ProgramPass.h"
#include "passes/speed/Speed.h"

namespace lathe::tflite {

constexpr RulePass kSplitDepthwise = {
    "split-depthwise", "Divides large depthwise filters to fit XNNPACK's kernels", splitDepthwise};
constexpr RulePass kFloatPasses[] = {
    kSplitDepthwise,
    {"split-transposed", "Makes transposed convolutions of plain ones", splitTransposed},
    {"stay-delegated", "Uses ops that XNNPACK takes", stayDelegated},
};
constexpr RulePass kUnstride = {"unstride-slices", "Makes strides into axes", unstrideSlices};

void buildTuner(mlir::OpPassManager &passes, bool staysFloat, bool isInt8) {
  buildWorkSaver(passes, staysFloat);
  if (staysFloat)
    for (const RulePass &pass : kFloatPasses)
      passes.addPass(pass.create());
  if (isInt8)
    passes.addPass(kSplitDepthwise.create());
  passes.addPass(kUnstride.create());
}

void registerPasses() {
  for (const RulePass &pass : kFloatPasses)
    pass.makeKnown();
  kUnstride.makeKnown();
}

} // namespace lathe::tflite
