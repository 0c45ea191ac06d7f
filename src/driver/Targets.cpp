#include "driver/Targets.h"

#include "driver/Open.h"
#include "formats/hlo/Format.h"
#include "formats/lathe/LatheText.h"
#include "formats/ncnn/Format.h"
#include "formats/tflite/Format.h"
#include "support/Names.h"

namespace lathe {

std::string ncnnWeightsPath(const ConvertOptions &options) {
  return options.ncnnWeights.empty() ? ncnn::weightsPath(options.output) : options.ncnnWeights;
}

static std::unique_ptr<Source> reopen(OutputFiles &files, const ConvertOptions &options) {
  return openModel(files.staged(options.output));
}

static std::unique_ptr<Source> reopenNcnn(OutputFiles &files, const ConvertOptions &options) {
  return ncnn::openPair(files.staged(options.output), files.staged(ncnnWeightsPath(options)));
}

static std::unique_ptr<Source> reopenLatheText(OutputFiles &files, const ConvertOptions &options) {
  return openStagedLatheText(files, options.output);
}

static std::unique_ptr<Target> createStablehlo(const ConvertOptions &options) {
  bool isBytecode = StringRef(options.output).ends_with_insensitive(".mlirbc");
  return hlo::createTarget(isBytecode ? hlo::Encoding::Bytecode : hlo::Encoding::Text);
}

ArrayRef<TargetKind> targetKinds() {
  using enum Float64Support;
  static constexpr TargetKind kKinds[] = {
      {"tflite", ".tflite",
       [](const ConvertOptions &options) { return tflite::createTarget({options.customRandom}); },
       reopen, Stores},
      {"ncnn", ".param",
       [](const ConvertOptions &options) {
         return ncnn::createTarget({.float16 = options.quantization.mode == quant::Mode::Float16,
                                    .weights = options.ncnnWeights,
                                    .allowNarrowing = options.allowNarrowing});
       },
       reopenNcnn, None},
      {"stablehlo", ".mlir", createStablehlo, reopen, Computes, true},
      {"hlo", ".hlo.pb",
       [](const ConvertOptions &) { return hlo::createTarget(hlo::Encoding::Proto); }, reopen,
       Computes, true},
      {"mlir", "", [](const ConvertOptions &) { return createLatheTextTarget(); }, reopenLatheText,
       Computes, true},
  };
  return kKinds;
}

const TargetKind &chooseTarget(const ConvertOptions &options) {
  // StableHLO's bytecode has the suffix of its text, and "bc".
  StringRef path = options.output;
  if (path.ends_with_insensitive(".mlirbc"))
    path = path.drop_back(2);
  std::vector<std::string> names;
  for (const TargetKind &kind : targetKinds()) {
    if (options.to.empty() ? !kind.suffix.empty() && path.ends_with_insensitive(kind.suffix)
                           : options.to == kind.name)
      return kind;
    names.push_back(kind.name.str());
  }
  throw UsageError(format("{0}\nnote: --to takes {1}",
                          options.to.empty()
                              ? format("the suffix of {0} names no format", quoted(options.output))
                              : format("there is no target {0}", quoted(options.to)),
                          quotedList(names)));
}

uint64_t stagedBytes(OutputFiles &files, StringRef path) {
  uint64_t bytes = 0;
  if (std::error_code error = llvm::sys::fs::file_size(files.staged(path), bytes))
    refuse("cannot write {0}: {1}", quoted(path), error.message());
  return bytes;
}

} // namespace lathe
