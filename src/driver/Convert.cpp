#include "driver/Convert.h"

#include "driver/Formats.h"
#include "driver/Mesh.h"
#include "driver/Open.h"
#include "driver/Optimize.h"
#include "driver/Quantize.h"
#include "driver/Rehearse.h"
#include "driver/Report.h"
#include "format/PortOrder.h"
#include "passes/boundary/ExternalizeState.h"
#include "support/InputFiles.h"
#include "support/Names.h"
#include "tensor/files/NumpyFile.h"
#include "verify/Verify.h"

namespace lathe {

namespace {

/// The last `state` inputs and outputs are listed apart.
llvm::json::Object describe(Function function, size_t state) {
  std::vector<Port> inputs = inputsOf(function), outputs = outputsOf(function);
  llvm::json::Object ports{{"inputs", portsJson(ArrayRef(inputs).drop_back(state))},
                           {"outputs", portsJson(ArrayRef(outputs).drop_back(state))}};
  if (state > 0)
    ports["state"] = portsJson(ArrayRef(inputs).take_back(state));
  return ports;
}

llvm::json::Object startReport(ArrayRef<Function> functions, size_t state) {
  llvm::json::Object report = describe(functions.front(), state);
  report["version"] = kReportVersion;
  llvm::json::Array signatures;
  for (Function function : functions) {
    llvm::json::Object entry = describe(function, state);
    entry["key"] = jsonText(function.getName());
    signatures.push_back(std::move(entry));
  }
  if (signatures.size() > 1)
    report["signatures"] = std::move(signatures);
  return report;
}

std::string portsSummary(ArrayRef<Function> functions, size_t state) {
  std::string text;
  for (Function function : functions) {
    std::vector<Port> inputs = inputsOf(function), outputs = outputsOf(function);
    if (functions.size() > 1)
      text += format("signature {0}\n", printable(function.getName()));
    text += portsText("input", ArrayRef(inputs).drop_back(state)) +
            portsText("output", ArrayRef(outputs).drop_back(state)) +
            portsText("state", ArrayRef(inputs).take_back(state));
  }
  return text;
}

void checkPaths(const ConvertOptions &options) {
  // InputFiles would find this too, but only after all the work.
  for (const std::string &path : {options.output, options.report})
    if (llvm::sys::fs::equivalent(path, options.model))
      throw UsageError(lathe::format("writing {0} would replace the model", quoted(path)));
}

/// Calibration may take minutes, so a path that cannot be written should show before it.
void probeOutputs(const ConvertOptions &options) {
  OutputFiles dropped;
  dropped.create(options.output);
  // The report may go into the folder of a mesh's weights, which is made later.
  if (!options.report.empty() && options.weights.empty())
    dropped.create(options.report);
}

void describeAssumptions(mlir::ModuleOp program, llvm::json::Object &report,
                         std::vector<std::string> &lines) {
  llvm::json::Array assumptions;
  for (const std::string &assumption : assumptionsOf(program)) {
    assumptions.push_back(jsonText(assumption));
    lines.push_back("assumes: " + printable(assumption));
  }
  report["assumptions"] = std::move(assumptions);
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
         (!options.verify || options.verify->inputs.empty());
}

/// `leftOut` gets the source's other signatures, unless the user has chosen.
Program readChosen(ConvertOptions options, const Target &target, mlir::MLIRContext *context,
                   std::vector<std::string> &leftOut) {
  std::unique_ptr<Source> source = openModel(options.model);
  Selection &selection = options.selection;
  if (selection.signatures.empty() && isRoundTrip(options, *source, target))
    selection.signatures = source->signatures();
  if (selection.signatures.empty() && options.allSignatures)
    selection.signatures = distinctSignatures(*source, selection);
  if (options.tensorFlowOrder)
    llvm::sort(selection.signatures);
  Program program = readProgram(*source, options, context);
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
  lossy.refuseIfAny("exact form without float64");
}

/// Takes a program that was just read into `files`, and returns the summary.
std::string convertProgram(Program &program, const ConvertOptions &options, Target &target,
                           Quantization &quantization, OutputFiles &files) {
  Program original = options.verify ? program->clone() : nullptr;
  std::optional<Partitioned> partitioned = partitionIfAsked(*program, options, options.optimize);
  optimizeFor(target, *program, options);
  bool isQuantized = quantization.apply(program);
  if (isQuantized && options.verify) {
    quantization.verifyOptimizer(*original);
    original = program->clone();
  }
  std::vector<NamedTensor> state;
  if (!target.keepsState())
    state = externalizeState(*program);
  target.legalize(*program).refuseIfAny(target.name() + " form");
  if (partitioned)
    state = partitioned->state;

  SmallVector<Function> functions(program->getOps<Function>());
  llvm::json::Object report =
      partitioned ? partitioned->report() : startReport(functions, state.size());
  std::string ports = partitioned ? partitioned->summary() : portsSummary(functions, state.size());
  std::vector<std::string> lines = target.write(*program, options.output, files, report);
  if (!state.empty()) {
    std::string path = fileBeside(options.output, ".state.npz");
    writeNpz(state, files.create(path));
    lines.push_back("initial state in " + printable(path));
  }
  if (partitioned && !partitioned->plan.weights.empty())
    lines.push_back(partitioned->writeWeights(options, files, report));
  quantization.describe(files, report, lines);
  describeAssumptions(*program, report, lines);
  if (!options.report.empty() && !quantization.writesPage())
    files.create(options.report) << jsonFile(std::move(report));

  uint64_t bytes = stagedBytes(files, options.output);
  std::string summary = format("wrote {0}: {1}, {2}, {3}B\n{4}", printable(options.output),
                               target.name(), lines.front(), roundedCount(bytes), ports);
  for (const std::string &line : llvm::drop_begin(lines))
    summary += format("  {0}\n", line);
  if (!options.verify)
    return summary;
  Written written = {*program, state, "for the mesh", partitioned ? &partitioned->plan : nullptr,
                     quantization.examples};
  if (!isQuantized)
    written.optimize = optimizerOf(target, options);
  Program reread;
  if (!partitioned) {
    std::unique_ptr<Source> source = target.reopen(files);
    reread = readBack(*(source ? std::move(source) : openModel(files.staged(options.output))),
                      *original);
    written.program = *reread;
    written.format = target.name();
  }
  return summary + verify(*original, written, *options.verify);
}

} // namespace

std::optional<Forecast> rehearse(Program &program, const TargetKind &kind) {
  ConvertOptions options;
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

std::string convert(const ConvertOptions &options) {
  std::unique_ptr<Target> target = createTarget(options);
  checkPaths(options);
  InputFiles inputFiles;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Quantization quantization(options, *target);
  probeOutputs(options);
  std::vector<std::string> leftOut;
  Program program = readChosen(options, *target, &context, leftOut);
  OutputFiles files;
  std::string summary = convertProgram(program, options, *target, quantization, files);
  if (!leftOut.empty())
    summary += format("  without the signatures {0}; see --signature and --all-signatures\n",
                      quotedList(leftOut));
  files.commit();
  return summary;
}

} // namespace lathe
