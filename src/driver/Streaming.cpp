#include "driver/Streaming.h"

#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "passes/Passes.h"
#include "support/Names.h"
#include "verify/Inputs.h"
#include "verify/Streamed.h"

namespace lathe {

static void optimizeWhole(mlir::ModuleOp program) {
  expandComposites(program);
  mlir::PassManager passes(program->getName(), mlir::PassManager::Nesting::Implicit);
  passes.enableVerifier(false);
  buildOptimizerBeforeStreaming(passes);
  refuseOnFailure(program.getContext(), [&] { return passes.run(program); });
}

Streaming::Streaming(const ConvertOptions &options, const Target &target)
    : options(options), style(target.streamStyle()) {
  stream::check(*options.stream, style);
  if (!options.mesh.empty() || !options.normalize.empty())
    throw UsageError("--stream does not go with --mesh or --normalize");
}

void Streaming::fixSizes(mlir::ModuleOp program) const {
  Function function = *program.getOps<Function>().begin();
  bool isStatic = llvm::all_of(function.getArguments(), [](Val x) { return x.isStatic(); });
  stream::fixSizes(program, *options.stream);
  if (!isStatic)
    optimizeWhole(program);
}

void Streaming::prepare(mlir::ModuleOp program) {
  // Samples may be shorter than the room.
  if (!options.quantization.hasSamples())
    stream::fixSizes(program, *options.stream);
  optimizeWhole(program);
  const quant::Options &wanted = options.quantization;
  if (wanted.mode && (options.verify || quant::hasIntegerActivations(*wanted.mode)))
    floats = program.clone();
}

void Streaming::apply(mlir::ModuleOp program, mlir::ModuleOp original,
                      std::vector<Tensors> &examples) {
  fixSizes(program);
  std::vector<Port> ports = inputsOf(*program.getOps<Function>().begin());
  if (floats) {
    fixSizes(*floats);
    stream::derive(*floats, *options.stream, style);
  }
  bool isProved = floats && quant::hasIntegerActivations(*options.quantization.mode);
  outcome = stream::derive(program, *options.stream, style, isProved);
  if (!original)
    return;
  stream::fixSizes(original, *options.stream);
  expandComposites(original);
  VerifyOptions checks = *options.verify;
  Tensors inputs =
      isGiven(checks.inputs) ? readInputs(checks.inputs, ports) : seededInputs(ports, 1, 1);
  examples = firstRows(inputs, program, outcome);
  if (options.quantization.inputType() != quant::Io::Float)
    checks.inputs = {};
  // Two right programs round a tie between levels differently, so this compares them in float.
  comparisons = verifyStream(original, floats ? *floats : program, outcome, checks);
}

void Streaming::describe(Report &report) const {
  report.room = outcome.room;
  report.notes.push_back(outcome.room ? format("a sequence may have {0} rows; past that, floats "
                                               "are NaN and integers their extreme",
                                               *outcome.room)
                                      : "a sequence may have any length");
  for (auto [port, along] : llvm::zip(report.signatures.front().outputs, outcome.outputs))
    if (!along)
      report.notes.push_back(format("{0} has no rows, and is the source's once {1} are fed",
                                    printable(port.name), outcome.length));
  report.comparisons = comparisons;
}

} // namespace lathe
