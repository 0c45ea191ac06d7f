#include "formats/tf/read/OutlineNodes.h"

#include "llvm/ADT/SetVector.h"

namespace lathe::tf {
namespace {

using Role = Outline::Role;
using Functions = llvm::SetVector<const proto::Function *>;

void addCallees(const proto::Node &node, const Library &library, Functions &functions) {
  SmallVector<StringRef> names = {node.op()};
  for (const proto::Attribute::Entry &entry : node.attr()) {
    if (entry.value().has_func())
      names.push_back(entry.value().func().name());
    for (const proto::Attribute::Function &one : entry.value().list().func())
      names.push_back(one.name());
  }
  for (StringRef name : names)
    if (const proto::Function *function = library.function(name))
      functions.insert(function);
}

Outline::Node outlineNode(const NodeGraph &nodes, int index) {
  const GraphNode &node = nodes.graph[index];
  Outline::Node found = {.kind = node.kind.str(), .name = node.name.str(), .writes = {index}};
  for (Edge edge : node.inputs)
    found.reads.push_back(edge.node);
  if (nodes.isArgument(index) || node.kind.starts_with("Placeholder"))
    found.role = Role::Input;
  // A function is handed its variables, which would hide its real inputs.
  if (node.kind == "Const" || node.kind == "VarHandleOp" || node.kind == "VariableV2")
    found.role = Role::Constant;
  return found;
}

} // namespace

Outline outlineOf(const NodeGraph &top, const Library &library, std::vector<int> ends) {
  Outline outline;
  Functions functions;
  auto addGraph = [&](StringRef name, const NodeGraph &nodes, ArrayRef<int> chosen) {
    Outline::Graph &graph = outline.graphs.emplace_back(name.str());
    for (int index : chosen) {
      graph.nodes.push_back(outlineNode(nodes, index));
      addCallees(nodes.source(index), library, functions);
    }
  };
  auto allOf = [](const NodeGraph &nodes) {
    return llvm::to_vector(llvm::seq<int>(nodes.graph.size()));
  };
  llvm::SetVector<int> needed(ends.begin(), ends.end());
  for (size_t next = 0; next < needed.size(); ++next) {
    const GraphNode &node = top.graph[needed[next]];
    for (Edge edge : llvm::concat<const Edge>(node.inputs, node.controls))
      needed.insert(edge.node);
  }
  addGraph("main", top, ends.empty() ? allOf(top) : llvm::to_vector(llvm::reverse(needed)));
  for (size_t next = 0; next < functions.size(); ++next) {
    const proto::OpDef &signature = functions[next]->signature();
    NodeGraph nodes(*functions[next], library);
    addGraph(signature.name(), nodes, allOf(nodes));
    std::vector<Outline::Node> &found = outline.graphs.back().nodes;
    for (auto [node, argument] : llvm::zip(found, signature.input_arg()))
      if (argument.type() == proto::DT_RESOURCE)
        node.role = Role::Constant;
    for (auto [edge, result] : llvm::zip(nodes.results, signature.output_arg()))
      found.push_back({.role = Role::Output, .name = result.name(), .reads = {edge.node}});
  }
  return outline;
}

} // namespace lathe::tf
