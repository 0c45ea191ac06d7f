// The file is the tables, and then the constants, each behind its length like a flatbuffer vector.
// The constants are written first, since only their bytes show which are equal. The tables then
// point forward to them, as they would to vectors of their own.
#include "formats/tflite/file/File.h"

#include "formats/tflite/file/Constants.h"
#include "formats/tflite/kernels/Versions.h"
#include "support/archive/ZipDirectory.h"
#include "llvm/Support/Endian.h"

namespace lathe::tflite::writer {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr uint64_t kLargestFlatbuffer = INT32_MAX;
constexpr uint32_t kSchemaVersion = 3;

/// Where the constants are. Buffer 0 is the empty one, so `extents[i]` is buffer `i + 1`.
struct Layout {
  std::vector<Extent> extents;
  llvm::DenseMap<const Tensor *, uint32_t> buffers;
  /// A flatbuffer's offsets reach 2 GB. Past that, buffers give a place in the file.
  bool isByPlace = false;
};

/// Unique names, with those of a subgraph's inputs and outputs left as they are if they can be.
class Names {
public:
  explicit Names(const Subgraph &graph) : ofSlots(graph.slots.size()), taken(graph.slots.size()) {
    Ids order = llvm::to_vector<4>(llvm::concat<const Id>(graph.inputs, graph.outputs));
    llvm::append_range(order, llvm::seq<Id>(static_cast<Id>(ofSlots.size())));
    for (Id id : order)
      if (ofSlots[id].empty())
        ofSlots[id] = take(graph[id].name.empty() ? "tensor" : StringRef(graph[id].name));
  }

  std::vector<StringRef> ofSlots;

private:
  StringRef take(StringRef stem) {
    auto [entry, isNew] = taken.try_emplace(stem);
    for (int &repeats = entry->second; !isNew;)
      std::tie(entry, isNew) = taken.try_emplace((stem + "_" + llvm::Twine(++repeats)).str());
    return entry->first();
  }

  llvm::StringMap<int, llvm::BumpPtrAllocator> taken;
};

class Tables {
public:
  Tables(const Graph &graph, const std::deque<Names> &names, const Layout &layout)
      : layout(layout) {
    std::vector<Offset<schema::SubGraph>> subgraphs;
    for (auto [index, subgraph] : llvm::enumerate(graph.subgraphs))
      subgraphs.push_back(
          write(subgraph, names[index],
                index < graph.signatures.size() ? graph.signatures[index] : Signature()));
    std::vector<Offset<schema::SignatureDef>> signatures;
    for (auto [index, signature] : llvm::enumerate(graph.signatures)) {
      const Subgraph &subgraph = graph.subgraphs[index];
      auto inputs = write(signature.inputs, subgraph.inputs);
      auto outputs = write(signature.outputs, subgraph.outputs);
      signatures.push_back(schema::CreateSignatureDef(builder, inputs, outputs,
                                                      builder.CreateString(subgraph.name), index));
    }
    std::vector<Offset<schema::Buffer>> buffers{schema::CreateBuffer(builder)};
    auto placeholder = builder.CreateVector(std::vector<uint8_t>());
    for (auto [offset, size] : layout.extents)
      buffers.push_back(layout.isByPlace ? schema::CreateBuffer(builder, 0, offset, size)
                                         : schema::CreateBuffer(builder, placeholder));
    std::vector<Offset<schema::Metadata>> metadata;
    for (const auto &[name, bytes] : graph.metadata)
      metadata.push_back(schema::CreateMetadata(builder, builder.CreateString(name),
                                                layout.buffers.lookup(&bytes)));
    schema::FinishModelBuffer(
        builder, schema::CreateModelDirect(builder, kSchemaVersion, &codes, &subgraphs,
                                           graph.description.c_str(), &buffers, nullptr,
                                           metadata.empty() ? nullptr : &metadata, &signatures));
    if (!layout.isByPlace)
      pointAtConstants();
  }

  StringRef bytes() const {
    return {reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize()};
  }

private:
  void pointAtConstants() {
    uint8_t *start = builder.GetBufferPointer();
    const auto *buffers = schema::GetModel(start)->buffers();
    for (auto [index, extent] : llvm::enumerate(layout.extents)) {
      const auto *table = reinterpret_cast<const flatbuffers::Table *>(buffers->Get(index + 1));
      ptrdiff_t field = table->GetAddressOf(schema::Buffer::VT_DATA) - start;
      llvm::support::endian::write32le(start + field, extent.offset - kLengthBytes - field);
    }
  }

  Offset<flatbuffers::Vector<int32_t>> write(ArrayRef<int32_t> values) { return writeOnce(values); }

  /// Many tensors have the same shape, or the same zero points for their channels.
  template <typename T> Offset<flatbuffers::Vector<T>> writeOnce(ArrayRef<T> values) {
    StringRef bytes(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T));
    auto [entry, isNew] = vectors[std::countr_zero(sizeof(T))].try_emplace(bytes);
    if (isNew)
      entry->second = builder.CreateVector(values.data(), values.size()).o;
    return entry->second;
  }

  Offset<flatbuffers::Vector<int32_t>> writeShape(IntsRef shape, int32_t unknown) {
    return write(llvm::map_to_vector(
        shape, [&](int64_t size) { return size == kUnknown ? unknown : asField<int32_t>(size); }));
  }

  Offset<flatbuffers::Vector<Offset<schema::TensorMap>>> write(ArrayRef<std::string> names,
                                                               ArrayRef<Id> ids) {
    std::vector<Offset<schema::TensorMap>> entries;
    for (auto [name, id] : llvm::zip(names, ids))
      entries.push_back(schema::CreateTensorMap(builder, builder.CreateString(name), id));
    return builder.CreateVector(entries);
  }

  /// In the narrowest type that holds them.
  std::pair<schema::SparseIndexVector, Offset<void>> writeIndices(const std::vector<int32_t> &all) {
    using enum schema::SparseIndexVector;
    int32_t highest = all.empty() ? 0 : *llvm::max_element(all);
    if (highest <= UINT8_MAX)
      return {Uint8Vector, schema::CreateUint8Vector(
                               builder, writeOnce<uint8_t>(llvm::to_vector_of<uint8_t>(all)))
                               .Union()};
    if (highest <= UINT16_MAX)
      return {Uint16Vector, schema::CreateUint16Vector(
                                builder, writeOnce<uint16_t>(llvm::to_vector_of<uint16_t>(all)))
                                .Union()};
    return {Int32Vector, schema::CreateInt32Vector(builder, write(all)).Union()};
  }

  Offset<schema::SparsityParameters> write(const SparseTree &tree, IntsRef shape) {
    std::vector<Offset<schema::DimensionMetadata>> levels;
    for (auto [level, ends, indices] :
         llvm::zip(tree.layout.levelsFor(shape), tree.ends, tree.indices)) {
      if (!level.isCompressed) {
        levels.push_back(schema::CreateDimensionMetadata(builder, schema::DimensionType::DENSE,
                                                         asField<int32_t>(level.extent)));
        continue;
      }
      auto [endType, endList] = writeIndices(ends);
      auto [indexType, indexList] = writeIndices(indices);
      levels.push_back(schema::CreateDimensionMetadata(builder, schema::DimensionType::SPARSE_CSR,
                                                       0, endType, endList, indexType, indexList));
    }
    auto order = writeShape(tree.layout.order, 0), blocked = writeShape(tree.layout.blocked, 0);
    return schema::CreateSparsityParameters(builder, order, blocked, builder.CreateVector(levels));
  }

  Offset<schema::Tensor> write(const Slot &slot, StringRef uniqueName, const Subgraph &graph) {
    LATHE_REQUIRE(builder.GetSize() + uniqueName.size() < kLargestFlatbuffer / 2,
                  "the names and shapes of the tensors take over 1 GiB, which TFLite cannot hold");
    const Quantization &parameters = slot.quantization;
    Offset<schema::QuantizationParameters> quantization;
    if (parameters) {
      auto scales = writeOnce<float>(parameters.scales);
      auto zeroPoints = writeOnce<int64_t>(parameters.zeroPoints);
      quantization = schema::CreateQuantizationParameters(
          builder, 0, 0, scales, zeroPoints, schema::QuantizationDetails::NONE, 0, parameters.axis);
    }
    auto type = slot.isHandle ? schema::TensorType::RESOURCE
                              : slot.packedAs.value_or(tensorTypeFor(slot.dtype));
    if (slot.blockScales != kAbsent) {
      type = schema::TensorType::INT4;
      auto size = static_cast<int32_t>(slot.shape[1] / graph[slot.blockScales].shape[1]);
      auto blocks = schema::CreateBlockwiseQuantization(builder, slot.blockScales, kAbsent, size);
      quantization = schema::CreateQuantizationParameters(
          builder, 0, 0, 0, 0, schema::QuantizationDetails::BlockwiseQuantization, blocks.Union());
    }
    auto shape = writeShape(slot.shape, 1);
    auto signature = llvm::is_contained(slot.shape, kUnknown) ? writeShape(slot.shape, -1) : 0;
    auto sparsity = slot.sparsity ? write(*slot.sparsity, slot.shape) : 0;
    return schema::CreateTensor(builder, shape, type,
                                slot.data ? layout.buffers.lookup(&slot.data) : 0,
                                builder.CreateString(uniqueName.data(), uniqueName.size()),
                                quantization, slot.isVariable, sparsity, signature, true);
  }

  uint32_t codeIndexOf(const Operator &op, int32_t version) {
    auto [entry, isNew] = codeIndices.try_emplace({op.code, version, op.customCode}, codes.size());
    if (isNew) {
      auto oldCode = static_cast<int8_t>(std::min(op.code, Code::PLACEHOLDER_FOR_GREATER_OP_CODES));
      auto custom = op.code == Code::CUSTOM ? builder.CreateString(op.customCode) : 0;
      codes.push_back(schema::CreateOperatorCode(builder, oldCode, custom, version, op.code));
    }
    return entry->second;
  }

  Offset<schema::Operator> write(const Operator &op, const Subgraph &graph) {
    uint32_t code = codeIndexOf(op, versionOf(op, graph));
    auto inputs = write(op.inputs), outputs = write(op.outputs);
    auto options = op.options.write ? op.options.write(builder, op) : 0;
    auto custom = op.code == Code::CUSTOM ? builder.CreateVector(op.customOptions) : 0;
    auto inner = op.intermediates.empty() ? 0 : write(op.intermediates);
    bool isSecond = op.options.secondType != schema::BuiltinOptions2::NONE;
    return schema::CreateOperator(builder, code, inputs, outputs, op.options.type,
                                  isSecond ? 0 : options, custom, 0, 0, inner, 0, 0,
                                  op.options.secondType, isSecond ? options : 0);
  }

  Offset<schema::SubGraph> write(const Subgraph &graph, const Names &names,
                                 const Signature &signature) {
    std::vector<Offset<schema::Tensor>> tensors;
    for (auto [slot, name] : llvm::zip(graph.slots, names.ofSlots))
      tensors.push_back(write(slot, name, graph));
    std::vector<Offset<schema::Operator>> operators;
    for (const Operator &op : graph.operators)
      operators.push_back(write(op, graph));
    auto tensorList = builder.CreateVector(tensors);
    auto list = [&](const Ids &ids, IntsRef order) {
      return order.empty() ? write(ids) : write(pick(ids, order));
    };
    auto inputs = list(graph.inputs, signature.inputOrder),
         outputs = list(graph.outputs, signature.outputOrder);
    auto operatorList = builder.CreateVector(operators);
    return schema::CreateSubGraph(
        builder, tensorList, inputs, outputs, operatorList,
        builder.CreateString(signature.subgraphName.empty() ? graph.name : signature.subgraphName));
  }

  const Layout &layout;
  FlatBufferBuilder builder;
  /// By the logarithm of an element's size, and their bytes.
  std::array<llvm::StringMap<flatbuffers::uoffset_t, llvm::BumpPtrAllocator>, 4> vectors;
  std::vector<Offset<schema::OperatorCode>> codes;
  std::map<std::tuple<Code, int32_t, std::string>, uint32_t> codeIndices;
};

/// No less than the size of the tables: theirs if no two constants are equal.
uint64_t roomForTables(const Graph &graph, const std::deque<Names> &names,
                       ArrayRef<const Tensor *> held, uint64_t constantBytes) {
  Layout apart;
  for (const Tensor *data : held) {
    apart.extents.push_back({kLargestFlatbuffer, 1});
    apart.buffers[data] = apart.extents.size();
  }
  uint64_t room = Tables(graph, names, apart).bytes().size() + kAlignment;
  if (room + constantBytes <= kLargestFlatbuffer)
    return room;
  apart.isByPlace = true;
  return Tables(graph, names, apart).bytes().size() + kAlignment;
}

} // namespace

void writeFile(const Graph &graph, OutputFiles &files, StringRef path) {
  std::vector<const Tensor *> held;
  std::vector<Tensor> constants;
  auto hold = [&](const Tensor &data) {
    if (data && data.size() > 0) {
      held.push_back(&data);
      constants.push_back(data);
    }
  };
  for (const Tensor &bytes : llvm::make_second_range(graph.metadata))
    hold(bytes);
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Slot &slot : subgraph.slots)
      hold(slot.data);
  std::deque<Names> names(graph.subgraphs.begin(), graph.subgraphs.end());
  uint64_t room = roomForTables(graph, names, held, roomFor(constants));
  llvm::raw_fd_ostream &out = files.create(path);
  StoredConstants stored = writeConstants(constants, room, files, path);
  Layout layout;
  layout.extents = std::move(stored.extents);
  layout.isByPlace = stored.fileSize > kLargestFlatbuffer;
  for (auto [data, extent] : llvm::zip(held, stored.extentOf))
    layout.buffers[data] = extent + 1;
  out << Tables(graph, names, layout).bytes();
  out.seek(stored.fileSize);
  out << movedZip(graph.archive, stored.fileSize);
}

void nameAsWritten(Graph &graph) {
  for (Subgraph &subgraph : graph.subgraphs) {
    Names names(subgraph);
    for (auto [slot, name] : llvm::zip(subgraph.slots, names.ofSlots))
      slot.name = name;
  }
}

} // namespace lathe::tflite::writer
