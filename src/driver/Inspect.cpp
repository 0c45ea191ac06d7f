#include "driver/Convert.h"
#include "driver/Formats.h"
#include "driver/Mesh.h"
#include "driver/Open.h"
#include "driver/Rehearse.h"
#include "driver/Report.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "ir/dialect/Ops.h"
#include "passes/Passes.h"
#include "support/Names.h"

namespace lathe {

namespace {

/// What is known of one signature. The figures are those of the optimized program.
struct Survey {
  std::string key;
  /// Why it cannot be read, in which case nothing else is known.
  std::string refusal;
  std::vector<Port> inputs, outputs, state;
  std::map<std::string, int64_t> ops;
  int64_t weights = 0, weightBytes = 0;
  double flops = 0;
  /// For each target, why it refuses, or nothing.
  std::vector<std::pair<StringRef, std::string>> targets;
  std::vector<Forecast> forecasts;
};

void countOps(Function function, Survey &survey) {
  function.walk([&](mlir::Operation *op) {
    if (auto fixed = dyn_cast<ConstantOp>(op)) {
      Tensor tensor = toTensor(fixed.getValue());
      survey.weights += tensor.size();
      survey.weightBytes += tensor.byteSize();
    } else if (isa<LatheDialect>(op->getDialect()) && !isa<YieldOp>(op)) {
      ++survey.ops[kindOf(op)];
      survey.flops += 2 * multiplicationsOf(op);
    }
  });
}

std::string refusalOf(function_ref<void()> attempt) {
  try {
    attempt();
    return "";
  } catch (const Refusal &refusal) {
    return refusal.what();
  }
}

Survey survey(Source &source, ModelOptions options, const std::string &key) {
  Survey found = {key};
  options.selection.signatures = {key};
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Program program, unoptimized;
  found.refusal = refusalOf([&] {
    program = readProgram(source, options, &context);
    unoptimized = program->clone();
    expandComposites(*program);
    mlir::PassManager passes((*program)->getName(), mlir::PassManager::Nesting::Implicit);
    passes.enableVerifier(false);
    buildOptimizer(passes);
    refuseOnFailure(&context, [&] { return passes.run(*program); });
  });
  if (!found.refusal.empty())
    return found;

  // Symbols live in the context, and the survey outlives it.
  auto plain = [](std::vector<Port> ports) {
    for (Port &port : ports)
      port.spec = Spec::of(port.spec.dtype, port.spec.sizes());
    return ports;
  };
  Function function = *program->getOps<Function>().begin();
  found.inputs = plain(inputsOf(function));
  found.outputs = plain(outputsOf(function));
  for (VariableOp variable : program->getOps<VariableOp>())
    found.state.push_back({variable.getSymName().str(), Spec::of(variable.getType())});
  countOps(function, found);
  for (const TargetKind &kind : targetKinds()) {
    std::string refusal = refusalOf([&] {
      Program written = unoptimized->clone();
      if (std::optional<Forecast> forecast = rehearse(written, kind))
        found.forecasts.push_back(std::move(*forecast));
    });
    found.targets.emplace_back(kind.name, refusal);
  }
  return found;
}

llvm::json::Value toJson(const Survey &survey) {
  if (!survey.refusal.empty())
    return llvm::json::Object{{"key", jsonText(survey.key)}, {"refusal", jsonText(survey.refusal)}};
  llvm::json::Object ops, refusals;
  for (const auto &[kind, count] : survey.ops)
    ops[llvm::json::isUTF8(kind) ? kind : llvm::json::fixUTF8(kind)] = count;
  for (const auto &[name, refusal] : survey.targets)
    refusals[name] = refusal.empty() ? nullptr : jsonText(refusal);
  llvm::json::Object json{{"key", jsonText(survey.key)},
                          {"inputs", portsJson(survey.inputs)},
                          {"outputs", portsJson(survey.outputs)},
                          {"state", portsJson(survey.state)},
                          {"ops", std::move(ops)},
                          {"weights", survey.weights},
                          {"weight_bytes", survey.weightBytes},
                          {"flops", survey.flops},
                          {"refusals", std::move(refusals)},
                          {"litert", nullptr}};
  for (const Forecast &forecast : survey.forecasts)
    json[forecast.key] = forecast.json;
  return json;
}

std::string indented(StringRef text) { return llvm::join(llvm::split(text, '\n'), "\n    "); }

std::string toText(const Survey &survey) {
  std::string text = format("signature {0}\n", printable(survey.key));
  if (!survey.refusal.empty())
    return text + format("  cannot be read: {0}\n", indented(survey.refusal));
  std::vector<std::pair<std::string, int64_t>> ops(survey.ops.begin(), survey.ops.end());
  llvm::sort(ops, [](const auto &a, const auto &b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  auto counts = llvm::map_to_vector(
      ops, [](const auto &op) { return format("{0} {1}", op.second, printable(op.first)); });
  text += portsText("input", survey.inputs) + portsText("output", survey.outputs) +
          portsText("state", survey.state);
  text += format("  ops     {0}\n  weights {1}B\n  work    {2}FLOP\n", llvm::join(counts, ", "),
                 roundedCount(survey.weightBytes), roundedCount(survey.flops));
  for (const auto &[name, refusal] : survey.targets)
    text += format("  to {0}: {1}\n", name, refusal.empty() ? "converts" : indented(refusal));
  for (const Forecast &forecast : survey.forecasts)
    text += forecast.text;
  return text;
}

} // namespace

std::string inspect(const ModelOptions &options, bool asJson) {
  std::unique_ptr<Source> source = openModel(options.model);
  if (!options.mesh.empty()) {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Partitioned partitioned = *partitionIfAsked(*readProgram(*source, options, &context), options);
    return asJson ? jsonFile(partitioned.listingJson()) : partitioned.listing();
  }
  const Selection &selection = options.selection;
  std::vector<std::string> keys =
      selection.signatures.empty() ? source->signatures() : selection.signatures;
  if (keys.empty())
    keys.push_back(kDefaultSignature.str());
  std::vector<Survey> surveys;
  for (const std::string &key : keys)
    surveys.push_back(survey(*source, options, key));
  LATHE_REQUIRE(llvm::any_of(surveys, [](const Survey &one) { return one.refusal.empty(); }), "{0}",
                surveys.front().refusal);

  if (asJson)
    return jsonFile(llvm::json::Object{
        {"version", kReportVersion},
        {"kind", source->kind()},
        {"signatures", llvm::json::Array(llvm::map_to_vector(surveys, toJson))}});
  return format("{0}: {1}\n{2}", printable(options.model), source->kind(),
                llvm::join(llvm::map_to_vector(surveys, toText), ""));
}

} // namespace lathe
