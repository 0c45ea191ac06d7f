#include "driver/Quantize.h"

#include "driver/Optimize.h"
#include "driver/Report.h"
#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "support/Names.h"
#include "verify/Verify.h"
#include "llvm/Support/Path.h"

namespace lathe {
namespace {

/// `real` as the levels that `input` takes, if it is quantized.
Tensor asLevels(Val input, const Tensor &real) {
  if (input.dtype() == real.dtype())
    return real;
  std::optional<quant::Grid> grid =
      input.use_empty() ? std::nullopt : quant::Grid::of(*input.user_begin());
  Tensor levels = Tensor::zeros(DType::F64, real.shape());
  if (grid)
    for (auto [level, x] : llvm::zip(levels.values<double>(), real.toVector<double>()))
      level = std::round(x / grid->scale) + static_cast<double>(grid->zeroPoint);
  return levels.cast(input.dtype());
}

/// Keeps the summary to a screen.
void addFirst(size_t count, ArrayRef<std::string> all, StringRef rest,
              std::vector<std::string> &lines) {
  llvm::append_range(lines, all.take_front(count));
  if (all.size() > count)
    lines.push_back(format("{0} more {1}; --report lists them", all.size() - count, rest));
}

void reportErrors(llvm::json::Array &outputs, ArrayRef<std::pair<std::string, double>> errors) {
  for (auto [entry, error] : llvm::zip(outputs, llvm::make_second_range(errors)))
    (*entry.getAsObject())["error"] = std::isfinite(error) ? llvm::json::Value(error) : nullptr;
}

} // namespace

Quantization::Quantization(const ConvertOptions &options, const Target &target)
    : options(options), target(target), wanted(options.quantization) {
  wanted.measuresLayers = StringRef(options.report).ends_with_insensitive(".html");
  quant::check(wanted);
}

bool Quantization::apply(Program &program) {
  if (wanted.followsTraining && contains<QuantizeOp>(*program))
    wanted.mode = quant::Mode::Int8;
  bool hasIntegers = wanted.mode && quant::hasIntegerActivations(*wanted.mode);
  bool receivesIntegers = !hasIntegers && wanted.inputType() != quant::Io::Float;
  if (!wanted.mode && !receivesIntegers)
    return false;
  if (options.verify)
    optimized = program->clone();
  if (hasIntegers)
    quant::simplifyFakeQuantization(*program);
  if (wanted.mode) {
    quant::Options inner = wanted;
    inner.inputIo = receivesIntegers ? quant::Io::Float : wanted.inputType();
    std::optional<quant::Outcome> found = target.quantize(*program, inner);
    if (!found) {
      wanted.mode.reset();
      return false;
    }
    outcome = std::move(*found);
    program = std::move(outcome.program);
  }
  if (receivesIntegers)
    quant::receiveIntegers(*program, wanted);
  examples = outcome.examples;
  for (auto [function, inputs] : llvm::zip(program->getOps<Function>(), examples))
    for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
      input = asLevels(argument, input);
  return true;
}

void Quantization::verifyOptimizer(mlir::ModuleOp original) const {
  VerifyOptions checks = options.verify.value_or(VerifyOptions());
  // The given inputs are then levels, which the float model does not take.
  if (wanted.inputType() != quant::Io::Float)
    checks.inputs.clear();
  verify(original,
         {.program = *optimized,
          .format = "the float model",
          .examples = outcome.examples,
          .optimize = optimizerOf(target, options)},
         checks);
}

void Quantization::describe(OutputFiles &files, llvm::json::Object &report,
                            std::vector<std::string> &lines) {
  if (!wanted.mode)
    return;
  if (quant::hasIntegerActivations(*wanted.mode)) {
    Unsupported floats = target.findFloatOperators(files);
    floats.notes.push_back(
        format("without {0}, such operations stay in float",
               wanted.io == quant::Io::Float ? "the demand for integers only" : "--io"));
    if (wanted.forbidsFloat())
      floats.refuseIfAny(wanted.mode == quant::Mode::Int8 ? "int8 form" : "int16 form");
    std::set<std::string> kinds;
    for (const Unsupported::Entry &entry : floats.entries)
      kinds.insert(entry.kind);
    if (!floats.empty())
      lines.push_back(
          format("in float: {0} ({1})", floats.entries.size(), llvm::join(kinds, ", ")));
  }
  llvm::json::Array kept;
  std::vector<std::string> keptLines;
  for (const quant::LayerCost &layer : outcome.layers)
    if (layer.staysFloat) {
      keptLines.push_back(format("kept in float: {0} {1}", layer.kind, quoted(layer.name)));
      kept.push_back(jsonText(layer.name));
    }
  addFirst(12, keptLines, "are kept in float", lines);
  if (wanted.maxError || !kept.empty())
    report["kept_in_float"] = std::move(kept);

  for (const auto &[name, error] : outcome.errors)
    lines.push_back(format("error   {0}  {1}", printable(name), quant::errorText(error)));
  ArrayRef<std::pair<std::string, double>> errors = outcome.errors;
  reportErrors(*report.getArray("outputs"), errors);
  if (llvm::json::Array *signatures = report.getArray("signatures"))
    for (llvm::json::Value &signature : *signatures) {
      llvm::json::Array &outputs = *signature.getAsObject()->getArray("outputs");
      reportErrors(outputs, errors);
      errors = errors.drop_front(std::min(errors.size(), outputs.size()));
    }
  addFirst(4,
           llvm::map_to_vector(outcome.warnings,
                               [](const std::string &text) { return "warning: " + text; }),
           "warnings", lines);
  if (!outcome.warnings.empty())
    report["warnings"] = llvm::json::Array(llvm::map_range(outcome.warnings, jsonText));
  if (!writesPage())
    return;
  uint64_t bytes = stagedBytes(files, target.weightsPath());
  files.create(options.report) << quant::reportPage(
      outcome, wanted, llvm::sys::path::filename(options.output), bytes);
  lines.push_back("charts in " + printable(options.report));
}

} // namespace lathe
