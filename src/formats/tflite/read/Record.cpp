#include "formats/tflite/read/Record.h"

#include "formats/tflite/read/Compression.h"
#include "formats/tflite/schema/Origin.h"
#include "support/Names.h"
#include "support/archive/ZipDirectory.h"

namespace lathe::tflite::reading {
namespace {

/// Entries that count the file's operators or tensors, which a conversion numbers anew.
constexpr StringRef kPositionalEntries[] = {"OfflineMemoryAllocation", "model_control_dependencies",
                                            "debug_metadata"};
/// Entries that the writer decides for itself.
constexpr StringRef kWritersEntries[] = {"min_runtime_version", "buffer_location"};

template <typename T> T &append(std::vector<std::unique_ptr<T>> &tables) {
  return *tables.emplace_back(std::make_unique<T>());
}

std::vector<int64_t> vectorOf(IntsRef values) { return values.vec(); }

std::unique_ptr<origin::GridT> gridOf(const TensorRef &tensor) {
  auto grid = std::make_unique<origin::GridT>();
  if (const schema::QuantizationParameters *given = tensor->quantization()) {
    llvm::append_range(grid->scales, listOf(given->scale()));
    grid->zero_points = vectorOf(intsOf(given->zero_point()));
    // Old converters gave a vector the axis of the filter that it goes with.
    grid->axis = lengthOf(tensor->shape()) == 1 ? 0 : given->quantized_dimension();
  }
  return grid;
}

void recordSignature(origin::SignatureT &signature, const ModelFile &file, const GraphPart &part) {
  const schema::SubGraph &subgraph = subgraphOf(part).table;
  auto all = listOf(file.model().subgraphs());
  signature.key = part.signature;
  signature.subgraph = static_cast<int32_t>(llvm::find(all, &subgraph) - all.begin());
  signature.subgraph_name = textOf(subgraph.name());
  llvm::DenseMap<int64_t, int32_t> writers;
  for (const schema::Operator *op : listOf(subgraph.operators()))
    for (int64_t tensor : intsOf(op->outputs()))
      writers[tensor] = static_cast<int32_t>(file.codeOf(*op));
  auto record = [&](auto &ports, const Terminals &terminals, IntsRef listed) {
    // A tensor may be listed twice.
    std::multimap<int64_t, int32_t> positions;
    for (auto [position, tensor] : llvm::enumerate(listed))
      positions.emplace(tensor, position);
    for (const auto &[name, index, choice] : terminals) {
      TensorRef tensor(subgraph, index);
      origin::PortT &port = append(ports);
      port.name = name;
      port.tensor = tensor.name();
      port.position =
          positions.contains(index) ? positions.extract(positions.lower_bound(index)).mapped() : -1;
      port.type = static_cast<int8_t>(tensor->type());
      port.grid = gridOf(tensor);
      port.writer = writers.lookup_or(index, -1);
    }
    return static_cast<int32_t>(listed.size());
  };
  signature.input_count = record(signature.inputs, part.inputs, intsOf(subgraph.inputs()));
  signature.output_count = record(signature.outputs, part.outputs, intsOf(subgraph.outputs()));
}

void recordStorage(origin::ModelT &model, const ModelFile &file, const schema::SubGraph &subgraph,
                   const schema::Operator &op) {
  for (auto [position, index] : llvm::enumerate(intsOf(op.inputs()))) {
    if (index == -1 || lengthOf(op.outputs()) == 0)
      continue;
    TensorRef weights(subgraph, index);
    bool isHalf = weights->type() == schema::TensorType::FLOAT16 &&
                  file.codeOf(op) == schema::BuiltinOperator::DEQUANTIZE;
    if (!weights->sparsity() && !packingOf(weights->type()) && !isHalf)
      continue;
    origin::StorageT &storage = append(model.storage);
    storage.code = static_cast<int32_t>(file.codeOf(op));
    storage.version = file.versionOf(op);
    storage.position = static_cast<int32_t>(position);
    storage.result_type = static_cast<int8_t>(TensorRef(subgraph, op.outputs()->Get(0))->type());
    storage.type = static_cast<int8_t>(weights->type());
    storage.shape = vectorOf(weights.shape());
    if (!weights->sparsity())
      continue;
    SparseLayout layout = layoutOf(*weights->sparsity());
    storage.order = vectorOf(layout.order);
    storage.blocked = vectorOf(layout.blocked);
    storage.blocks = vectorOf(layout.blocks);
    storage.compressed = vectorOf(layout.compressed);
    storage.values = std::ssize(file.bufferAt(weights->buffer())) /
                     byteWidth(weights.heldType().value_or(DType::U8));
  }
}

/// The fields of an operator's options that are vectors, with the size of an element.
SmallVector<std::pair<flatbuffers::voffset_t, size_t>> vectorFieldsOf(const schema::Operator &op,
                                                                      const void *table) {
  using namespace schema;
  using Pad = StablehloPadOptions;
  using Gather = StablehloGatherOptions;
  if (table == op.builtin_options_as_FullyConnectedOptions())
    return {{FullyConnectedOptions::VT_QUANT_SPEC, 1}};
  if (table == op.builtin_options_as_BucketizeOptions())
    return {{BucketizeOptions::VT_BOUNDARIES, 4}};
  if (table == op.builtin_options_2_as_StablehloPadOptions())
    return {{Pad::VT_EDGE_PADDING_LOW, 8},
            {Pad::VT_EDGE_PADDING_HIGH, 8},
            {Pad::VT_INTERIOR_PADDING, 8}};
  if (table == op.builtin_options_2_as_StablehloGatherOptions())
    return {{Gather::VT_OFFSET_DIMS, 8},
            {Gather::VT_COLLAPSED_SLICE_DIMS, 8},
            {Gather::VT_START_INDEX_MAP, 8},
            {Gather::VT_SLICE_SIZES, 8}};
  return {};
}

/// Copies the table of options without knowing its scalars.
void recordOptions(origin::OperatorT &source, const ModelFile &file, const schema::Operator &op) {
  using namespace llvm::support::endian;
  constexpr size_t kAlignment = 8;
  // Tables that the schema leaves out have no fields, and have not been verified.
  auto isKnown = [](const void *table, StringRef type) {
    return table && !type.empty() && type != "NONE";
  };
  const void *given = nullptr;
  if (isKnown(op.builtin_options(), EnumNameBuiltinOptions(op.builtin_options_type()))) {
    given = op.builtin_options();
    source.options_type = static_cast<uint8_t>(op.builtin_options_type());
  } else if (isKnown(op.builtin_options_2(),
                     EnumNameBuiltinOptions2(op.builtin_options_2_type()))) {
    given = op.builtin_options_2();
    source.options_type_2 = static_cast<uint8_t>(op.builtin_options_2_type());
  } else {
    return;
  }
  const auto *table = static_cast<const flatbuffers::Table *>(given);
  const uint8_t *start = static_cast<const uint8_t *>(given), *fields = table->GetVTable();
  size_t listed = read16le(fields), size = listed >= 4 ? read16le(fields + 2) : 0;
  auto requireSound = [](bool holds) { LATHE_REQUIRE(holds, "its options are damaged"); };
  requireSound(size >= 4 && size <= file.bytes().bytes_end() - start);

  std::vector<uint8_t> &bytes = source.options;
  auto append = [&](const uint8_t *part, size_t count, size_t skew) {
    size_t place = llvm::alignTo(bytes.size(), kAlignment, skew);
    bytes.resize(place);
    bytes.insert(bytes.end(), part, part + count);
    return place;
  };
  append(fields, listed, 0);
  size_t at = source.options_at =
      append(start, size, (start - file.bytes().bytes_begin()) % kAlignment);
  write32le(&bytes[at], at);
  for (auto [field, width] : vectorFieldsOf(op, given))
    if (size_t offset = table->GetOptionalFieldOffset(field)) {
      requireSound(offset + 4 <= size);
      const auto *vector = table->GetPointer<const uint8_t *>(field);
      size_t place = append(vector, 4 + read32le(vector) * width, 4);
      write32le(&bytes[at + offset], place - at - offset);
    }
}

void recordMetadata(origin::ModelT &model, const ModelFile &file) {
  // They must fit one flatbuffer, and entries may share their bytes.
  int64_t room = std::min<int64_t>(2 * file.size(), 1 << 30);
  auto take = [&](StringRef bytes) {
    LATHE_REQUIRE((room -= std::ssize(bytes)) >= 0,
                  "the metadata takes more than 1 GiB, or than twice the file");
    return bytes.str();
  };
  for (const schema::Metadata *given : listOf(file.model().metadata())) {
    std::string name = take(textOf(given->name()));
    if (llvm::is_contained(kPositionalEntries, name)) {
      model.omissions.push_back(
          format("the metadata {0}, which numbers the old operators and tensors", quoted(name)));
    } else if (!llvm::is_contained(kWritersEntries, name)) {
      origin::EntryT &entry = append(model.metadata);
      entry.name = name;
      entry.bytes = take(file.bufferAt(given->buffer()));
    }
  }
  try {
    model.archive = take(movedZip(file.bytes(), 0));
  } catch (const Refusal &refusal) {
    model.omissions.push_back(format("the zip file behind the model: {0}", refusal.what()));
  }
}

} // namespace

void recordOrigin(mlir::ModuleOp program, const ModelFile &file, ArrayRef<GraphPart> parts) {
  origin::ModelT model;
  model.description = textOf(file.model().description());
  std::vector<std::string> unread = signatureKeys(file);
  for (const GraphPart &part : parts) {
    recordSignature(append(model.signatures), file, part);
    llvm::erase(unread, part.signature);
  }
  for (const std::string &key : unread)
    model.omissions.push_back(format("the signature {0}", quoted(key)));
  for (const schema::SubGraph *subgraph : listOf(file.model().subgraphs()))
    for (const schema::Operator *op : listOf(subgraph->operators()))
      recordStorage(model, file, *subgraph, *op);
  recordMetadata(model, file);
  origin::attach(program, model);
}

void recordOperator(mlir::Operation *op, const Node &node) {
  origin::OperatorT source;
  for (int64_t i : range(node.numOperands()))
    if (node.has(i))
      source.grids.push_back(gridOf(node.operand(i)));
  for (int64_t i : range(node.numResults()))
    source.grids.push_back(gridOf(node.result(i)));
  const ModelFile &file = node.reader().file;
  source.code = static_cast<int32_t>(file.codeOf(node.op));
  source.version = file.versionOf(node.op);
  recordOptions(source, file, node.op);
  origin::attach(op, source);
}

} // namespace lathe::tflite::reading
