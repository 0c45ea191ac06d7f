#include "driver/Targets.h"

#include "driver/LatheText.h"
#include "driver/Open.h"
#include "hlo/Format.h"
#include "ncnn/Format.h"
#include "passes/ExternalizeState.h"
#include "support/Names.h"
#include "tflite/Format.h"

namespace lathe {

static std::unique_ptr<Source> reopen(OutputFiles &files, StringRef path) {
  return openModel(files.staged(path));
}

static std::unique_ptr<Source> reopenNcnn(OutputFiles &files, StringRef path) {
  return ncnn::openPair(files.staged(path), files.staged(ncnn::weightsPath(path)));
}

static std::unique_ptr<Target> createStablehlo(const ConvertOptions &options) {
  bool isBytecode = StringRef(options.output).ends_with_insensitive(".mlirbc");
  return hlo::createTarget(isBytecode ? hlo::Encoding::Bytecode : hlo::Encoding::Text);
}

ArrayRef<TargetKind> targetKinds() {
  static constexpr TargetKind kKinds[] = {
      {"tflite", ".tflite",
       [](const ConvertOptions &options) { return tflite::createTarget({options.customRandom}); },
       reopen},
      {"ncnn", ".param",
       [](const ConvertOptions &options) {
         return ncnn::createTarget({.float16 = options.quantization.mode == quant::Mode::Float16,
                                    .weights = options.ncnnWeights});
       },
       reopenNcnn},
      {"stablehlo", ".mlir", createStablehlo, reopen, true},
      {"hlo", ".hlo.pb",
       [](const ConvertOptions &) { return hlo::createTarget(hlo::Encoding::Proto); }, reopen,
       true},
      {"mlir", "", [](const ConvertOptions &) { return createLatheTextTarget(); },
       openStagedLatheText, true},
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

std::vector<NamedTensor> prepareFor(Target &target, mlir::ModuleOp program) {
  std::vector<NamedTensor> state;
  if (!target.keepsState())
    state = externalizeState(program);
  target.legalize(program).refuseIfAny(target.name() + " form");
  return state;
}

uint64_t stagedBytes(OutputFiles &files, StringRef path) {
  uint64_t bytes = 0;
  if (std::error_code error = llvm::sys::fs::file_size(files.staged(path), bytes))
    refuse("cannot write {0}: {1}", quoted(path), error.message());
  return bytes;
}

} // namespace lathe
