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

void requireImagesToNormalize(const Inputs &inputs) {
  if (auto *files = std::get_if<SampleFiles>(&inputs);
      files && !files->normalize.empty() && !samples::hasImages(*files))
    throw UsageError("--normalize scales PNG and JPEG images, and --inputs gives none");
}

void shareNormalization(ConvertOptions &options, const Target &target, mlir::ModuleOp program) {
  if (options.normalize.empty())
    return;
  std::vector<double> scaling = options.normalize;
  // Images cannot do without the option, so there it is no wish for another input. Labels are for
  // MediaPipe, which needs pixels, and so does whoever feeds bytes.
  bool wantsPixels =
      !options.labels.empty() || options.quantization.inputType() == quant::Io::Uint8;
  bool isDescribed = target.describesImage(program) && (wantsPixels || !target.takesPixels());
  if (!isDescribed && hasImageSamples(options))
    options.normalize.clear();
  if (target.takesPixels())
    scaling = {0, 1};
  options.quantization.calibration.normalize = scaling;
  if (SampleFiles *checks = filesToVerifyWith(options))
    checks->normalize = scaling;
}

void describeImages(const ConvertOptions &options, const Target &target, Report &report) {
  ArrayRef<double> scaling = options.quantization.calibration.normalize;
  if (scaling.empty() || target.takesPixels())
    return;
  auto listText = [](ArrayRef<double> values) {
    auto numberText = [](double x) { return format("{0}", llvm::format("%g", x)); };
    std::string text = llvm::join(llvm::map_to_vector(values, numberText), ",");
    return values.size() > 1 ? "[" + text + "]" : text;
  };
  size_t means = scaling.size() / 2;
  report.notes.push_back(
      format("takes an image as the source does: (pixel - {0}) / {1}{2}",
             listText(scaling.take_front(means)), listText(scaling.take_back(means)),
             options.quantization.inputType() == quant::Io::Float ? "" : ", then quantized"));
}

} // namespace lathe
