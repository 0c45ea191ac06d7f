// Protobuf lets a message's fields come in any order. So each tensor is its other fields and then
// its bytes, which are streamed, and the graph is its nodes and then its tensors.
#include "formats/onnx/write/File.h"

#include "formats/onnx/Types.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/Path.h"

namespace lathe::onnx::writer {
namespace {

constexpr int64_t kLargestMessage = std::numeric_limits<int32_t>::max() - (1 << 20);
/// Smaller tensors stay in the model, where shape inference looks for them.
constexpr int64_t kLeastExternalBytes = 1024;
/// ONNX Runtime maps a tensor that starts a page.
constexpr uint64_t kPageBytes = 4096;

/// That of the release which brought the opset, so that runtimes as old as it take the file.
int64_t irVersionFor(int64_t opset) {
  constexpr int64_t kFirstOpsets[] = {15, 19, 21, 23, 24, 25};
  return 7 + (llvm::upper_bound(kFirstOpsets, opset) - std::begin(kFirstOpsets));
}

/// What comes before `size` bytes in the field `number`.
std::string fieldStart(int number, uint64_t size) {
  std::string start;
  llvm::raw_string_ostream out(start);
  llvm::encodeULEB128(number << 3 | 2, out);
  llvm::encodeULEB128(size, out);
  return start;
}

proto::DataType storedType(const Wire &wire) {
  return !wire.isPacked              ? dataTypeOf(wire.type.dtype)
         : isSigned(wire.type.dtype) ? proto::INT4
                                     : proto::UINT4;
}

class Encoder {
public:
  explicit Encoder(const Model &model) : model(model), isUsed(model.wires.size()) {}

  void encode(const Graph &graph, proto::Graph &out) {
    out.set_name(&graph == &model.graphs.front() ? "main" : format("graph_{0}", ++subgraphs));
    for (Id id : graph.inputs)
      describe(id, *out.add_input());
    for (Id id : graph.outputs)
      describe(id, *out.add_output());
    for (const Node &node : llvm::reverse(graph.nodes))
      if (llvm::any_of(node.outputs, [&](Id id) { return isUsed[id]; }))
        encode(node, out);
    std::reverse(out.mutable_node()->pointer_begin(), out.mutable_node()->pointer_end());
    nodes += out.node_size();
  }

  /// The initializers that the graphs so far read.
  SmallVector<const Wire *> initializers() const {
    SmallVector<const Wire *> found;
    for (unsigned id : isUsed.set_bits())
      if (model.wires[id].data)
        found.push_back(&model.wires[id]);
    return found;
  }

  int64_t nodes = 0;

private:
  void describe(Id id, proto::Value &out) {
    const Wire &wire = model.wires[id];
    isUsed.set(id);
    out.set_name(wire.name);
    proto::Type::OfTensor &type = *out.mutable_type()->mutable_tensor_type();
    type.set_elem_type(storedType(wire));
    proto::Type::Shape &shape = *type.mutable_shape();
    for (auto [axis, size] : llvm::enumerate(wire.type.shape)) {
      proto::Type::Dimension &dim = *shape.add_dim();
      if (size.isStatic())
        dim.set_dim_value(size.value());
      else if (!wire.sizeNames.empty())
        dim.set_dim_param(wire.sizeNames[axis]);
    }
  }

  void encode(const Node &node, proto::Graph &graph) {
    proto::Node &out = *graph.add_node();
    out.set_op_type(node.kind.str());
    out.set_name(model.wires[node.outputs.front()].name);
    for (Id id : node.inputs) {
      out.add_input(id == kAbsent ? "" : model.wires[id].name);
      if (id != kAbsent)
        isUsed.set(id);
    }
    for (Id id : node.outputs) {
      out.add_output(model.wires[id].name);
      if (model.wires[id].maker && model.wires[id].type)
        describe(id, *graph.add_value_info());
    }
    for (const Setting &setting : node.settings) {
      proto::Attribute &attribute = *out.add_attribute();
      attribute.set_name(setting.name.str());
      attribute.set_type(
          std::visit([&](const auto &value) { return encode(value, attribute); }, setting.value));
    }
  }

  static proto::Attribute::Kind encode(int64_t number, proto::Attribute &out) {
    out.set_i(number);
    return proto::Attribute::INT;
  }
  static proto::Attribute::Kind encode(float number, proto::Attribute &out) {
    out.set_f(number);
    return proto::Attribute::FLOAT;
  }
  static proto::Attribute::Kind encode(const Ints &numbers, proto::Attribute &out) {
    out.mutable_ints()->Add(numbers.begin(), numbers.end());
    return proto::Attribute::INTS;
  }
  static proto::Attribute::Kind encode(StringRef text, proto::Attribute &out) {
    out.set_s(text.str());
    return proto::Attribute::STRING;
  }
  proto::Attribute::Kind encode(const Graph *graph, proto::Attribute &out) {
    encode(*graph, *out.mutable_g());
    return proto::Attribute::GRAPH;
  }

  const Model &model;
  llvm::BitVector isUsed;
  int64_t subgraphs = 0;
};

/// The graph's field for one initializer.
struct Initializer {
  /// With a `location`, the bytes lie in that file at `offset`.
  explicit Initializer(const Wire &wire, StringRef location = "", uint64_t offset = 0) {
    proto::Tensor tensor;
    tensor.set_name(wire.name);
    tensor.set_data_type(storedType(wire));
    for (int64_t size : wire.type.sizes())
      tensor.add_dims(size);
    auto note = [&](const char *key, const std::string &value) {
      proto::Entry &entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    if (!location.empty()) {
      tensor.set_data_location(1);
      note("location", location.str());
      note("offset", std::to_string(offset));
      note("length", std::to_string(wire.data.byteSize()));
    } else if (wire.data.size() > 0) {
      data = wire.data;
    }
    start = tensor.SerializeAsString();
    if (data)
      start += fieldStart(proto::Tensor::kRawDataFieldNumber, data.byteSize());
    start.insert(0, fieldStart(proto::Graph::kInitializerFieldNumber, size()));
  }

  int64_t size() const { return std::ssize(start) + (data ? data.byteSize() : 0); }

  std::string start;
  Tensor data;
};

void append(llvm::raw_ostream &out, const Tensor &data) {
  data.streamBytes([&](StringRef piece) { out << piece; });
}

} // namespace

int64_t writeFile(const Model &model, OutputFiles &files, StringRef path, std::string &dataPath,
                  int64_t mostBytes) {
  Encoder encoder(model);
  proto::Graph graph;
  encoder.encode(model.graphs.front(), graph);
  SmallVector<const Wire *> wires = encoder.initializers();
  auto initializers = llvm::map_to_vector<0>(wires, [](auto *wire) { return Initializer(*wire); });
  auto graphBytes = [&] {
    return llvm::sum_of(llvm::map_range(initializers, std::mem_fn(&Initializer::size)),
                        static_cast<int64_t>(graph.ByteSizeLong()));
  };

  auto isLarge = [](const Wire *wire) { return wire->data.byteSize() >= kLeastExternalBytes; };
  if (graphBytes() > std::min(mostBytes, kLargestMessage) && llvm::any_of(wires, isLarge)) {
    llvm::raw_ostream &beside = files.create(dataPath);
    for (auto [wire, initializer] : llvm::zip(wires, initializers)) {
      if (!isLarge(wire))
        continue;
      beside.write_zeros(llvm::offsetToAlignment(beside.tell(), llvm::Align(kPageBytes)));
      initializer = Initializer(*wire, llvm::sys::path::filename(dataPath), beside.tell());
      append(beside, wire->data);
    }
  } else {
    dataPath.clear();
  }
  LATHE_REQUIRE(graphBytes() <= kLargestMessage, "the graph takes over 2 GB without its weights");

  proto::Model head;
  head.set_ir_version(irVersionFor(model.opset));
  head.set_producer_name("Tensorlathe");
  proto::Opset &opset = *head.add_opset_import();
  opset.set_domain("");
  opset.set_version(model.opset);
  llvm::raw_ostream &out = files.create(path);
  out << head.SerializeAsString() << fieldStart(proto::Model::kGraphFieldNumber, graphBytes())
      << graph.SerializeAsString();
  for (const Initializer &initializer : initializers) {
    out << initializer.start;
    if (initializer.data)
      append(out, initializer.data);
  }
  return encoder.nodes;
}

} // namespace lathe::onnx::writer
