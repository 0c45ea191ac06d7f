#include "driver/Mesh.h"

#include "driver/Report.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "passes/Passes.h"
#include "passes/boundary/ExternalizeState.h"
#include "support/Names.h"
#include "support/Refusal.h"

#include <filesystem>

namespace lathe {
namespace {

using spmd::Placement;

spmd::Request requestFor(const ModelOptions &options) {
  spmd::Request request{.memory = options.memory, .splitsWeights = !options.weights.empty()};
  try {
    request.mesh = Mesh::parse(options.mesh);
  } catch (const Refusal &refusal) {
    throw UsageError(refusal.what());
  }
  for (StringRef word : options.shards) {
    if (word != "auto" && !word.contains('='))
      throw UsageError(format("--shard takes NAME=LAYOUT or auto, not {0}", quoted(word)));
    if (word == "auto")
      request.searches = true;
    else
      request.layouts.emplace_back(word.rsplit('='));
  }
  return request;
}

/// The inputs and outputs, by their role.
struct Roles {
  explicit Roles(const Partitioned &partitioned)
      : weights(ArrayRef(partitioned.plan.inputs).take_back(partitioned.plan.weights.size())),
        state(ArrayRef(partitioned.plan.inputs)
                  .drop_back(weights.size())
                  .take_back(partitioned.state.size())),
        inputs(ArrayRef(partitioned.plan.inputs).drop_back(weights.size() + state.size())),
        outputs(ArrayRef(partitioned.plan.outputs).drop_back(state.size())) {}

  ArrayRef<Placement> weights, state, inputs, outputs;
};

llvm::json::Array placementsJson(const Mesh &mesh, ArrayRef<Placement> placements) {
  llvm::json::Array entries = portsJson(llvm::map_to_vector(placements, [](const Placement &one) {
    return Port{one.name, Spec::of(one.dtype, one.shape)};
  }));
  for (auto [entry, placement] : llvm::zip(entries, placements)) {
    llvm::json::Array sharding;
    for (const Ints &axes : placement.layout)
      sharding.push_back(llvm::json::Array(pick(mesh.names, axes)));
    (*entry.getAsObject())["sharding"] = std::move(sharding);
    (*entry.getAsObject())["local_shape"] =
        llvm::json::Array(mesh.localShape(placement.shape, placement.layout));
  }
  return entries;
}

std::string placementsText(StringRef role, const Mesh &mesh, ArrayRef<Placement> placements) {
  std::string text;
  for (const Placement &one : placements)
    text += format("  {0,-7} {1}  {2} {3}  as [{4}]  {5} on a device\n", role, printable(one.name),
                   shapeText(one.shape), nameOf(one.dtype), mesh.layoutText(one.layout),
                   shapeText(mesh.localShape(one.shape, one.layout)));
  return text;
}

} // namespace

std::optional<Partitioned> partitionIfAsked(mlir::ModuleOp program, const ModelOptions &options,
                                            bool optimizes) {
  if (options.mesh.empty())
    return std::nullopt;
  spmd::Request request = requestFor(options);
  expandComposites(program);
  mlir::PassManager passes(program->getName());
  passes.enableVerifier(false);
  if (optimizes)
    buildOptimizerBeforePartitioning(passes);
  refuseOnFailure(program.getContext(), [&] { return passes.run(program); });
  std::vector<NamedTensor> state = externalizeState(program);
  request.state = state.size();
  return Partitioned{spmd::partition(program, request), std::move(state)};
}

llvm::json::Object Partitioned::report() const {
  Roles roles(*this);
  llvm::json::Array axes;
  for (auto [name, size] : llvm::zip(plan.mesh.names, plan.mesh.sizes))
    axes.push_back(llvm::json::Object{{"name", name}, {"size", size}});
  llvm::json::Object fields{{"version", kReportVersion},
                            {"mesh", std::move(axes)},
                            {"inputs", placementsJson(plan.mesh, roles.inputs)},
                            {"outputs", placementsJson(plan.mesh, roles.outputs)}};
  for (auto [key, placements] : {std::pair("state", roles.state), {"weights", roles.weights}})
    if (!placements.empty())
      fields[key] = placementsJson(plan.mesh, placements);
  return fields;
}

std::string Partitioned::summary() const {
  Roles roles(*this);
  std::string text = placementsText("input", plan.mesh, roles.inputs) +
                     placementsText("output", plan.mesh, roles.outputs) +
                     placementsText("state", plan.mesh, roles.state);
  text += format("  each of {0} devices: {1}FLOP, {2}B at the peak, {3}B in {4} collectives\n",
                 plan.mesh.devices(), roundedCount(plan.flops), roundedCount(plan.peakBytes),
                 roundedCount(plan.transferredBytes()), plan.transfers.size());
  for (const std::string &op : plan.gathering)
    text += format("  {0} gathers an operand\n", op);
  return text;
}

std::string Partitioned::writeWeights(const ConvertOptions &options, OutputFiles &files,
                                      llvm::json::Object &report) const {
  if (std::error_code error = llvm::sys::fs::create_directories(options.weights))
    refuse("cannot make the folder {0}: {1}", quoted(options.weights), error.message());
  std::filesystem::path path = std::filesystem::path(options.weights) / "weights.safetensors";
  spmd::writeWeights(plan, files.create(path.string()));
  if (!options.report.empty())
    report["weights_file"] =
        jsonText(std::filesystem::relative(std::filesystem::absolute(path),
                                           std::filesystem::absolute(options.report).parent_path())
                     .string());
  return format("{0} weights in {1}", plan.weights.size(), printable(path.string()));
}

std::string Partitioned::listing() const {
  std::string text = summary() + placementsText("weight", plan.mesh, Roles(*this).weights) +
                     placementsText("tensor", plan.mesh, plan.tensors);
  for (const spmd::Transfer &transfer : plan.transfers)
    text +=
        format("  {0} over {1}  {2}  {3}B\n", transfer.kind, plan.mesh.layoutText({transfer.axes}),
               printable(transfer.name), roundedCount(transfer.bytes));
  return text;
}

llvm::json::Object Partitioned::listingJson() const {
  llvm::json::Object fields = report();
  llvm::json::Array transfers;
  for (const spmd::Transfer &transfer : plan.transfers)
    transfers.push_back(
        llvm::json::Object{{"kind", transfer.kind},
                           {"name", jsonText(transfer.name)},
                           {"axes", llvm::json::Array(pick(plan.mesh.names, transfer.axes))},
                           {"bytes", transfer.bytes}});
  fields["collectives"] = std::move(transfers);
  fields["tensors"] = placementsJson(plan.mesh, plan.tensors);
  fields["flops"] = plan.flops;
  fields["peak_bytes"] = plan.peakBytes;
  return fields;
}

} // namespace lathe
