#include "formats/tf/read/GraphEnds.h"

#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

/// More ends than this are more likely left-overs than outputs.
constexpr size_t kMostEnds = 16;

bool isOptimizerStep(const GraphNode &node) {
  StringRef kind = node.kind;
  kind.consume_front("Resource");
  kind.consume_front("Sparse");
  return kind.starts_with("Apply");
}

/// Whether a node serves control flow, saving or training, whatever it gives.
bool isPlumbing(const Graph &graph, const GraphNode &node) {
  if (node.kind == "Identity" && !node.inputs.empty() &&
      graph[node.inputs[0].node].kind == "Switch")
    return true;
  return isOptimizerStep(node) || node.kind.empty() || node.kind.starts_with("Assign") ||
         node.kind.starts_with("Placeholder") || node.kind.ends_with("Summary") ||
         node.kind.ends_with("Switch") || node.name.contains("gradients/");
}

/// The nodes that depend on an input, and that nothing depends on. Without inputs, any node.
std::vector<int> unusedNodes(const Graph &graph, std::vector<int> inputs) {
  std::vector<SmallVector<int, 2>> users(graph.size());
  for (auto [index, node] : llvm::enumerate(graph)) {
    for (Edge edge : llvm::concat<const Edge>(node.inputs, node.controls))
      users[edge.node].push_back(index);
    if (isPlaceholder(node.kind))
      inputs.push_back(index);
  }
  llvm::SetVector<int> reached(inputs.begin(), inputs.end());
  if (inputs.empty())
    reached.insert_range(llvm::seq<int>(graph.size()));
  for (size_t next = 0; next < reached.size();)
    reached.insert_range(users[reached[next++]]);
  std::vector<int> unused;
  for (int node : reached)
    if (users[node].empty() && !isPlumbing(graph, graph[node]))
      unused.push_back(node);
  llvm::sort(unused);
  // A loop has an Exit for each variable, whether or not it is of interest.
  auto isExit = [&](int node) { return graph[node].kind == "Exit"; };
  if (!llvm::all_of(unused, isExit))
    llvm::erase_if(unused, isExit);
  return unused;
}

Terminals ends(const NodeGraph &nodes, const std::vector<int> &inputs) {
  Terminals found;
  std::vector<std::string> names;
  for (int node : unusedNodes(nodes.graph, inputs)) {
    const GraphNode &end = nodes.graph[node];
    SmallVector<StringRef> types = nodes.resultTypes(node);
    // The further results of these are bookkeeping.
    if (end.kind == "Merge" || end.kind.starts_with("FusedBatchNorm"))
      types.resize(1);
    for (auto [port, type] : llvm::enumerate(types))
      if (dtypeNamed(type)) {
        names.push_back(port ? format("{0}:{1}", end.name, port) : end.name.str());
        found.push_back({names.back(), numberOf({node, static_cast<int>(port)})});
      }
  }
  LATHE_REQUIRE(!found.empty(), "the graph has no end that gives numbers, or only a cycle\n"
                                "note: name its outputs with --output");
  LATHE_REQUIRE(found.size() <= kMostEnds && llvm::none_of(nodes.graph, isOptimizerStep),
                "it is unclear which tensors are the graph's outputs; its ends are {0}\n"
                "note: choose with --output",
                quotedList(names));
  return found;
}

} // namespace

Interface graphInterface(const NodeGraph &nodes, const Selection &selection) {
  auto locate = [&](StringRef kind, StringRef name) {
    Edge edge = nodes.find(name);
    if (!edge)
      refuseUnknownName(kind, name, nodes.names());
    return edge.node;
  };
  std::vector<int> inputs;
  for (const std::string &name : chosenInputs(selection))
    inputs.push_back(locate("input", name));
  for (const std::string &name : chosenOutputs(selection))
    locate("output", name);
  Interface interface;
  chooseSignatures(selection, interface.signature);
  if (selection.outputs.empty())
    interface.outputs = ends(nodes, inputs);
  return interface;
}

} // namespace lathe::tf
