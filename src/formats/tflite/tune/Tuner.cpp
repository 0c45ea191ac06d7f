#include "formats/tflite/Speed.h"
#include "formats/tflite/tune/Rules.h"
#include "passes/ProgramPass.h"
#include "passes/speed/Speed.h"

namespace lathe::tflite {

constexpr RulePass kSplitDepthwise = {
    "split-depthwise", "Divides large depthwise filters to fit XNNPACK's kernels", splitDepthwise};
constexpr RulePass kSplitTransposed = {
    "split-transposed", "Makes transposed convolutions of plain ones", splitTransposed};
constexpr RulePass kFoldStrides = {"fold-strides", "Makes the pixels within a stride into channels",
                                   foldStrides};
constexpr RulePass kIntegerPasses[] = {kSplitDepthwise, kSplitTransposed, kFoldStrides};
constexpr RulePass kFloatPasses[] = {
    kSplitDepthwise,
    kSplitTransposed,
    {"stay-delegated", "Uses ops that XNNPACK takes", stayDelegated},
};
constexpr RulePass kUnstride = {"unstride-slices", "Makes strides into axes", unstrideSlices};

void buildTuner(mlir::OpPassManager &passes, bool staysFloat, bool isInt8) {
  buildWorkSaver(passes, staysFloat, /*reordersAnyway=*/isInt8);
  if (staysFloat)
    for (const RulePass &pass : kFloatPasses)
      passes.addPass(pass.create());
  if (isInt8)
    for (const RulePass &pass : kIntegerPasses)
      passes.addPass(pass.create());
  passes.addPass(kUnstride.create());
}

void registerPasses() {
  for (const RulePass &pass : kFloatPasses)
    pass.makeKnown();
  kFoldStrides.makeKnown();
  kUnstride.makeKnown();
}

} // namespace lathe::tflite
