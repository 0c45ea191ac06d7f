#include "driver/Call.h"
#include "driver/Formats.h"
#include "driver/Mesh.h"
#include "driver/Open.h"
#include "driver/Rehearse.h"
#include "format/CutOffer.h"
#include "format/Devices.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "ir/dialect/Ops.h"
#include "passes/Passes.h"

namespace lathe {

namespace {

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

/// Keeps what `step` refuses in `found`, and returns it too.
std::exception_ptr attempt(auto &found, function_ref<void()> step) {
  try {
    step();
    return nullptr;
  } catch (const Refusal &refusal) {
    found.refusal = refusal.what();
    if (auto *unsupported = dynamic_cast<const UnsupportedOps *>(&refusal))
      found.unsupported = unsupported->ops;
    return std::current_exception();
  }
}

Survey survey(Source &source, ModelOptions options, const std::string &key,
              std::vector<std::exception_ptr> &refusals) {
  Survey found = {{key}};
  options.selection.signatures = {key};
  found.fileOps = outlineIfAny(source, options.selection).countKinds();
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Program program, unoptimized;
  std::optional<CutOffer> offer;
  refusals.push_back(attempt(found, [&] {
    try {
      program = readProgram(source, options, &context);
    } catch (const CutOffer &refusal) {
      offer = refusal;
      throw;
    }
    unoptimized = program->clone();
    expandComposites(*program);
    mlir::PassManager passes((*program)->getName(), mlir::PassManager::Nesting::Implicit);
    passes.enableVerifier(false);
    buildOptimizer(passes);
    refuseOnFailure(&context, [&] { return passes.run(*program); });
  }));
  if (offer) {
    options.selection = offer->part;
    found.cut = offer->flags;
    found.behindCut = {survey(source, options, key, refusals)};
    return found;
  }
  if (refusals.back())
    return found;

  Function function = *program->getOps<Function>().begin();
  found.inputs = describe(inputsOf(function));
  found.outputs = describe(outputsOf(function));
  std::vector<Port> state;
  for (VariableOp variable : program->getOps<VariableOp>())
    state.push_back({variable.getSymName().str(), Spec::of(variable.getType())});
  found.state = describe(state);
  countOps(function, found);
  for (const TargetKind &kind : targetKinds())
    for (auto [name, device] :
         ArrayRef(kDevices).take_front(kind.hasDevices ? std::size(kDevices) : 1)) {
      bool isDefault = device == DeviceKind::Cpu;
      Survey::Outlook &outlook = (isDefault ? found.targets : found.devices)
                                     .emplace_back(outlookOf(*unoptimized, kind, device));
      outlook.target = kind.name;
      outlook.device = isDefault ? "" : name;
    }
  return found;
}

void surveyMesh(Source &source, const ModelOptions &options, Inspection &inspection) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Program program = readProgram(source, options, &context);
  Partitioned partitioned = *partitionIfAsked(*program, options);
  Function function = *program->getOps<Function>().begin();
  inspection.signatures.push_back({partitioned.signature(function.getName())});
  inspection.mesh = partitioned.describe();
}

} // namespace

Survey::Outlook outlookOf(mlir::ModuleOp program, const TargetKind &kind, DeviceKind device) {
  Survey::Outlook outlook;
  attempt(outlook, [&] {
    Program written = program.clone();
    outlook.forecast = rehearse(written, kind, device);
  });
  return outlook;
}

Inspection inspect(const ModelOptions &options) {
  Inspection inspection{options.origin.empty() ? options.model : options.origin};
  for (const NamedModel &model : options.models)
    inspection.path +=
        (inspection.path.empty() ? "" : ", ") + (model.origin.empty() ? model.path : model.origin);
  asJob(options, [&] {
    std::unique_ptr<Source> source = openModel(options);
    inspection.kind = source->kind();
    if (!options.mesh.empty())
      return surveyMesh(*source, options, inspection);
    const Selection &selection = options.selection;
    std::vector<std::string> keys =
        selection.signatures.empty() ? source->signatures() : selection.signatures;
    if (keys.empty())
      keys.push_back(kDefaultSignature.str());
    std::vector<std::exception_ptr> refusals;
    for (const std::string &key : keys)
      inspection.signatures.push_back(survey(*source, options, key, refusals));
    if (!llvm::is_contained(refusals, nullptr))
      std::rethrow_exception(refusals.front());
  });
  return inspection;
}

} // namespace lathe
