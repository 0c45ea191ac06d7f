#include "formats/tf/read/Variables.h"

#include "formats/tf/graph/Flow.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {

/// A loader calls each function once, or once for each table.
static constexpr int kMostCalls = 10'000;

/// Whether an op changes the variable that it takes first.
static bool writes(StringRef kind) {
  kind.consume_front("Resource");
  return kind.starts_with("Assign") || kind.starts_with("Scatter") || kind == "StridedSliceAssign";
}

bool isVariable(StringRef kind) {
  return kind == "VarHandleOp" || kind == "VariableV2" || kind == "Variable";
}

std::string sharedName(const proto::Node &variable) {
  // TensorFlow's mark for a resource that is shared with no other.
  constexpr StringRef kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const std::string &shared = attributeOf(variable, "shared_name").s();
  const std::string &container = attributeOf(variable, "container").s();
  return (container.empty() ? "" : container + ":") +
         (shared.empty() || shared == kAnonymous ? variable.name() : shared);
}

/// A graph that is being run, and the node of its caller that runs it.
struct Variables::Call {
  const NodeGraph &nodes;
  const Call *caller = nullptr;
  int site = 0;
};

struct Variables::Producer {
  const proto::Node &source() const { return call->nodes.source(edge.node); }
  const Edges &inputs() const { return call->nodes.graph[edge.node].inputs; }

  const Call *call;
  Edge edge;
};

void Variables::spend(int64_t steps) {
  spent += steps;
  LATHE_REQUIRE(spent <= limits::kOperations, "restoring the variables takes more than {0} steps",
                limits::kOperations);
}

/// Where a value comes from, behind identities and arguments.
Variables::Producer Variables::trace(const Call &call, Edge edge) {
  for (Producer at{&call, edge};;) {
    spend(1);
    StringRef kind = at.source().op();
    if (at.call->nodes.isArgument(at.edge.node)) {
      const Call *caller = at.call->caller;
      const Edges &given = caller->nodes.graph[at.call->site].inputs;
      LATHE_REQUIRE(at.edge.node < given.size(), "the call {0} lacks an argument",
                    quoted(caller->nodes.graph[at.call->site].name));
      at = {caller, given[at.edge.node]};
    } else if ((kind == "Identity" || kind == "IdentityN") && at.edge.port < at.inputs().size()) {
      at.edge = at.inputs()[at.edge.port];
    } else {
      return at;
    }
  }
}

Variables::Origin Variables::originOf(const Producer &producer) {
  if (producer.source().op() == "Const")
    return {&attributeOf(producer.source(), "value").tensor()};
  if (producer.source().op() != "RestoreV2" || producer.inputs().size() != 3)
    return {};
  auto listed = [&](int input) -> std::optional<StringRef> {
    const proto::Node &list = trace(*producer.call, producer.inputs()[input]).source();
    const auto &strings = attributeOf(list, "value").tensor().string_val();
    if (strings.empty())
      return std::nullopt;
    return strings[std::min(producer.edge.port, strings.size() - 1)];
  };
  return {nullptr, listed(1), listed(2).value_or("")};
}

void Variables::visit(const Call &call, ArrayRef<Edge> wanted, int depth) {
  for (const GraphNode &node : call.nodes.graph)
    spend(1 + (node.inputs.size() + node.controls.size()) / 8);
  Flow flow(call.nodes.graph, {}, wanted);
  for (int node : flow.order) {
    const proto::Node &source = call.nodes.source(node);
    const Edges &inputs = call.nodes.graph[node].inputs;
    StringRef kind = source.op();
    if (writes(kind) && !inputs.empty()) {
      bool replaces = (kind == "Assign" || kind == "AssignVariableOp") && inputs.size() == 2;
      if (const proto::Node &target = trace(call, inputs[0]).source(); isVariable(target.op()))
        origins[sharedName(target)] = replaces ? originOf(trace(call, inputs[1])) : Origin();
      continue;
    }
    if (kind.ends_with("PartitionedCall"))
      kind = attributeOf(source, "f").func().name();
    if (const proto::Function *callee = library.function(kind)) {
      LATHE_REQUIRE(depth < limits::kNesting && ++calls[callee] <= kMostCalls,
                    "restoring the variables calls {0} more than {1} times, or more than {2} deep",
                    quoted(kind), kMostCalls, limits::kNesting);
      NodeGraph body(*callee, library);
      visit({body, &call, node}, body.results, depth + 1);
    }
  }
}

void Variables::run(StringRef name) {
  if (Edge edge = top.find(name))
    visit({top}, Edge{edge.node, kControlPort}, 0);
}

Tensor Variables::valueOf(StringRef variable) {
  auto found = origins.find(variable);
  if (found == origins.end())
    return {};
  Origin &origin = found->second;
  if (origin.value)
    return origin.value;
  if (origin.constant)
    return origin.value = decodeTensor(*origin.constant, library.file);
  LATHE_REQUIRE(origin.key, "its value is computed as the model is loaded, and is not stored\n"
                            "note: load the model in TensorFlow, and save or freeze it again");
  if (!checkpoint)
    checkpoint.emplace(library.file->path());
  return origin.value = checkpoint->read(*origin.key, origin.part);
}

Program Variables::whileChecking(function_ref<Program()> read) {
  if (checkpoint)
    checkpoint->startChecking();
  Program program;
  std::exception_ptr refusal;
  try {
    program = read();
  } catch (const Refusal &) {
    refusal = std::current_exception();
  }
  if (checkpoint)
    checkpoint->check();
  if (refusal)
    std::rethrow_exception(refusal);
  return program;
}

} // namespace lathe::tf
