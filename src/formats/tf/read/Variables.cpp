#include "formats/tf/read/Variables.h"

#include "formats/tf/dialect/Tables.h"
#include "formats/tf/read/Vocabulary.h"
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

/// A table with no shared name belongs to its node, whose name may recur in another function.
static std::string tableName(const proto::Node &table) {
  bool isShared = !attributeOf(table, "shared_name").s().empty() ||
                  attributeOf(table, "use_node_name_sharing").b();
  return isShared ? sharedName(table) : format("{0}", static_cast<const void *>(&table));
}

/// A graph that is being run, and the node of its caller that runs it.
struct Variables::Call {
  const NodeGraph &nodes;
  std::unique_ptr<NodeGraph> owned;
  CallRef caller;
  int site = 0, depth = 0;
};

const proto::Node &Variables::Producer::source() const { return call->nodes.source(edge.node); }
const Edges &Variables::Producer::inputs() const { return call->nodes.graph[edge.node].inputs; }

void Variables::spend(int64_t steps) {
  spent += steps;
  LATHE_REQUIRE(spent <= limits::kOperations, "restoring the variables takes more than {0} steps",
                limits::kOperations);
}

/// Null if the node is no call.
Variables::CallRef Variables::enter(const CallRef &caller, int site) {
  const proto::Node &source = caller->nodes.source(site);
  StringRef kind = source.op();
  if (kind.ends_with("PartitionedCall"))
    kind = attributeOf(source, "f").func().name();
  const proto::Function *callee = library.function(kind);
  if (!callee)
    return nullptr;
  LATHE_REQUIRE(caller->depth < limits::kNesting && ++calls[callee] <= kMostCalls,
                "restoring the variables calls {0} more than {1} times, or more than {2} deep",
                quoted(kind), kMostCalls, limits::kNesting);
  auto body = std::make_unique<NodeGraph>(*callee, library);
  for (const GraphNode &node : body->graph)
    spend(1 + (node.inputs.size() + node.controls.size()) / 8);
  const NodeGraph &nodes = *body;
  return std::make_shared<Call>(nodes, std::move(body), caller, site, caller->depth + 1);
}

/// Where a value comes from, behind identities, arguments and calls.
Variables::Producer Variables::trace(const CallRef &call, Edge edge) {
  for (Producer at{call, edge};;) {
    spend(1);
    StringRef kind = at.source().op();
    if (at.call->nodes.isArgument(at.edge.node)) {
      CallRef caller = at.call->caller;
      const Edges &given = caller->nodes.graph[at.call->site].inputs;
      LATHE_REQUIRE(at.edge.node < given.size(), "the call {0} lacks an argument",
                    quoted(caller->nodes.graph[at.call->site].name));
      at = {caller, given[at.edge.node]};
    } else if ((kind == "Identity" || kind == "IdentityN") && at.edge.port < at.inputs().size()) {
      at.edge = at.inputs()[at.edge.port];
    } else if (CallRef callee = enter(at.call, at.edge.node);
               callee && at.edge.port < callee->nodes.results.size() &&
               callee->nodes.results[at.edge.port].port != kControlPort) {
      at = {callee, callee->nodes.results[at.edge.port]};
    } else {
      return at;
    }
  }
}

Variables::Producer Variables::operandOf(const Producer &producer, size_t index) {
  LATHE_REQUIRE(index < producer.inputs().size(), "{0} lacks an operand",
                quoted(producer.source().name()));
  return trace(producer.call, producer.inputs()[index]);
}

Variables::Origin Variables::originOf(const Producer &producer) {
  if (producer.source().op() == "Const")
    return {.constant = &attributeOf(producer.source(), "value").tensor(),
            .node = &producer.source()};
  if (producer.source().op() != "RestoreV2" || producer.inputs().size() != 3)
    return {.node = &producer.source()};
  auto listed = [&](int input) -> std::optional<StringRef> {
    const proto::Node &list = operandOf(producer, input).source();
    const auto &strings = attributeOf(list, "value").tensor().string_val();
    if (strings.empty())
      return std::nullopt;
    return strings[std::min(producer.edge.port, strings.size() - 1)];
  };
  return {nullptr, listed(1), listed(2).value_or("")};
}

void Variables::visit(const CallRef &call, ArrayRef<Edge> wanted) {
  Flow flow(call->nodes.graph, {}, wanted);
  for (int node : flow.order) {
    Producer op{call, {node, 0}};
    StringRef kind = op.source().op();
    if (writes(kind) && !op.inputs().empty()) {
      bool replaces = (kind == "Assign" || kind == "AssignVariableOp") && op.inputs().size() == 2;
      if (const proto::Node &target = operandOf(op, 0).source(); isVariable(target.op()))
        origins[sharedName(target)] = replaces ? originOf(operandOf(op, 1)) : Origin();
    } else if (writesTable(kind)) {
      tables[tableName(operandOf(op, 0).source())] = op;
    } else if (CallRef callee = enter(call, node)) {
      visit(callee, callee->nodes.results);
    }
  }
}

void Variables::run(StringRef name) {
  Edge edge = top.find(name);
  if (!edge)
    return;
  for (const GraphNode &node : top.graph)
    spend(1 + (node.inputs.size() + node.controls.size()) / 8);
  visit(std::make_shared<Call>(top), Edge{edge.node, kControlPort});
}

void Variables::addAsset(StringRef name, StringRef file) {
  if (Edge edge = top.find(name))
    assets[&top.source(edge.node)] = file.str();
}

void Variables::findInitializers() {
  CallRef call = std::make_shared<Call>(top);
  for (int node : llvm::seq<int>(top.graph.size()))
    if (Producer op{call, {node, 0}}; fillsTable(op.source().op()))
      if (const proto::Node &table = operandOf(op, 0).source();
          !StringRef(table.op()).contains("Mutable"))
        tables.try_emplace(tableName(table), op);
}

/// TensorFlow 2 keeps an asset's path in a variable.
StringRef Variables::fileNameOf(const Producer &path) {
  const proto::Node *node = &path.source();
  if (node->op() == "ReadVariableOp")
    node = origins.lookup(sharedName(operandOf(path, 0).source())).node;
  if (auto asset = assets.find(node); asset != assets.end())
    return asset->second;
  LATHE_REQUIRE(node && attributeOf(*node, "value").tensor().string_val_size() == 1,
                "the name of its file is computed as the model is loaded");
  return attributeOf(*node, "value").tensor().string_val(0);
}

mlir::Value Variables::emitValue(const Producer &producer, const Emission &emit, Emitted &emitted,
                                 int depth) {
  LATHE_REQUIRE(depth <= limits::kNesting, "its contents are computed by a chain of over {0} ops",
                limits::kNesting);
  const proto::Node &source = producer.source();
  if (source.op() == "RestoreV2") {
    Origin origin = originOf(producer);
    return emit.constant(load(origin));
  }
  if (source.op() == "ReadVariableOp" || isVariable(source.op())) {
    Tensor value =
        valueOf(sharedName(isVariable(source.op()) ? source : operandOf(producer, 0).source()));
    LATHE_REQUIRE(value, "its contents come from a variable that has no value");
    return emit.constant(value);
  }
  Values &results = emitted[{producer.call, producer.edge.node}];
  if (results.empty()) {
    Values operands;
    for (size_t index : llvm::seq(producer.inputs().size()))
      operands.push_back(emitValue(operandOf(producer, index), emit, emitted, depth + 1));
    results = emit.node(producer.call->nodes, producer.edge.node, operands);
  }
  LATHE_REQUIRE(producer.edge.port < results.size(), "{0} lacks a result", quoted(source.name()));
  return results[producer.edge.port];
}

Values Variables::contentsOf(const proto::Node &table, const Emission &emit) {
  auto found = tables.find(tableName(table));
  if (found == tables.end())
    return {};
  const Producer &filler = found->second;
  const proto::Node &source = filler.source();
  StringRef kind = source.op();
  if (!kind.contains("FromTextFile")) {
    LATHE_REQUIRE(fillsTable(kind) && filler.inputs().size() == 3,
                  "it is filled by {0}, which cannot be converted", quoted(kind));
    Emitted emitted;
    return {emitValue(operandOf(filler, 1), emit, emitted, 0),
            emitValue(operandOf(filler, 2), emit, emitted, 0)};
  }
  FileRef file = openAsset(library.file->path(), fileNameOf(operandOf(filler, 1)));
  VocabularyLayout layout{.offset = attributeOf(source, "offset").i()};
  if (const std::string &delimiter = attributeOf(source, "delimiter").s(); !delimiter.empty())
    layout.delimiter = delimiter[0];
  if (const proto::Attribute *size = findAttribute(source, "vocab_size"))
    layout.size = size->i();
  auto column = [&](StringRef index, StringRef type) {
    return emit.constant(readColumn(*file, layout, attributeOf(source, index).i(),
                                    *storageType(attributeOf(table, type).type())));
  };
  return {column("key_index", "key_dtype"), column("value_index", "value_dtype")};
}

Tensor Variables::valueOf(StringRef variable) {
  auto found = origins.find(variable);
  return found == origins.end() ? Tensor() : load(found->second);
}

Tensor Variables::load(Origin &origin) {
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
