#include "formats/onnx/read/Graph.h"

#include "formats/onnx/read/ops/Rows.h"
#include "support/Names.h"

namespace lathe::onnx {
namespace {

bool isDefault(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t defaultVersion(const Opsets &opsets, int64_t otherwise) {
  for (const proto::Opset &opset : opsets)
    if (isDefault(opset.domain())) {
      LATHE_REQUIRE(opset.version() <= kNewestOpset,
                    "the model has opset {0}, and the newest that is read is {1}\n"
                    "note: export it with an older one",
                    opset.version(), kNewestOpset);
      return opset.version();
    }
  return otherwise;
}

std::string functionKey(StringRef domain, StringRef name, StringRef overload) {
  return lathe::format("{0}:{1}:{2}", domain, name, overload);
}

} // namespace

std::string qualifiedName(const proto::Node &node) {
  return isDefault(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

Graph::Graph(Graphs &all, const proto::Graph &graph, int64_t opset) : opset(opset), all(all) {
  for (const proto::Tensor &tensor : graph.initializer())
    add(&tensor, {.results = {tensorNamed(tensor.name())}});
  for (const proto::SparseTensor &tensor : graph.sparse_initializer())
    add(&tensor, {.results = {tensorNamed(tensor.values().name())}});
  auto terminal = [&](const proto::Value &value) {
    LATHE_REQUIRE(!value.name().empty(), "the file is damaged: an input or output has no name");
    return Terminal{value.name(), tensorNamed(value.name())};
  };
  for (const proto::Value &input : graph.input())
    if (!producers.contains(terminal(input).tensor))
      own.inputs.push_back(terminal(input));
  addNodes(graph.node());
  for (const proto::Value &output : graph.output())
    own.outputs.push_back(terminal(output));
  for (const auto *values : {&graph.input(), &graph.output(), &graph.value_info()})
    for (const proto::Value &value : *values)
      if (std::optional<int64_t> tensor = numberOf(value.name()); tensor && value.has_type())
        types.try_emplace(*tensor, &value.type());
}

Graph::Graph(Graphs &all, const proto::Function &function, int64_t opset)
    : opset(defaultVersion(function.opset_import(), opset)), function(&function), all(all) {
  for (const std::string &name : function.input())
    own.inputs.push_back({name, addTensor(name)});
  addNodes(function.node());
  for (const std::string &name : function.output())
    own.outputs.push_back({name, tensorNamed(name)});
}

void Graph::add(Origin origin, Links links) {
  for (int64_t tensor : links.results)
    LATHE_REQUIRE(tensor == kNoTensor || producers.try_emplace(tensor, nodes.size()).second,
                  "the file is damaged: the tensor {0} is defined twice", quoted(nameOf(tensor)));
  origins.push_back(origin);
  nodes.push_back(std::move(links));
}

void Graph::addNodes(const google::protobuf::RepeatedPtrField<proto::Node> &list) {
  auto numbered = [&](const auto &names) {
    return llvm::map_to_vector<6>(names,
                                  [&](const std::string &name) { return tensorNamed(name); });
  };
  for (const proto::Node &node : list) {
    all.kinds.insert(node.op_type());
    Links links = {numbered(node.input()), numbered(node.output())};
    for (const proto::Attribute &attribute : node.attribute())
      if (attribute.has_g()) {
        auto inner = std::make_unique<Graph>(all, attribute.g(), opset);
        links.captured.append(capturedBy(*inner));
        all.subgraphs[&attribute.g()] = std::move(inner);
      }
    add(&node, std::move(links));
  }
  sortNodes();
}

void Graph::sortNodes() {
  enum State : uint8_t { New, Open, Done };
  std::vector<State> states(nodes.size(), New);
  Ints order, pending(llvm::reverse(range(std::ssize(nodes))));
  while (!pending.empty()) {
    int64_t node = pending.back();
    if (states[node] != New) {
      if (std::exchange(states[pending.pop_back_val()], Done) == Open)
        order.push_back(node);
      continue;
    }
    states[node] = Open;
    for (int64_t tensor : llvm::concat<int64_t>(nodes[node].operands, nodes[node].captured))
      if (auto found = producers.find(tensor); found != producers.end()) {
        LATHE_REQUIRE(states[found->second] != Open,
                      "the file is damaged: the tensor {0} depends on itself",
                      quoted(nameOf(tensor)));
        if (states[found->second] == New)
          pending.push_back(found->second);
      }
  }
  if (isIdentity(order))
    return;
  auto links = std::exchange(nodes, {});
  auto messages = std::exchange(origins, {});
  producers.clear();
  for (int64_t node : order)
    add(messages[node], std::move(links[node]));
}

const proto::Node *Graph::messageOf(int64_t node) const {
  const auto *message = std::get_if<const proto::Node *>(&origins[node]);
  return message ? *message : nullptr;
}

Declaration Graph::declared(int64_t tensor) const {
  if (inferred.contains(tensor))
    return inferred.lookup(tensor);
  const proto::Type *type = typeOf(tensor);
  // An optional input is taken to be present.
  if (type && type->has_optional_type())
    type = &type->optional_type().elem_type();
  if (!type || !type->has_tensor_type())
    return {.typeName = !type ? "" : type->has_sequence_type() ? "sequence" : "map"};
  int64_t element = type->tensor_type().elem_type();
  Declaration result = {.dtype = dtypeFor(element)};
  if (!result.dtype && element != proto::UNDEFINED)
    result.typeName = dataTypeName(element);
  if (type->tensor_type().has_shape())
    result.shape = llvm::map_to_vector<6>(type->tensor_type().shape().dim(), [](const auto &size) {
      return size.has_dim_value() && size.dim_value() >= 0 ? size.dim_value() : kUnknown;
    });
  return result;
}

std::string Graph::kindOf(int64_t node) const {
  return messageOf(node) ? qualifiedName(*messageOf(node)) : "initializer";
}

bool Graph::isCustom(int64_t node) const {
  const proto::Node *message = messageOf(node);
  return message && !isDefault(message->domain()) && !all.calleeOf(*message) &&
         !formulas().contains(kindOf(node));
}

std::string Graph::whyUnsupported(int64_t node) const {
  const proto::Node *message = messageOf(node);
  if (!message || !isDefault(message->domain()) || all.calleeOf(*message))
    return "";
  if (!formulas().contains(message->op_type()))
    return "it is not supported";
  // Before opset 7, operands were lined up by this attribute.
  auto isOld = [](const proto::Attribute &one) { return one.name() == "broadcast"; };
  return opset < 7 && llvm::any_of(message->attribute(), isOld)
             ? "its opset is older than 7; update the model with onnx.version_converter"
             : "";
}

SmallVector<const FlatGraph *> Graph::subgraphsOf(int64_t node) const {
  SmallVector<const FlatGraph *> found;
  const proto::Node *message = messageOf(node);
  if (!message)
    return found;
  if (const Graph *callee = all.calleeOf(*message))
    found.push_back(callee);
  for (const proto::Attribute &attribute : message->attribute())
    if (attribute.has_g())
      found.push_back(all.subgraphs.find(&attribute.g())->second.get());
  return found;
}

Graphs::Graphs(const proto::Model &model) {
  int64_t opset = defaultVersion(model.opset_import(), kNewestOpset);
  for (const proto::Function &function : model.functions())
    functions[functionKey(function.domain(), function.name(), function.overload())] =
        std::make_unique<Graph>(*this, function, opset);
  main = std::make_unique<Graph>(*this, model.graph(), opset);
}

const Graph *Graphs::calleeOf(const proto::Node &node) const {
  if (functions.empty() || (isDefault(node.domain()) && formulas().contains(node.op_type())))
    return nullptr;
  auto found = functions.find(functionKey(node.domain(), node.op_type(), node.overload()));
  return found == functions.end() ? nullptr : found->second.get();
}

} // namespace lathe::onnx
