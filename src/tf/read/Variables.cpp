#include "tf/read/Variables.h"

#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "tf/graph/Flow.h"

namespace lathe::tf {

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

/// Where a value comes from, behind identities and arguments.
Variables::Producer Variables::trace(const Call &call, Edge edge) {
  for (Producer at{&call, edge};;) {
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
  visited += call.nodes.graph.size();
  LATHE_REQUIRE(depth <= limits::kNesting && visited <= limits::kOperations,
                "the functions that restore the variables call each other without end");
  Flow flow(call.nodes.graph, {}, wanted);
  for (int node : flow.order) {
    const proto::Node &source = call.nodes.source(node);
    const Edges &inputs = call.nodes.graph[node].inputs;
    StringRef kind = source.op();
    if ((kind == "Assign" || kind == "AssignVariableOp") && inputs.size() == 2) {
      if (const proto::Node &target = trace(call, inputs[0]).source(); isVariable(target.op()))
        origins[sharedName(target)] = originOf(trace(call, inputs[1]));
      continue;
    }
    if (kind.ends_with("PartitionedCall"))
      kind = attributeOf(source, "f").func().name();
    if (const proto::Function *callee = library.function(kind)) {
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
    checkpoint.emplace(prefix);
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
