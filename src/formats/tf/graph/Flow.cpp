// Finds the nodes that run, by TensorFlow's rule that a node with a dead input is dead.
#include "formats/tf/graph/Flow.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringSwitch.h"

namespace lathe::tf {
namespace {

StringRef withoutRef(StringRef kind) {
  kind.consume_front("Ref");
  return kind;
}

Step classify(const Graph &graph, const GraphNode &node) {
  using Row = std::pair<Role, size_t>;
  auto [role, arity] =
      llvm::StringSwitch<Row>(withoutRef(node.kind))
          .Cases({"NoOp", "ControlTrigger"}, {Role::Barrier, 0})
          .Cases({"PlaceholderWithDefault", "LoopCond", "NextIteration"}, {Role::Forward, 1})
          .Case("Switch", {Role::Switch, 2})
          .Case("Merge", {Role::Merge, std::max<size_t>(node.inputs.size(), 1)})
          .Case("Enter", {Role::Enter, 1})
          .Case("Exit", {Role::Exit, 1})
          .Default({Role::Op, node.inputs.size()});
  LATHE_REQUIRE(node.inputs.size() == arity, "the {0} {1} has {2} inputs, and needs {3}", node.kind,
                quoted(node.name), node.inputs.size(), arity);
  Step step{role, node.inputs, node.controls};
  auto comesFrom = [&](int input, StringRef kind) {
    return withoutRef(graph[node.inputs[input].node].kind) == kind;
  };
  auto link = [&](Role loopRole, int input) {
    step = {loopRole, {node.inputs[1 - input]}, node.controls, node.inputs[input]};
  };
  if (role == Role::Switch && comesFrom(1, "LoopCond"))
    link(Role::LoopSwitch, 1);
  for (int input : {0, 1})
    if (role == Role::Merge && arity == 2 && comesFrom(input, "NextIteration"))
      link(Role::LoopMerge, input);
  return step;
}

/// The nodes that `flow.wanted` needs, in order. `prepare` sees each before its step is read.
std::vector<int> neededNodes(const Flow &flow, function_ref<void(int)> prepare) {
  std::vector<int> roots, order;
  for (Edge edge : flow.wanted)
    roots.push_back(edge.node);
  auto needs = [&](int node) {
    prepare(node);
    const Step &step = flow.steps[node];
    SmallVector<int> nodes;
    for (Edge edge : llvm::concat<const Edge>(step.controls, step.inputs))
      nodes.push_back(edge.node);
    return nodes;
  };
  auto visit = [&](int node) {
    order.push_back(node);
    if (Edge link = flow.steps[node].link)
      roots.push_back(link.node);
  };
  visitInOrder(roots, needs, visit, [&](int node) {
    refuse("the graph has a cycle through {0} that is not a loop", quoted(flow.nameOf(node)));
  });
  return order;
}

/// Follows constant flags, such as "is training", into the Switch nodes that they decide.
class DeadBranches {
public:
  explicit DeadBranches(Flow &flow) : flow(flow), facts(flow.steps.size()) {}

  bool isDead(Edge edge) const {
    return facts[edge.node].isDead || facts[edge.node].deadPort == edge.port;
  }

  void visit(int node) {
    Step &step = flow.steps[node];
    Facts &own = facts[node];
    auto dead = [&](Edge edge) { return isDead(edge); };
    if (step.role == Role::Merge) {
      for (auto [position, edge] : llvm::enumerate(step.inputs))
        if (!isDead(edge))
          step.positions.push_back(position);
      llvm::erase_if(step.inputs, dead);
      llvm::erase_if(step.controls, dead);
      own.isDead = step.inputs.empty();
      return;
    }
    own.isDead = llvm::any_of(step.inputs, dead) || llvm::any_of(step.controls, dead);
    if (step.role == Role::Feed)
      return;
    own.flag = flagOf(flow.graph[node], step);
    if (step.role != Role::Switch)
      return;
    if (std::optional<bool> taken = facts[step.inputs[1].node].flag) {
      own.deadPort = *taken ? 0 : 1;
      step.role = Role::Forward;
      step.inputs.pop_back();
    }
  }

private:
  std::optional<bool> flagOf(const GraphNode &node, const Step &step) const {
    std::optional<bool> first = step.inputs.empty() ? node.flag : facts[step.inputs[0].node].flag;
    if (node.kind == "LogicalNot" && first)
      return !*first;
    static constexpr StringRef kKeepers[] = {"Const", "Identity", "PlaceholderWithDefault",
                                             "Switch", "Enter"};
    return llvm::is_contained(kKeepers, node.kind) ? first : std::nullopt;
  }

  struct Facts {
    bool isDead = false;
    std::optional<int> deadPort;
    std::optional<bool> flag;
  };
  Flow &flow;
  std::vector<Facts> facts;
};

} // namespace

Flow::Flow(const Graph &graph, ArrayRef<Edge> fed, ArrayRef<Edge> wantedEdges)
    : graph(graph), steps(graph.size() + fed.size()), wanted(wantedEdges) {
  std::map<Edge, Edge> feeds;
  for (auto [index, edge] : llvm::enumerate(fed)) {
    int node = feedNode(index);
    steps[node].role = Role::Feed;
    feeds.try_emplace(edge, Edge{node, 0});
    feeds.try_emplace({edge.node, kControlPort}, Edge{node, kControlPort});
  }
  auto redirect = [&](MutableArrayRef<Edge> edges) {
    for (Edge &edge : edges)
      if (auto feed = feeds.find(edge); feed != feeds.end())
        edge = feed->second;
  };
  redirect(wanted);
  order = neededNodes(*this, [&](int node) {
    if (steps[node].role == Role::Feed)
      return;
    steps[node] = classify(graph, graph[node]);
    redirect(steps[node].inputs);
    redirect(steps[node].controls);
  });

  DeadBranches branches(*this);
  for (int node : order)
    branches.visit(node);
  llvm::erase_if(wanted, [&](Edge edge) {
    LATHE_REQUIRE(edge.port == kControlPort || !branches.isDead(edge),
                  "{0} lies in a branch that is never taken", quoted(nameOf(edge.node)));
    return branches.isDead(edge);
  });
  order = neededNodes(*this, [&](int node) {
    LATHE_REQUIRE(!steps[node].link || !branches.isDead(steps[node].link),
                  "the loop around {0} depends on a branch that is never taken",
                  quoted(nameOf(node)));
  });
}

} // namespace lathe::tf
