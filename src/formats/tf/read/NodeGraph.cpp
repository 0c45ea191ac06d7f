#include "formats/tf/read/NodeGraph.h"

#include "formats/tf/read/Message.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/protobuf/ParseInPlace.h"

namespace lathe::tf {
namespace {

/// Results and attributes of one node.
constexpr int kMostPorts = 1 << 16, kMostAttributes = 1 << 10;

bool isTypeName(StringRef name) {
  static constexpr StringRef kOthers[] = {"string", "resource", "variant"};
  return dtypeNamed(name.ltrim('q')) || llvm::is_contained(kOthers, name);
}

/// How many operands or results an argument stands for.
int64_t runLength(const Argument &argument, const proto::Node &node) {
  if (argument.isList)
    return attributeOf(node, argument.type).list().type_size();
  int64_t count = argument.count.empty() ? 1 : attributeOf(node, argument.count).i();
  return std::clamp<int64_t>(count, 0, INT32_MAX);
}

/// The element type at `index` of an argument's run, or nothing if the node does not give it.
StringRef typeOf(const Argument &argument, const proto::Node &node, int index) {
  const proto::Attribute *given = findAttribute(node, argument.type);
  if (given)
    return typeName(argument.isList ? given->list().type(index) : given->type());
  return isTypeName(argument.type) ? argument.type : argument.fallback;
}

StringRef operandType(const Signature &signature, const proto::Node &node, int position) {
  for (const Argument &argument : signature.operands) {
    int64_t length = runLength(argument, node);
    if (position < length)
      return typeOf(argument, node, position);
    position -= static_cast<int>(length);
  }
  return {};
}

void requirePorts(int64_t count, StringRef node) {
  LATHE_REQUIRE(count <= kMostPorts, "{0} has more than {1} results", quoted(node), kMostPorts);
}

/// Removes a last ":1" from `name` and gives its number, which is at most kMostPorts.
int takePort(StringRef &name) {
  auto [front, back] = name.rsplit(':');
  if (back.empty() || !llvm::all_of(back, llvm::isDigit))
    return 0;
  name = front;
  int port = 0;
  return llvm::to_integer(back, port, 10) ? std::min(port, kMostPorts) : kMostPorts;
}

std::optional<bool> flagOf(const proto::Node &node, const FileRef &file) {
  const proto::Tensor &value = attributeOf(node, "value").tensor();
  if (value.dtype() != proto::DT_BOOL || value.tensor_shape().dim_size() != 0)
    return std::nullopt;
  return decodeTensor(value, file).toVector<bool>()[0];
}

Signature signatureOf(const proto::OpDef &op) {
  auto isSupported = [](int type) { return type > 0 && type <= proto::DT_UINT64; };
  llvm::StringMap<StringRef> defaults;
  for (const proto::OpDef::AttributeDef &attribute : op.attr())
    if (int type = attribute.default_value().type(); isSupported(type))
      defaults[attribute.name()] = typeName(type);
  auto convert = [&](const proto::OpDef::Argument &source) {
    Argument argument{source.name(), source.number_attr(), source.type_attr()};
    argument.isList = !source.type_list_attr().empty();
    if (argument.isList)
      argument.type = source.type_list_attr();
    if (isSupported(source.type()))
      argument.type = typeName(source.type());
    argument.fallback = defaults.lookup(argument.type);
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
  uint64_t end = 0;
  for (auto [offset, size] : llvm::zip(library.left_offset(), library.left_size())) {
    StringRef bytes = file->bytes().substr(offset, size);
    LATHE_REQUIRE(offset >= end && !bytes.empty(), "the functions in {0} are damaged",
                  quoted(file->path()));
    end = offset + bytes.size();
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

void Library::countResults(int64_t count) const {
  results += count;
  LATHE_REQUIRE(results <= limits::kOperations, "the graph's nodes have more than {0} results",
                limits::kOperations);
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
  LATHE_REQUIRE(source.attr_size() <= kMostAttributes, "{0} has more than {1} attributes",
                quoted(name), kMostAttributes);
  GraphNode &node = graph.emplace_back(GraphNode{name, source.op()});
  if (node.kind.ends_with("Enter"))
    node.frame = attributeOf(source, "frame_name").s();
  if (node.kind == "Const")
    node.flag = flagOf(source, library.file);
  sources.push_back(&source);
  return graph.size() - 1;
}

void NodeGraph::addAll(const google::protobuf::RepeatedPtrField<proto::Node> &nodes) {
  graph.reserve(graph.size() + nodes.size());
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
  int port = takePort(reference);
  auto [name, resultName] = reference.split(':');
  auto found = byName.find(name);
  int node = found == byName.end() ? add(name, proto::Node::default_instance()) : found->second;
  if (!resultName.empty())
    port += firstPort(node, resultName);
  requirePorts(port + 1, name);
  if (!isArgument(node) && !library.signature(graph[node].kind))
    unknown[node].ports = std::max(unknown[node].ports, port + 1);
  return {node, port};
}

int NodeGraph::firstPort(int node, StringRef resultName) {
  const Signature *signature = library.signature(graph[node].kind);
  if (!signature) {
    int &seen = unknown[node].resultNames;
    auto [entry, isNew] = firstPorts.try_emplace({node, resultName}, seen);
    seen += isNew;
    return entry->second;
  }
  if (signature->results.size() == 1)
    return 0;
  if (!firstPorts.contains({node, resultName})) {
    library.countResults(std::ssize(signature->results));
    int64_t port = 0;
    for (const Argument &result : signature->results) {
      requirePorts(port, graph[node].name);
      firstPorts.try_emplace({node, result.name}, port);
      port += runLength(result, source(node));
    }
  }
  auto found = firstPorts.find({node, resultName});
  LATHE_REQUIRE(found != firstPorts.end(), "{0} has no result named {1}", quoted(graph[node].name),
                quoted(resultName));
  return found->second;
}

Edge NodeGraph::find(StringRef name) const {
  int port = byName.contains(name) ? 0 : takePort(name);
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
  SmallVector<StringRef> types;
  for (const Argument &result : signature->results) {
    int64_t length = runLength(result, source(node));
    requirePorts(std::ssize(types) + length, graph[node].name);
    library.countResults(std::max<int64_t>(length, 1));
    for (int index = 0; index < length; ++index)
      types.push_back(typeOf(result, source(node), index));
  }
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
  library.countResults(std::ssize(types));
  if (uses == unknown.end())
    return types;
  for (auto [port, use] : uses->second.consumers) {
    StringRef taken =
        operandType(*library.signature(graph[use.node].kind), source(use.node), use.port);
    if (!taken.empty())
      types[port] = taken;
  }
  return types;
}

} // namespace lathe::tf
