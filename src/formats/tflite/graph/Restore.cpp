#include "formats/tflite/graph/Restore.h"

#include "formats/tflite/file/Metadata.h"
#include "formats/tflite/file/Storage.h"
#include "formats/tflite/graph/Kept.h"
#include "formats/tflite/schema/Origin.h"
#include "support/Names.h"

namespace lathe::tflite::writer {
namespace {

/// The slots beside which a kernel may compare quantizations, or compute with them.
llvm::DenseSet<Id> findSensitiveSlots(const Subgraph &graph) {
  using enum schema::BuiltinOperator;
  llvm::DenseSet<Id> found;
  for (const Operator &op : graph.operators)
    if (!llvm::is_contained({RESHAPE, SHAPE, CAST}, op.code))
      for (Id id : llvm::concat<const Id>(op.inputs, op.outputs))
        if (id != kAbsent && byteWidth(graph[id].dtype) < 4)
          found.insert(id);
  return found;
}

/// The tensors that a conversion adds are named after their operators, and such names may be long.
/// The last of each name, which is the operator's result, keeps it.
void dropRepeatedNames(Subgraph &graph) {
  llvm::StringSet<> taken;
  for (Slot &slot : llvm::reverse(graph.slots))
    if (!taken.insert(slot.name).second || (slot.data && StringRef(slot.name).ends_with("/ints")))
      slot.name.clear();
}

/// Restores the tensors of a subgraph's inputs or outputs, and fills `order` with the source's.
PortChanges restorePorts(Subgraph &graph, ArrayRef<Id> ids, ArrayRef<std::string> names,
                         ArrayRef<std::unique_ptr<origin::PortT>> sources, int64_t countBefore,
                         Ints &order, DeviceKind device) {
  llvm::StringMap<const origin::PortT *> byName;
  for (const auto &source : sources)
    byName[source->name] = source.get();
  llvm::DenseSet<Id> sensitive = findSensitiveSlots(graph);
  std::vector<PortChanges::Port> ports;
  for (auto [id, name] : llvm::zip(ids, names)) {
    Slot &slot = graph[id];
    const origin::PortT *source = byName.lookup(name);
    bool isRetyped = source && source->type != static_cast<int8_t>(tensorTypeFor(slot.dtype));
    ports.push_back({name, source ? source->position : -1, isRetyped});
    slot.name = source ? source->tensor : name;
    // The GPU would turn the levels into real values, whatever reads them.
    if (!source || device == DeviceKind::Gpu)
      continue;
    if (Quantization own = quantizationIn(source->grid.get());
        own.isPerTensor() && !isRetyped && !slot.quantization && !sensitive.contains(id))
      slot.quantization = own;
  }
  // New ports come last.
  order = range(std::ssize(ports));
  std::ranges::sort(
      order, {}, [&](int64_t i) { return std::pair(static_cast<uint64_t>(ports[i].position), i); });
  auto ordered = pick(ports, order);
  return {{ordered.begin(), ordered.end()}, countBefore};
}

} // namespace

void mergeIndexConstants(Subgraph &graph) {
  constexpr int64_t kMostElements = 16;
  std::map<std::pair<Ints, Ints>, Id> firsts;
  for (Operator &op : graph.operators)
    for (Id &id : op.inputs)
      if (id != kAbsent && graph[id].data && graph[id].dtype == DType::I32 &&
          !graph[id].quantization && graph[id].data.size() <= kMostElements)
        id = firsts.try_emplace({graph[id].shape, graph[id].data.toVector<int64_t>()}, id)
                 .first->second;
  graph.dropUnusedSlots();
}

std::vector<std::string> restoreOrigin(Graph &graph, mlir::ModuleOp program, DeviceKind device) {
  std::optional<origin::ModelT> model = origin::attachedTo<origin::ModelT>(program);
  if (!model)
    return {};
  graph.description = model->description;
  graph.archive = model->archive;
  if (device == DeviceKind::Cpu)
    restoreStorage(graph, model->storage);
  for (Subgraph &subgraph : graph.subgraphs) {
    mergeIndexConstants(subgraph);
    dropRepeatedNames(subgraph);
  }

  // Of the first subgraph.
  int64_t first = -1;
  PortChanges inputs, outputs;
  for (auto [index, signature] : llvm::enumerate(graph.signatures)) {
    Subgraph &subgraph = graph.subgraphs[index];
    auto found = llvm::find_if(model->signatures,
                               [&](const auto &one) { return one->key == subgraph.name; });
    if (found == model->signatures.end())
      continue;
    const origin::SignatureT &source = **found;
    signature.subgraphName = source.subgraph_name;
    std::tuple changes = {int64_t{source.subgraph},
                          restorePorts(subgraph, subgraph.inputs, signature.inputs, source.inputs,
                                       source.input_count, signature.inputOrder, device),
                          restorePorts(subgraph, subgraph.outputs, signature.outputs,
                                       source.outputs, source.output_count, signature.outputOrder,
                                       device)};
    if (index == 0)
      std::tie(first, inputs, outputs) = changes;
  }

  std::vector<std::string> lines;
  for (const std::string &omission : model->omissions)
    // TFLite Micro gets a new plan in the place of the old.
    if (device != DeviceKind::Micro || !StringRef(omission).contains(quoted(kPlanMetadata)))
      lines.push_back("left out: " + printable(omission));
  for (const auto &entry : model->metadata) {
    std::string bytes = entry->bytes;
    if (entry->name == kPortMetadata && !(first == 0 && inputs.isNone() && outputs.isNone())) {
      bytes = editPortMetadata(bytes, first, inputs, outputs);
      lines.push_back(format(
          bytes.empty() ? "left out: the metadata {0}, which describes other ports"
                        : "the ports have changed, and {0} keeps only what is still true of them",
          quoted(kPortMetadata)));
      if (bytes.empty())
        continue;
    }
    graph.metadata.emplace_back(entry->name, Tensor::of(llvm::arrayRefFromStringRef(bytes)));
  }
  return lines;
}

} // namespace lathe::tflite::writer
