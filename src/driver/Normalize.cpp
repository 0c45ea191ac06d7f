#include "driver/Normalize.h"

#include "samples/Sources.h"

namespace lathe {

static auto *filesToVerifyWith(auto &options) {
  return options.verify ? std::get_if<SampleFiles>(&options.verify->inputs) : nullptr;
}

bool hasImageSamples(const ConvertOptions &options) {
  const SampleFiles *checks = filesToVerifyWith(options);
  return samples::hasImages(options.quantization.calibration) ||
         (checks && samples::hasImages(*checks));
}

void shareNormalization(ConvertOptions &options, const Target &target, mlir::ModuleOp program) {
  if (options.normalize.empty())
    return;
  bool isDescribed = target.describesImage(program);
  std::vector<double> scaling =
      isDescribed && target.takesPixels() ? std::vector<double>{0, 1} : options.normalize;
  options.quantization.calibration.normalize = scaling;
  if (SampleFiles *checks = filesToVerifyWith(options))
    checks->normalize = scaling;
  if (!isDescribed && hasImageSamples(options))
    options.normalize.clear();
}

} // namespace lathe
