#include "driver/Call.h"
#include "driver/Choices.h"
#include "driver/Formats.h"
#include "driver/Mesh.h"
#include "driver/Normalize.h"
#include "driver/Open.h"
#include "driver/Optimize.h"
#include "driver/OtherOutputs.h"
#include "driver/Quantize.h"
#include "driver/Rehearse.h"
#include "driver/Streaming.h"
#include "driver/Tools.h"
#include "driver/page/Page.h"
#include "format/Devices.h"
#include "format/Outputs.h"
#include "format/PortOrder.h"
#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "passes/boundary/ChannelsLast.h"
#include "passes/boundary/ExternalizeState.h"
#include "passes/boundary/PaddedOutputs.h"
#include "samples/Images.h"
#include "support/Names.h"
#include "tensor/files/NumpyFile.h"
#include "verify/Inputs.h"
#include "verify/Verify.h"
#include "llvm/Support/BuryPointer.h"

namespace lathe {

namespace {

void checkVerification(const ConvertOptions &options, const Target &target) {
  if (!options.verify)
    return;
  if (!(options.verify->tolerance >= 0))
    throw UsageError("--tolerance takes a number that is not below 0");
  if (options.verify->runtime && (!options.mesh.empty() || target.weightsPath() != options.output))
    throw UsageError("a real runtime can verify only a model that is one file, for one device");
}

void checkPaths(const ConvertOptions &options) {
  // The job would find this too, but only after all the work.
  for (const std::string &path : {options.output, options.report, options.page})
    if (llvm::sys::fs::equivalent(path, options.model))
      throw UsageError(lathe::format("writing {0} would replace the model", quoted(path)));
}

/// Calibration may take minutes, so a path that cannot be written should show before it.
void probeOutputs(const ConvertOptions &options) {
  OutputFiles dropped;
  dropped.create(options.output);
  // A report may go into the folder of a mesh's weights, which is made later.
  for (const std::string &path : {options.report, options.page})
    if (!path.empty() && options.weights.empty())
      dropped.create(path);
}

/// Empty where the default choice is all there is.
std::vector<std::string> distinctSignatures(const Source &source, const Selection &selection) {
  std::vector<std::string> keys = source.signatures();
  // A source lists those of the graph that serves, and Keras exports one function under two keys.
  bool serves = llvm::all_of(selection.tags, [](StringRef tag) { return tag == "serve"; });
  if (!serves || keys.size() == 1 ||
      llvm::equal(keys, ArrayRef<StringRef>{"serve", kDefaultSignature}))
    keys.clear();
  return keys;
}

/// A file that is only written anew keeps all its signatures. Any option that names a port
/// or gives it values is meant for the default one.
bool isRoundTrip(const ConvertOptions &options, const Source &source, const Target &target) {
  const Selection &chosen = options.selection;
  return target.rewrites(source) && chosen.inputs.empty() && chosen.outputs.empty() &&
         chosen.state.empty() && options.constants.empty() && !options.quantization.hasSamples() &&
         (!options.verify || !isGiven(options.verify->inputs));
}

/// `leftOut` gets the source's other signatures, unless the user has chosen.
Program readChosen(ConvertOptions options, const Target &target, mlir::MLIRContext *context,
                   std::vector<std::string> &leftOut, page::Page *page) {
  std::unique_ptr<Source> source = openModel(options);
  Selection &selection = options.selection;
  if (selection.signatures.empty() &&
      (!options.models.empty() || isRoundTrip(options, *source, target)))
    selection.signatures = source->signatures();
  if (selection.signatures.empty() && options.allSignatures)
    selection.signatures = distinctSignatures(*source, selection);
  if (options.tensorFlowOrder)
    llvm::sort(selection.signatures);
  Program program = readProgram(*source, options, context);
  if (page)
    page->takeSource(*source, *program);
  if (options.channelsLast)
    llvm::for_each(program->getOps<Function>(), moveChannelsLast);
  if (options.tensorFlowOrder)
    orderPortsAsTensorFlow(*program, selection);
  if (selection.signatures.empty() && selection.outputs.empty())
    llvm::copy_if(distinctSignatures(*source, selection), std::back_inserter(leftOut),
                  [](StringRef key) { return key != kDefaultSignature; });
  return program;
}

void optimizeFor(const Target &target, mlir::ModuleOp program, const ConvertOptions &options) {
  // The optimizer may turn a quotient into a product, which is no longer a ratio of integers.
  if (target.float64() == Float64Support::Stores)
    replaceFloat64ByIntegers(program);
  optimize(program, target, options);
  if (target.float64() == Float64Support::Computes || options.allowNarrowing)
    return;
  Unsupported lossy = findLossyFloat64(program, target.float64());
  lossy.notes.emplace_back("to compute in float32 all the same, pass --allow-narrowing");
  offerOtherOutputs(lossy, program, options);
  lossy.refuseIfAny("exact form without float64");
}

StagedModel stagedModel(const ConvertOptions &options, const Report &report, OutputFiles &files) {
  StagedModel model = {report.format, wordFor(kDevices, options.device).str(), toJson(report),
                       files.allStaged()};
  std::ranges::partition(model.files,
                         [&](const auto &file) { return file.first == options.output; });
  return model;
}

/// Takes a program that was just read into `files`.
Report convertProgram(Program &program, const ConvertOptions &options, Target &target,
                      Quantization &quantization, OutputFiles &files, page::Page *page = nullptr) {
  std::optional<Streaming> streaming;
  if (options.stream)
    streaming.emplace(options, target);
  else
    target.adaptPorts(*program);
  if (page)
    page->takeReference(*program);
  Program original = options.verify ? program->clone() : nullptr;
  std::optional<Partitioned> partitioned = partitionIfAsked(*program, options, options.optimize);
  if (streaming)
    streaming->prepare(*program);
  else
    optimizeFor(target, *program, options);
  bool isQuantized = quantization.apply(program);
  if (isQuantized && options.verify)
    quantization.verifyOptimizer(*original);
  if (streaming) {
    streaming->apply(*program, original.get(), quantization.examples);
    target.adaptPorts(*program);
  }
  // The written file is compared with what quantizing and streaming have made of the model.
  if ((isQuantized || streaming) && options.verify)
    original = program->clone();
  if (streaming)
    optimizeFor(target, *program, options);
  std::vector<NamedTensor> state;
  if (!target.keepsState())
    state = externalizeState(*program);
  std::string onDevice =
      options.device == DeviceKind::Cpu ? "" : " for " + wordFor(kDevices, options.device).str();
  Unsupported unsupported = target.legalize(*program);
  offerOtherOutputs(unsupported, *program, options, state.size());
  unsupported.refuseIfAny(target.name() + " form" + onDevice);
  if (partitioned)
    state = partitioned->state;

  Report report{.path = options.output, .format = target.name()};
  for (Function function : program->getOps<Function>())
    report.signatures.push_back(partitioned ? partitioned->signature(function.getName())
                                            : describe(function, state.size()));
  target.write(*program, options.output, files, report);
  report.bytes = stagedBytes(files, options.output);
  if (!state.empty()) {
    report.statePath = fileBeside(options.output, ".state.npz");
    writeNpz(state, files.create(report.statePath));
  }
  if (partitioned)
    report.mesh = partitioned->describe();
  if (partitioned && !partitioned->plan.weights.empty())
    report.meshWeightsPath = partitioned->writeWeights(options.weights, files);
  describeImages(options, target, report);
  quantization.describe(files, report);
  if (streaming)
    streaming->describe(report);
  llvm::append_range(report.assumptions, assumptionsOf(*program));
  report.jsonPath = options.report;
  report.pagePath = options.page;
  if (!options.report.empty())
    files.create(options.report) << toJson(report);
  if (page)
    page->write(report, state, quantization, files);
  if (!options.verify)
    return report;

  padOutputsLike(*original, *program);
  Written written = {*program, state, partitioned ? "for the mesh" : target.name(),
                     partitioned ? &partitioned->plan : nullptr, quantization.examples};
  if (!isQuantized)
    written.optimize = optimizerOf(target, options);
  Program reread;
  if (options.verify->runtime) {
    written.path = target.loadablePath(files);
  } else if (!partitioned) {
    reread = readBack(target, files, *original);
    written.program = *reread;
  }
  if (options.verify->findRuntime && !options.verify->runtime && !options.customRandom) {
    written.runtime = options.verify->findRuntime(stagedModel(options, report, files));
    written.roundsApart = options.quantization.mode || contains<QuantizeOp>(*original) ||
                          contains<DequantizeOp>(*original);
  }
  VerifyOptions checks = *options.verify;
  if (streaming)
    checks.inputs = {};
  std::vector<Comparison> comparisons = verify(*original, written, checks);
  if (!streaming)
    report.comparisons = std::move(comparisons);
  return report;
}

} // namespace

std::optional<Forecast> rehearse(Program &program, const TargetKind &kind, DeviceKind device) {
  ConvertOptions options;
  options.device = device;
  options.output = "model" + kind.suffixes[0].str();
  std::unique_ptr<Target> target = kind.create(options);
  Quantization none(options, *target);
  OutputFiles files(/*isRehearsal=*/true);
  try {
    convertProgram(program, options, *target, none, files);
  } catch (const OutputFiles::Rehearsed &) {
    return target->forecast(*program);
  }
  return std::nullopt;
}

static bool leavesMemory = false;

void leaveMemoryToTheSystem() { leavesMemory = true; }

Report convert(const ConvertOptions &given) {
  ConvertOptions options = given;
  samples::checkNormalization(options.normalize);
  Report report;
  ModelOptions common = options;
  if (isMicrocontroller(options.device))
    common.memory.reset();
  asJob(common, [&] {
    std::unique_ptr<Target> target = createTarget(options);
    checkVerification(options, *target);
    checkPaths(options);
    if (options.channelsLast && !options.mesh.empty())
      throw UsageError("--channels-last would move the axes that a mesh's layouts name");
    auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
    Quantization quantization(options, *target);
    probeOutputs(options);
    std::vector<std::string> leftOut;
    auto page = options.page.empty() ? nullptr : std::make_unique<page::Page>(options, *target);
    Program program = readChosen(options, *target, context.get(), leftOut, page.get());
    shareNormalization(options, *target, *program);
    quantization.normalizeImages(options.quantization.calibration.normalize);
    OutputFiles files;
    report = convertProgram(program, options, *target, quantization, files, page.get());
    report.otherSignatures = std::move(leftOut);
    files.commit();
    if (leavesMemory) {
      llvm::BuryPointer(program.release().getOperation());
      llvm::BuryPointer(std::move(context));
    }
  });
  return report;
}

} // namespace lathe
