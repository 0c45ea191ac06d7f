#include "formats/onnx/read/Frame.h"

#include "formats/onnx/read/Narrow.h"
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

bool worksOnLevels(const llvm::StringSet<> &kinds) {
  return (kinds.contains("QuantizeLinear") && kinds.contains("DequantizeLinear")) ||
         llvm::any_of(kinds.keys(), [](StringRef kind) {
           return kind.starts_with("QLinear") || kind == "QGemm";
         });
}

bool isUnsignedMatrix(const proto::Tensor &tensor) {
  return tensor.data_type() == proto::UINT8 && tensor.dims_size() > 1;
}

/// The numbers and texts among a node's attributes.
mlir::Attribute optionsOf(const Node &node) {
  mlir::Builder &builder = Emitter::current().builder;
  mlir::NamedAttrList options;
  for (const proto::Attribute &own : node.message.attribute()) {
    LATHE_REQUIRE(!own.name().empty() && !own.has_t() && !own.has_g() && !own.has_ref_attr_name(),
                  "the attribute {0} of a custom op cannot be kept", quoted(own.name()));
    SmallVector<mlir::Attribute> list;
    for (int64_t value : own.ints())
      list.push_back(builder.getI64IntegerAttr(value));
    for (float value : own.floats())
      list.push_back(builder.getF32FloatAttr(value));
    for (const std::string &value : own.strings())
      list.push_back(builder.getStringAttr(value));
    options.set(own.name(), own.has_i()   ? builder.getI64IntegerAttr(own.i())
                            : own.has_f() ? builder.getF32FloatAttr(own.f())
                            : own.has_s() ? builder.getStringAttr(own.s())
                                          : mlir::Attribute(builder.getArrayAttr(list)));
  }
  return options.getDictionary(builder.getContext());
}

} // namespace

Reader::Reader(ModelFile &file, const Graphs &graphs, const Selection &selection)
    : file(file), graphs(graphs), isIntegerNetwork(worksOnLevels(graphs.kinds)),
      hasUnsignedWeights(llvm::any_of(file.model.graph().initializer(), isUnsignedMatrix)),
      walk(selection) {}

Item Reader::constantFor(const proto::Tensor &tensor) {
  return {constant(file.decode(tensor)), Narrow::of(tensor.data_type())};
}

Items Reader::emit(const Frame &frame, int64_t index) {
  const Graph::Origin &origin = frame.graph.origins[index];
  if (const auto *tensor = std::get_if<const proto::Tensor *>(&origin))
    return {constantFor(**tensor)};
  if (const auto *tensor = std::get_if<const proto::SparseTensor *>(&origin))
    return {constantFor(**tensor)};
  Node node(frame, index);
  if (const Graph *callee = graphs.calleeOf(node.message)) {
    Items inputs = node.items;
    inputs.resize(std::max(inputs.size(), callee->own.inputs.size()));
    return run(GraphPart(*callee), inputs, nullptr, &node);
  }
  auto row = formulas().find(qualifiedName(node.message));
  if (row == formulas().end())
    return asItems(frame.graph.emitCustom(index, node.all(), optionsOf(node)));
  return row->second.movesLevels ? moveLevels(node, row->second.formula)
                                 : row->second.formula(node);
}

Items Reader::run(const GraphPart &part, ArrayRef<Item> inputs, const Scope<Item> *outer,
                  const Node *caller) {
  Frame frame{*this, static_cast<const Graph &>(*part.graph), {part, inputs, outer}, caller};
  walk.run(part, [&](int64_t index) {
    Items results = emit(frame, index);
    IntsRef tensors = frame.graph.nodes[index].results;
    LATHE_REQUIRE(llvm::all_of(tensors.drop_front(std::min(tensors.size(), results.size())),
                               [](int64_t tensor) { return tensor == kNoTensor; }),
                  "it has {0} outputs, and only {1} are supported", tensors.size(), results.size());
    results.resize(tensors.size());
    frame.scope.define(index, results);
  });
  return frame.scope.outputs();
}

} // namespace lathe::onnx
