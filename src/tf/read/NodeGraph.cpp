#include "tf/read/NodeGraph.h"

#include "support/Names.h"
#include "support/ParseInPlace.h"
#include "support/Refusal.h"
#include "tf/read/Message.h"

namespace lathe::tf {
namespace {

constexpr int64_t kMostPorts = 1 << 20;

bool isTypeName(StringRef name) {
  static constexpr StringRef kOthers[] = {"string", "resource", "variant"};
  return dtypeNamed(name.ltrim('q')) || llvm::is_contained(kOthers, name);
}

/// How many operands or results an argument stands for.
int runLength(const Argument &argument, const proto::Node &node) {
  if (argument.isList)
    return attributeOf(node, argument.type).list().type_size();
  int64_t count = argument.count.empty() ? 1 : attributeOf(node, argument.count).i();
  return std::clamp<int64_t>(count, 0, kMostPorts);
}

/// The name of each element type, or nothing where the node does not give it.
SmallVector<StringRef> typesOf(ArrayRef<Argument> arguments, const proto::Node &node) {
  SmallVector<StringRef> types;
  for (const Argument &argument : arguments) {
    const proto::Attribute *given = findAttribute(node, argument.type);
    if (argument.isList)
      for (int type : attributeOf(node, argument.type).list().type())
        types.push_back(typeName(type));
    else if (given)
      types.append(runLength(argument, node), typeName(given->type()));
    else
      types.append(runLength(argument, node),
                   isTypeName(argument.type) ? argument.type : argument.fallback);
  }
  return types;
}

bool isPort(StringRef text, int &port) {
  return llvm::to_integer(text, port, 10) && port >= 0 && port < kMostPorts;
}

std::optional<bool> flagOf(const proto::Node &node, const FileRef &file) {
  const proto::Tensor &value = attributeOf(node, "value").tensor();
  if (value.dtype() != proto::DT_BOOL || value.tensor_shape().dim_size() != 0)
    return std::nullopt;
  return decodeTensor(value, file).toVector<bool>()[0];
}

Signature signatureOf(const proto::OpDef &op) {
  auto convert = [&](const proto::OpDef::Argument &source) {
    Argument argument{source.name(), source.number_attr(), source.type_attr()};
    argument.isList = !source.type_list_attr().empty();
    if (argument.isList)
      argument.type = source.type_list_attr();
    auto isSupported = [](int type) { return type > 0 && type <= proto::DT_UINT64; };
    if (isSupported(source.type()))
      argument.type = typeName(source.type());
    for (const proto::OpDef::AttributeDef &attribute : op.attr())
      if (attribute.name() == argument.type && isSupported(attribute.default_value().type()))
        argument.fallback = typeName(attribute.default_value().type());
    return argument;
  };
  return {llvm::map_to_vector<0>(op.input_arg(), convert),
          llvm::map_to_vector<0>(op.output_arg(), convert)};
}

} // namespace

Library::Library(const proto::Graph &graph, FileRef from) : file(std::move(from)) {
  const proto::Graph::Library &library = graph.library();
  for (const proto::Function &function : library.function())
    functions[function.signature().name()] = {.parsed = &function};
  for (auto [offset, size] : llvm::zip(library.left_offset(), library.left_size())) {
    StringRef bytes = file->bytes().substr(offset, size);
    StringRef head = firstField(bytes, proto::Function::kSignatureFieldNumber);
    functions[firstField(head, proto::OpDef::kNameFieldNumber)] = {bytes};
  }
}

void Library::declare(const proto::OpDef &op) {
  if (!signature(op.name()))
    declared[op.name()] = signatureOf(op);
}

const proto::Function *Library::function(StringRef name) const {
  auto found = functions.find(name);
  if (found == functions.end())
    return nullptr;
  Entry &entry = found->second;
  if (!entry.parsed) {
    auto *function = google::protobuf::Arena::CreateMessage<proto::Function>(&arena);
    parsePart(*file, entry.bytes, format("function {0} in", quoted(name)), *function);
    entry.parsed = function;
  }
  return entry.parsed;
}

const Signature *Library::signature(StringRef kind) const {
  if (const Signature *known = knownSignatures().lookup(kind))
    return known;
  if (auto found = declared.find(kind); found != declared.end())
    return &found->second;
  // Old graphs call a function by using its name as an op.
  const proto::Function *callee = function(kind);
  return callee ? &(declared[kind] = signatureOf(callee->signature())) : nullptr;
}

NodeGraph::NodeGraph(const proto::Graph &source, const Library &library) : library(library) {
  addAll(source.node());
}

NodeGraph::NodeGraph(const proto::Function &source, const Library &library) : library(library) {
  for (const proto::OpDef::Argument &argument : source.signature().input_arg())
    add(argument.name(), proto::Node::default_instance());
  arguments = graph.size();
  addAll(source.node_def());
  llvm::StringMap<StringRef> returned;
  for (const proto::Function::Result &result : source.ret())
    returned[result.key()] = result.value();
  for (const proto::OpDef::Argument &result : source.signature().output_arg()) {
    LATHE_REQUIRE(returned.contains(result.name()), "the function {0} does not give its result {1}",
                  quoted(source.signature().name()), quoted(result.name()));
    results.push_back(resolve(returned[result.name()]));
  }
  size_t values = results.size();
  for (const proto::Function::Result &effect : source.control_ret())
    results.push_back({resolve(effect.value()).node, kControlPort});
  // A map's order in the file is arbitrary.
  std::sort(results.begin() + values, results.end());
}

int NodeGraph::add(StringRef name, const proto::Node &source) {
  LATHE_REQUIRE(byName.try_emplace(name, graph.size()).second, "two nodes are named {0}",
                quoted(name));
  GraphNode &node = graph.emplace_back(GraphNode{name, source.op()});
  if (node.kind.ends_with("Enter"))
    node.frame = attributeOf(source, "frame_name").s();
  if (node.kind == "Const")
    node.flag = flagOf(source, library.file);
  sources.push_back(&source);
  return graph.size() - 1;
}

void NodeGraph::addAll(const google::protobuf::RepeatedPtrField<proto::Node> &nodes) {
  for (const proto::Node &node : nodes)
    add(node.name(), node);
  for (int node : llvm::seq(arguments, arguments + nodes.size()))
    for (StringRef reference : source(node).input()) {
      if (reference.consume_front("^")) {
        int before = resolve(reference).node;
        graph[node].controls.push_back({before, kControlPort});
        continue;
      }
      Edge edge = resolve(reference);
      if (auto uses = unknown.find(edge.node); uses != unknown.end())
        if (library.signature(graph[node].kind))
          uses->second.consumers.try_emplace(edge.port, node, graph[node].inputs.size());
      graph[node].inputs.push_back(edge);
    }
}

/// A graph says "node:1". A function says "node:result:1", and counts within that result.
Edge NodeGraph::resolve(StringRef reference) {
  int port = 0;
  if (auto [front, back] = reference.rsplit(':'); isPort(back, port))
    reference = front;
  else
    port = 0;
  auto [name, resultName] = reference.split(':');
  auto found = byName.find(name);
  int node = found == byName.end() ? add(name, proto::Node::default_instance()) : found->second;
  if (!resultName.empty())
    port += firstPort(node, resultName);
  if (!isArgument(node) && !library.signature(graph[node].kind))
    unknown[node].ports = std::max(unknown[node].ports, port + 1);
  return {node, port};
}

int NodeGraph::firstPort(int node, StringRef resultName) {
  const Signature *signature = library.signature(graph[node].kind);
  if (!signature) {
    SmallVector<StringRef> &seen = unknown[node].resultNames;
    if (!llvm::is_contained(seen, resultName))
      seen.push_back(resultName);
    return llvm::find(seen, resultName) - seen.begin();
  }
  int port = 0;
  for (const Argument &result : signature->results) {
    if (signature->results.size() == 1 || result.name == resultName)
      return port;
    port = std::min<int>(port + runLength(result, source(node)), kMostPorts);
  }
  refuse("{0} has no result named {1}", quoted(graph[node].name), quoted(resultName));
}

Edge NodeGraph::find(StringRef name) const {
  int port = 0;
  if (auto [front, back] = name.rsplit(':'); !byName.contains(name) && isPort(back, port))
    name = front;
  auto found = byName.find(name);
  return found == byName.end() ? Edge() : Edge{found->second, port};
}

std::vector<std::string> NodeGraph::names() const {
  std::vector<std::string> all;
  for (const GraphNode &node : graph)
    if (!node.kind.empty())
      all.push_back(node.name.str());
  return all;
}

SmallVector<StringRef> NodeGraph::resultTypes(int node) const {
  const Signature *signature = library.signature(graph[node].kind);
  if (!signature)
    return guessResultTypes(node);
  SmallVector<StringRef> types = typesOf(signature->results, source(node));
  LATHE_REQUIRE(!llvm::is_contained(types, ""),
                "the attribute for the type of a result is missing");
  return types;
}

/// A result has the type that its consumer takes, or else one that the node mentions.
SmallVector<StringRef> NodeGraph::guessResultTypes(int node) const {
  StringRef mentioned = "float32";
  for (StringRef name : {"T", "dtype", "Tout", "output_type", "out_type"})
    if (const proto::Attribute &type = attributeOf(source(node), name); type.has_type())
      mentioned = typeName(type.type());
  auto uses = unknown.find(node);
  int recorded = attributeOf(source(node), "_output_shapes").list().shape_size();
  SmallVector<StringRef> types(std::max(recorded, uses == unknown.end() ? 1 : uses->second.ports),
                               mentioned);
  if (uses == unknown.end())
    return types;
  for (auto [port, use] : uses->second.consumers) {
    auto taken = typesOf(library.signature(graph[use.node].kind)->operands, source(use.node));
    if (use.port < taken.size() && !taken[use.port].empty())
      types[port] = taken[use.port];
  }
  return types;
}

} // namespace lathe::tf
