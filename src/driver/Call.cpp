#include "driver/Call.h"

#include "passes/boundary/ChannelsLast.h"
#include "support/Job.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe {

static_assert(kUnknownSize == kUnknown);

static void check(const ModelOptions &options) {
  if (!options.models.empty() && !options.mesh.empty())
    throw UsageError("--mesh takes one model");
  llvm::StringSet<> named;
  for (const auto &[name, shape] : options.selection.inputs) {
    if (!named.insert(name).second)
      throw UsageError(format("the input {0} is given twice", quoted(name)));
    if (!shape)
      continue;
    if (shape->size() > limits::kRank)
      throw UsageError(format("a shape may have {0} sizes at most", limits::kRank));
    for (int64_t size : *shape)
      if (size != kUnknown && !llvm::isUInt<31>(size))
        throw UsageError(format("{0} is not a size, in the shape of {1}", size, quoted(name)));
  }
  for (auto [flag, isGiven] : {std::pair("--shard", !options.shards.empty()),
                               {"--memory", options.memory.has_value()},
                               {"--weights", !options.weights.empty()}})
    if (isGiven && options.mesh.empty())
      throw UsageError(format("{0} requires --mesh", flag));
}

void asJob(const ModelOptions &options, function_ref<void()> work) {
  check(options);
  Job job(options.onProgress, options.shouldStop);
  std::vector<std::string> paths = {options.model, options.origin};
  for (const NamedModel &model : options.models)
    llvm::append_values(paths, model.path, model.origin);
  for (const std::string &path : paths)
    if (llvm::sys::fs::UniqueID file; !llvm::sys::fs::getUniqueID(path, file))
      Job::addInput(file);
  try {
    work();
  } catch (const Refusal &) {
    if (!job.isInterrupted())
      throw;
  }
  // Some steps note a refusal and go on.
  if (job.isInterrupted())
    throw Interrupted();
}

std::vector<TensorInfo> describe(ArrayRef<Port> ports) {
  std::vector<TensorInfo> infos;
  for (const Port &port : ports)
    infos.push_back({port.name, nameOf(port.spec.dtype).str(), IntsRef(port.spec.sizes()).vec()});
  return infos;
}

SignatureInfo describe(Function function, size_t state) {
  std::vector<Port> inputs = inputsOf(function), outputs = outputsOf(function);
  SignatureInfo info = {function.getName().str(), describe(ArrayRef(inputs).drop_back(state)),
                        describe(ArrayRef(outputs).drop_back(state)),
                        describe(ArrayRef(inputs).take_back(state))};
  for (auto [ports, attributes] : {std::pair(&info.inputs, function.getArgAttrsAttr()),
                                   {&info.outputs, function.getResAttrsAttr()}})
    for (auto [index, port] : llvm::enumerate(*ports))
      if (auto order = attributes ? llvm::cast<mlir::DictionaryAttr>(attributes[index])
                                        .getAs<mlir::DenseI64ArrayAttr>(kPortOrder)
                                  : nullptr)
        port.perm = order.asArrayRef().vec();
  return info;
}

} // namespace lathe
