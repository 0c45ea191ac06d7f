#include "driver/Mesh.h"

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

std::vector<std::string> namesOf(const Mesh &mesh, const Ints &axes) {
  return ArrayRef(pick(mesh.names, axes)).vec();
}

std::vector<TensorInfo> infosOf(const Mesh &mesh, ArrayRef<Placement> placements) {
  std::vector<TensorInfo> infos;
  for (const auto &[name, dtype, shape, layout] : placements) {
    TensorInfo::Sharding sharding{.localShape = IntsRef(mesh.localShape(shape, layout)).vec()};
    for (const Ints &axes : layout)
      sharding.axes.push_back(namesOf(mesh, axes));
    infos.push_back({.name = name,
                     .dtype = nameOf(dtype).str(),
                     .shape = IntsRef(shape).vec(),
                     .sharding = std::move(sharding)});
  }
  return infos;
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

SignatureInfo Partitioned::signature(StringRef key) const {
  ArrayRef<Placement> inputs = ArrayRef(plan.inputs).drop_back(plan.weights.size());
  return {key.str(), infosOf(plan.mesh, inputs.drop_back(state.size())),
          infosOf(plan.mesh, ArrayRef(plan.outputs).drop_back(state.size())),
          infosOf(plan.mesh, inputs.take_back(state.size()))};
}

MeshInfo Partitioned::describe() const {
  MeshInfo info{.weights = infosOf(plan.mesh, ArrayRef(plan.inputs).take_back(plan.weights.size())),
                .tensors = infosOf(plan.mesh, plan.tensors),
                .gathering = plan.gathering,
                .flops = plan.flops,
                .peakBytes = plan.peakBytes,
                .transferredBytes = plan.transferredBytes(),
                .cost = plan.cost,
                .gap = plan.gap};
  for (auto [name, size] : llvm::zip(plan.mesh.names, plan.mesh.sizes))
    info.axes.emplace_back(name, size);
  for (const auto &[kind, name, axes, bytes] : plan.transfers)
    info.collectives.push_back({kind, name, namesOf(plan.mesh, axes), bytes});
  return info;
}

std::string Partitioned::writeWeights(const std::string &folder, OutputFiles &files) const {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    refuse("cannot make the folder {0}: {1}", quoted(folder), error.message());
  std::string path = std::filesystem::path(folder) / "weights.safetensors";
  spmd::writeWeights(plan, files.create(path));
  return path;
}

} // namespace lathe
